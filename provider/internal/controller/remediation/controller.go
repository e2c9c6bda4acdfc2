// Package remediation is Cluster API's external remediation. It reboots the host of an unhealthy
// Machine a stated number of times, and then has the Machine's owner replace it.
//
// It sends nothing to a BMC and deletes no Machine. It asks for a reboot as a user does, and for
// the replacement as a MachineHealthCheck does.
package remediation

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7remediations,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7remediations/status,verbs=patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machines;physicalhosts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=get
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines/status,verbs=patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// poll is how often an unhealthy machine is looked at. There are few, and no cache is
	// trusted with a reboot, so every pass reads the API server.
	poll = 10 * time.Second
	// raceRetry follows a write that lost to another.
	raceRetry = 200 * time.Millisecond
)

// Config is what the remediation controller is given.
type Config struct {
	// Hosts is shared with the other controllers that write hosts.
	Hosts *patcher.Patcher
	// Shard goes by the Beskar7Machine, so a template needs no label.
	Shard shard.Filter
}

type reconciler struct {
	Config
	client client.Client
	live   client.Reader
	events events.EventRecorder
	// following maps a Machine's key to the earliest time for a step, from when this process first saw its remediation with nothing paused.
	following sync.Map
}

// Setup adds the remediation controller to mgr. Its unit of work is a Machine, whose name the remediation has too.
func Setup(mgr ctrl.Manager, config Config) error {
	r := &reconciler{Config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("beskar7remediation-controller")}
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.Beskar7Remediation{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&infrav1.Beskar7Machine{}, handler.EnqueueRequestsFromMapFunc(ownerIfUnhealthy)).
		Complete(metrics.Instrument("beskar7remediation", r))
}

// ownerIfUnhealthy finds the recoveries that have happened with no manager running, or before a move.
func ownerIfUnhealthy(_ context.Context, machine client.Object) []ctrl.Request {
	if owner := ownerMachine(machine); owner != nil && recordOf(machine).open() {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: machine.GetNamespace(), Name: owner.Name}}}
	}
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var again time.Duration
	p, err := r.read(ctx, req.NamespacedName)
	if p == nil && err == nil {
		r.following.Delete(req.NamespacedName)
	} else if err == nil {
		again, err = p.run(ctx)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return ctrl.Result{RequeueAfter: raceRetry}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: again}, nil
}
