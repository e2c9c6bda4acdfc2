// Package cluster reconciles Beskar7Clusters. There is no infrastructure to
// create: it reports the operator's control plane endpoint and the hosts' zones.
package cluster

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/paused"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// ownerRetry is how often a Beskar7Cluster looks for its missing owner.
const ownerRetry = 10 * time.Second

type reconciler struct {
	client client.Client
	events events.EventRecorder
	shard  shard.Filter
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7clusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7clusters/status,verbs=patch;update
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts,verbs=list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Setup adds the Beskar7Cluster controller to mgr, whose cache must have placement.Indexes.
func Setup(ctx context.Context, mgr ctrl.Manager, filter shard.Filter) error {
	r := &reconciler{client: mgr.GetClient(), events: mgr.GetEventRecorder("beskar7cluster-controller"), shard: filter}
	kind := infrav1.GroupVersion.WithKind(infrav1.Beskar7ClusterKind)
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.Beskar7Cluster{}).
		Watches(&clusterv1.Cluster{},
			handler.EnqueueRequestsFromMapFunc(util.ClusterToInfrastructureMapFunc(ctx, kind, r.client, &infrav1.Beskar7Cluster{}))).
		Watches(&infrav1.PhysicalHost{}, handler.EnqueueRequestsFromMapFunc(r.clustersBeside),
			builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&infrav1.PhysicalHost{}, r.hostChanges()).
		Watches(&infrav1.Beskar7MachineTemplate{}, handler.EnqueueRequestsFromMapFunc(r.clustersBeside),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(r.clusterOfControlPlane)).
		Complete(metrics.Instrument("beskar7cluster", r))
}

func (r *reconciler) clustersBeside(ctx context.Context, obj client.Object) []ctrl.Request {
	var clusters infrav1.Beskar7ClusterList
	if err := r.client.List(ctx, &clusters, client.InNamespace(obj.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the clusters whose failure domains may have changed")
	}
	requests := make([]ctrl.Request, len(clusters.Items))
	for i := range clusters.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&clusters.Items[i])
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &infrav1.Beskar7Cluster{}
	if err := r.client.Get(ctx, req.NamespacedName, cluster); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !r.shard.Serves(cluster) || externallyManaged(cluster) {
		return ctrl.Result{}, nil
	}
	owner, err := util.GetOwnerCluster(ctx, r.client, cluster.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	// An owner that is already gone must not hold up a deletion.
	if owner == nil && cluster.DeletionTimestamp.IsZero() {
		return ctrl.Result{RequeueAfter: ownerRetry}, nil
	}
	err = r.reconcile(ctx, cluster, owner)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The cache was behind. The event that it has yet to see brings another pass.
		return ctrl.Result{}, nil
	}
	if err == nil && len(cluster.Status.FailureDomains) > 0 {
		return ctrl.Result{RequeueAfter: zonePoll}, nil
	}
	return ctrl.Result{}, err
}

// externallyManaged takes both forms of the mark: Cluster API's contract calls it
// a label, and its code reads an annotation.
func externallyManaged(cluster *infrav1.Beskar7Cluster) bool {
	return annotations.IsExternallyManaged(cluster) || metav1.HasLabel(cluster.ObjectMeta, clusterv1.ManagedByAnnotation)
}

func (r *reconciler) reconcile(ctx context.Context, cluster *infrav1.Beskar7Cluster, owner *clusterv1.Cluster) error {
	before := cluster.DeepCopy()
	if isPaused, wrote, err := paused.EnsurePausedCondition(ctx, r.client, owner, cluster); err != nil || isPaused || wrote {
		return err
	}
	// Each pass makes at most one write, whose event brings the next pass.
	lock := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	deleting := !cluster.DeletionTimestamp.IsZero()
	switch {
	case deleting && controllerutil.RemoveFinalizer(cluster, infrav1.Beskar7ClusterFinalizer),
		!deleting && controllerutil.AddFinalizer(cluster, infrav1.Beskar7ClusterFinalizer):
		return r.client.Patch(ctx, cluster, lock)
	case deleting:
		setReady(cluster, metav1.ConditionFalse, infrav1.DeletingReason, "Waiting for the finalizers of other controllers")
	default:
		domains, err := r.failureDomains(ctx, owner)
		if err != nil {
			return err
		}
		cluster.Status.FailureDomains = domains
		setEndpoint(cluster, owner)
	}
	if equality.Semantic.DeepEqual(before.Status, cluster.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, cluster); err != nil {
		return err
	}
	if now := conditions.Get(cluster, clusterv1.ReadyCondition); now.Reason != conditions.GetReason(before, clusterv1.ReadyCondition) {
		r.events.Eventf(cluster, nil, corev1.EventTypeNormal, now.Reason, "ChangeReadiness", "%s",
			cmp.Or(now.Message, "The control plane endpoint is "+cluster.Status.ControlPlaneEndpoint.String()))
	}
	return nil
}

// setEndpoint does not probe the endpoint: nothing answers there until the first
// machine is up, and Cluster API creates none until this cluster is ready.
func setEndpoint(cluster *infrav1.Beskar7Cluster, owner *clusterv1.Cluster) {
	endpoint := owner.Spec.ControlPlaneEndpoint
	if !endpoint.IsValid() {
		endpoint = clusterv1.APIEndpoint(cluster.Spec.ControlPlaneEndpoint)
	}
	cluster.Status.ControlPlaneEndpoint = endpoint
	if !endpoint.IsValid() {
		setReady(cluster, metav1.ConditionFalse, infrav1.ControlPlaneEndpointNotSetReason,
			"Set spec.controlPlaneEndpoint, here or on the Cluster, to the address at which the API server will answer")
		return
	}
	cluster.Status.Initialization.Provisioned = new(true)
	setReady(cluster, metav1.ConditionTrue, infrav1.ControlPlaneEndpointSetReason, "")
}

// setReady sets the endpoint's condition, and Ready, which summarises only that.
func setReady(cluster *infrav1.Beskar7Cluster, status metav1.ConditionStatus, reason, message string) {
	cluster.Status.Ready = status == metav1.ConditionTrue
	for _, conditionType := range []string{infrav1.ControlPlaneEndpointReadyCondition, clusterv1.ReadyCondition} {
		conditions.Set(cluster, metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message})
	}
}
