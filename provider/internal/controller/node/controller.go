// Package node gives the Nodes of workload clusters their provider IDs, where the manager
// and the Beskar7Cluster both ask for that. It is the only code that contacts those clusters.
//
// The controller has workers of its own, and its unit of work is a Cluster. So a cluster that
// does not answer holds one of those workers for one call, however many machines it has.
package node

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// poll is how often a cluster is asked for the Nodes that its Machines lack. Nothing watches those.
const poll = 5 * time.Second

// Config is the controller's part of the manager's flags.
type Config struct {
	// Enabled allows contact with workload clusters. Without it the controller
	// only mirrors the field, and removes the conditions that it has left.
	Enabled bool
	Shard   shard.Filter
}

type reconciler struct {
	Config
	client client.Client
	live   client.Reader
	events events.EventRecorder
}

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=get;list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7clusters;beskar7machines;physicalhosts,verbs=get;list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machines/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Setup adds the node controller to mgr.
func Setup(mgr ctrl.Manager, config Config) error {
	r := &reconciler{Config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("node-controller")}
	b := ctrl.NewControllerManagedBy(mgr).Named("node").
		For(&clusterv1.Cluster{}).
		Watches(&infrav1.Beskar7Cluster{}, handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &clusterv1.Cluster{})).
		Watches(&infrav1.Beskar7Machine{}, handler.EnqueueRequestsFromMapFunc(r.clusterOfMachine))
	if config.Enabled {
		b = b.Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(clusterOfOwner))
	}
	return b.Complete(metrics.Instrument("node", r))
}

func (r *reconciler) clusterOfMachine(ctx context.Context, obj client.Object) []ctrl.Request {
	machine := obj.(*infrav1.Beskar7Machine)
	if !conditions.Has(machine, infrav1.NodeProviderIDReadyCondition) && (!r.Enabled || machine.Status.Phase != infrav1.PhaseProvisioned) {
		return nil
	}
	// An owner that the cache lacks has an event of its own to come.
	owner, _ := util.GetOwnerMachine(ctx, r.client, machine.ObjectMeta)
	if owner == nil {
		return nil
	}
	return clusterOfOwner(ctx, owner)
}

func clusterOfOwner(_ context.Context, owner client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: owner.GetNamespace(), Name: owner.(*clusterv1.Machine).Spec.ClusterName}}}
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	waiting, err := r.reconcile(ctx, req.NamespacedName)
	switch {
	case apierrors.IsNotFound(err):
		return ctrl.Result{}, nil
	case apierrors.IsConflict(err), err == nil && waiting:
		return ctrl.Result{RequeueAfter: poll}, nil
	}
	return ctrl.Result{}, err
}

// reconcile reports whether a Machine of the Cluster still waits for its Node.
func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (waiting bool, err error) {
	cluster, infra := &clusterv1.Cluster{}, &infrav1.Beskar7Cluster{}
	if err := r.client.Get(ctx, key, cluster); err != nil {
		return false, err
	}
	ref := cluster.Spec.InfrastructureRef
	if ref.APIGroup != infrav1.GroupVersion.Group || ref.Kind != infrav1.Beskar7ClusterKind || !cluster.DeletionTimestamp.IsZero() {
		return false, nil
	}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: ref.Name}, infra); err != nil || paused(cluster, infra) {
		return false, err
	}
	asked := infra.Spec.SetNodeProviderID
	if r.Shard.Serves(infra) {
		if err := r.mirror(ctx, cluster, asked); err != nil {
			return false, err
		}
		if asked && !r.Enabled {
			r.events.Eventf(infra, nil, corev1.EventTypeWarning, infrav1.NodeProviderIDDisabledEvent, "SetNodeProviderID",
				"spec.setNodeProviderID has no effect until the manager is started with --enable-node-provider-id")
		}
	}
	members, err := r.membersOf(ctx, cluster)
	if err != nil {
		return false, err
	}
	p := &pass{reconciler: r, cluster: cluster, infra: infra, members: members}
	return p.run(ctx, asked && r.Enabled)
}

// mirror shows the field on the Cluster, where a bootstrap provider can read it.
func (r *reconciler) mirror(ctx context.Context, cluster *clusterv1.Cluster, asked bool) error {
	before := cluster.DeepCopy()
	switch value, has := cluster.Annotations[infrav1.SetNodeProviderIDAnnotation]; {
	case asked && value != "true":
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, infrav1.SetNodeProviderIDAnnotation, "true")
	case !asked && has:
		delete(cluster.Annotations, infrav1.SetNodeProviderIDAnnotation)
	default:
		return nil
	}
	return r.client.Patch(ctx, cluster, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// paused reports whether the Cluster or any of the objects is paused.
func paused(cluster *clusterv1.Cluster, objects ...client.Object) bool {
	for _, obj := range objects {
		if annotations.HasPaused(obj) {
			return true
		}
	}
	return annotations.IsPaused(cluster, cluster)
}
