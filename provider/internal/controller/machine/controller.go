// Package machine reconciles Beskar7Machines: it claims a host, boots it into
// the inspector, validates the report, follows the deployment and, on deletion,
// releases the host.
//
// It never writes a host's status. It asks for each change with a signed
// annotation, which the host controller applies.
package machine

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/checksum"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machines;physicalhosts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machines/status,verbs=patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Commander is the part of a redfish.Pool that runs commands.
type Commander interface {
	Do(host client.ObjectKey, cmd redfish.Command) (done bool, err error)
	Abandon(host client.ObjectKey)
}

// Config is what the machine controller is given.
type Config struct {
	BMCs Commander
	// Hosts is shared with the host controller.
	Hosts    *patcher.Patcher
	Shard    shard.Filter
	Timeouts run.Timeouts
	Scripts  bootscript.Renderer
	Media    run.Media
}

type reconciler struct {
	Config
	client client.Client
	// cache holds Secrets as bare metadata. live reads from the API server.
	cache, live   client.Reader
	machines      *patcher.Patcher
	runs          run.Store
	resolveDigest func(checksum.Request) (answer checksum.Answer, done bool)
	events        events.EventRecorder
	queue         workqueue.TypedRateLimitingInterface[ctrl.Request]
	backoff       workqueue.TypedRateLimiter[client.ObjectKey]

	// checkedTokens and checkedData map a machine's key to the version of a Secret that last passed its check.
	checkedTokens, checkedData sync.Map

	claiming claimQueue
	// claimingDuplicate is held while a server that is registered twice is claimed, from whichever namespace.
	claimingDuplicate sync.Mutex
	// fresh maps a machine's key to its freshClaim.
	fresh sync.Map
	// releasing maps a machine's key to when this process began on its release.
	releasing sync.Map
}

// Setup adds the machine controller to mgr, whose cache must have ownership.Indexes and placement.Indexes.
func Setup(ctx context.Context, mgr ctrl.Manager, config Config) error {
	r := &reconciler{
		Config:        config,
		client:        mgr.GetClient(),
		cache:         mgr.GetCache(),
		live:          mgr.GetAPIReader(),
		machines:      patcher.New(mgr.GetClient()),
		runs:          run.NewControllerStore(mgr.GetClient(), mgr.GetAPIReader(), config.Media),
		resolveDigest: checksum.NewResolver(ctx).Resolve,
		events:        mgr.GetEventRecorder("beskar7machine-controller"),
		backoff:       newBackoff(),
	}
	if err := ownership.AddIndexes(ctx, mgr.GetFieldIndexer(), indexes); err != nil {
		return err
	}

	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	onlyDeletions := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(event.UpdateEvent) bool { return false },
	})
	// It looks at the new version alone, or each claim would wake every waiting machine.
	// A free host that cannot be claimed changes what they have to say.
	onlyFree := builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
		host := obj.(*infrav1.PhysicalHost)
		return host.Spec.ConsumerRef == nil && (lifecycle.Probed(&host.Status) || annotations.HasPaused(host))
	}))
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.Beskar7Machine{}).
		Watches(&infrav1.PhysicalHost{}, handler.EnqueueRequestsFromMapFunc(r.machinesOfHost)).
		Watches(&infrav1.PhysicalHost{}, handler.EnqueueRequestsFromMapFunc(r.waitingMachines), onlyFree).
		Watches(&infrav1.Beskar7Machine{}, handler.EnqueueRequestsFromMapFunc(r.waitingMachines), onlyDeletions).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.machinesOfDeletedSecret), onlyDeletions).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.machinesOfSecret)).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(ownerToMachine), specChanged).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.machinesOfCluster), specChanged).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			r.queue = queue
			return nil
		})).
		Complete(metrics.Instrument("beskar7machine", r))
}

// The names of the cache indexes. Those that are flags have the one value yes.
const (
	hostsClaimable          = "claimable"
	machinesByProviderID    = "providerID"
	machinesWaiting         = "waitingForHost"
	ownersByCluster         = "cluster"
	ownersByBootstrapSecret = "bootstrapSecret"

	yes = "true"
)

var indexes = []ownership.Index{
	indexBy(&infrav1.PhysicalHost{}, hostsClaimable, func(h *infrav1.PhysicalHost) []string { return flag(claimable(h)) }),
	indexBy(&infrav1.Beskar7Machine{}, machinesByProviderID, func(m *infrav1.Beskar7Machine) []string { return []string{m.Spec.ProviderID} }),
	indexBy(&infrav1.Beskar7Machine{}, machinesWaiting, func(m *infrav1.Beskar7Machine) []string {
		return flag(!meta.IsStatusConditionTrue(m.Status.Conditions, infrav1.PhysicalHostAssociatedCondition))
	}),
	indexBy(&clusterv1.Machine{}, ownersByBootstrapSecret, func(m *clusterv1.Machine) []string { return []string{bootstrapSecret(m)} }),
	indexBy(&clusterv1.Machine{}, ownersByCluster, func(m *clusterv1.Machine) []string { return []string{m.Spec.ClusterName} }),
}

func indexBy[T client.Object](object T, name string, values func(T) []string) ownership.Index {
	return ownership.Index{Object: object, Name: name, Values: func(obj client.Object) []string { return values(obj.(T)) }}
}

func flag(set bool) []string {
	if set {
		return []string{yes}
	}
	return nil
}

// lookUp fills list from a cache index. The items share memory with the cache,
// and must be copied before they are changed.
func (r *reconciler) lookUp(ctx context.Context, list client.ObjectList, namespace, index, value string, opts ...client.ListOption) error {
	return r.cache.List(ctx, list, append(opts, client.InNamespace(namespace), client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy)...)
}
