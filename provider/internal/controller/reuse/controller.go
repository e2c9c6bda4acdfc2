// Package reuse ends the reservations that nodeReuse leaves on free hosts, once no machine will come for them.
package reuse

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

const (
	// poll is how often a reservation is checked. Its group may be of any kind, and is not watched.
	poll = 15 * time.Second
	// arrival is how long a host that was moved or restored waits for its group to follow.
	arrival = 10 * time.Minute
)

// Config is what the controller is given.
type Config struct {
	// Hosts is shared with the host controller.
	Hosts *patcher.Patcher
	Shard shard.Filter
}

type reconciler struct {
	Config
	client client.Client
	events events.EventRecorder
}

// Setup adds the controller to mgr, whose cache must have placement.Indexes.
func Setup(mgr ctrl.Manager, config Config) error {
	r := &reconciler{Config: config, client: mgr.GetClient(), events: mgr.GetEventRecorder("nodereuse-controller")}
	reserved := predicate.NewPredicateFuncs(func(obj client.Object) bool { return placement.Reserved(obj.(*infrav1.PhysicalHost)) != nil })
	return ctrl.NewControllerManagedBy(mgr).Named("nodereuse").
		For(&infrav1.PhysicalHost{}, builder.WithPredicates(reserved)).
		Complete(metrics.Instrument("nodereuse", r))
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	host := &infrav1.PhysicalHost{}
	if err := r.client.Get(ctx, req.NamespacedName, host); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	reservation := placement.Reserved(host)
	if reservation == nil || !r.Shard.Serves(host) || annotations.HasPaused(host) {
		return ctrl.Result{}, nil
	}
	// A host has one job at a time, and one in maintenance may be open. The end of either brings another pass.
	if reservation.Erase != "" && (ownership.JobOf(host) != nil || host.Spec.Maintenance) {
		return ctrl.Result{}, nil
	}
	cluster := &clusterv1.Cluster{}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: reservation.Cluster}, cluster); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if needed, err := r.needed(ctx, host, cluster, reservation); err != nil {
		return ctrl.Result{}, err
	} else if needed {
		return ctrl.Result{RequeueAfter: poll}, nil
	}
	err := r.Hosts.Edit(ctx, host, func() {
		delete(host.Annotations, infrav1.NodeReuseAnnotation)
		eraseTheRest(host, installs.Narrower(reservation.Erase, host.CleaningMode()), cluster.Name == "")
	})
	if err == nil {
		r.events.Eventf(host, nil, corev1.EventTypeNormal, infrav1.ReservationEndedEvent, "Release", "%s has no more use for the host", reservation.For)
	}
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: poll}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

// needed reports whether a machine may still come for the host. cluster is empty if it does not exist.
func (r *reconciler) needed(ctx context.Context, host *infrav1.PhysicalHost, cluster *clusterv1.Cluster, reservation *placement.Reservation) (bool, error) {
	// A move pauses the Cluster, and then brings the objects one by one.
	if ptr.Deref(cluster.Spec.Paused, false) || reservation.Host != host.UID && time.Since(host.CreationTimestamp.Time) < arrival {
		return true, nil
	}
	if !reservation.BelongsTo(cluster, host) {
		return false, nil
	}
	desired, err := placement.ReadDesired(ctx, r.client, host.Namespace, reservation.For)
	if desired == nil || desired.Cluster != "" && desired.Cluster != cluster.Name {
		return false, err
	}
	members, err := placement.Cache{Reader: r.client, Namespace: host.Namespace}.Members(ctx, reservation.For)
	return desired.NeedsReplacement(members, wire.ProviderID(host.Namespace, host.Name)), err
}

// eraseTheRest orders, in memory, the erase of the data disks that the release has put off. It
// stays owed if the OS disk's does, or if the server may be another manager's: the host was moved
// or restored since the release, or is left behind by a move, which looks like a deleted Cluster.
func eraseTheRest(host *infrav1.PhysicalHost, mode infrav1.CleaningMode, clusterGone bool) {
	if mode == installs.Narrower(mode, infrav1.CleaningOSDisk) {
		return
	}
	installs.Edit(host, func(record *installs.Record) {
		// The original inspector erases in this mode, but not the OS disk alone, and it pays no debt.
		original := mode == infrav1.CleaningMetadata && record.Eraser == ""
		osDiskErased := len(record.Installs) == 0
		if record.Owes, record.Outcome = installs.Wider(record.Owes, mode), nil; osDiskErased {
			record.Add(installs.Install{Install: wire.Install{Disk: osdisk.Last(host)}})
		}
		job := ownership.NewJob(host, identity.Identity{}, mode, "")
		switch release := ownership.ReleaseOf(host); {
		case release != nil && !clusterGone && (osDiskErased || original):
			job.Server, job.AfterMaintenance = release.Identity, true
		case original:
			job.Hold("The host has the data of a cluster that may now be managed from elsewhere, so it is not booted unasked")
		default:
			return
		}
		ownership.StoreJob(host, job)
	})
}
