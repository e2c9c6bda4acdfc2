// Package address takes the IP addresses that a host's machine wants, and gives them back once
// the server can no longer use them.
//
// An address outlasts its machine, and even its host, because the OS on the disk does. So an
// IPAddressClaim has no owner, whose deletion would free it. A label makes clusterctl move it.
package address

import (
	"context"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddressclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddresses,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// poll is a safety net for a wait. Watches end most at once.
const poll = 30 * time.Second

// racePoll follows a lost write.
const racePoll = time.Second

// The names of the cache indexes.
const (
	// hostsByAddress also lists, under blocked, the hosts that wait for another's address.
	hostsByAddress = "heldAddress"
	blocked        = "blocked"
	claimsByHost   = "host"
)

var claimKind = ipamv1.GroupVersion.WithKind("IPAddressClaim")

// Config is what the address controller is given.
type Config struct {
	// Hosts is shared with the other controllers that write hosts.
	Hosts *patcher.Patcher
	Shard shard.Filter
}

type reconciler struct {
	Config
	client client.Client
	// cache holds claims as bare metadata, if watchesClaims. live reads from the API server.
	cache, live   client.Reader
	watchesClaims bool
	events        events.EventRecorder
	// granted has the host that this process last gave each address to, which the cache may not show yet.
	granted map[grant]string
}

type grant struct {
	namespace string
	address   netip.Addr
}

// Setup adds the address controller to mgr. Without the IPAM CRDs it serves fixed addresses alone.
func Setup(ctx context.Context, mgr ctrl.Manager, config Config) error {
	r := &reconciler{
		Config: config, client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(),
		events: mgr.GetEventRecorder("address-controller"), granted: map[grant]string{},
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &infrav1.PhysicalHost{}, hostsByAddress, heldAddresses); err != nil {
		return err
	}
	holds := predicate.NewPredicateFuncs(func(host client.Object) bool { return host.GetAnnotations()[infrav1.NetworkAnnotation] != "" })
	changed := predicate.AnnotationChangedPredicate{}
	b := ctrl.NewControllerManagedBy(mgr).Named("address").
		// With one worker, no two hosts are given one address at the same moment.
		WithOptions(controller.Options{MaxConcurrentReconciles: 1}).
		For(&infrav1.PhysicalHost{}, builder.WithPredicates(predicate.Or[client.Object](holds, changed))).
		Watches(&infrav1.PhysicalHost{}, handler.EnqueueRequestsFromMapFunc(r.blockedHosts), builder.WithPredicates(changed))

	switch _, err := mgr.GetRESTMapper().RESTMapping(claimKind.GroupKind(), claimKind.Version); {
	case meta.IsNoMatchError(err):
		mgr.GetLogger().Info("Cluster API's IPAM CRDs are not installed; restart the manager once they are, to take addresses from pools")
	case err != nil:
		return err
	default:
		claim := &metav1.PartialObjectMetadata{}
		claim.SetGroupVersionKind(claimKind)
		if err := mgr.GetFieldIndexer().IndexField(ctx, claim, claimsByHost, func(claim client.Object) []string { return []string{holderOf(claim)} }); err != nil {
			return err
		}
		r.watchesClaims = true
		b = b.WatchesMetadata(claim, handler.EnqueueRequestsFromMapFunc(hostOfClaim))
	}
	return b.Complete(metrics.Instrument("address", r))
}

func heldAddresses(host client.Object) (values []string) {
	record := network.Of(host.(*infrav1.PhysicalHost))
	for _, held := range record.Addresses {
		values = append(values, held.Address.Addr().String())
	}
	if record.Wait != nil && record.Wait.Reason == infrav1.IPAddressInUseReason {
		values = append(values, blocked)
	}
	return values
}

func holderOf(claim client.Object) string { return claim.GetAnnotations()[infrav1.ClaimHostAnnotation] }

func hostOfClaim(_ context.Context, claim client.Object) []ctrl.Request {
	if holderOf(claim) == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: claim.GetNamespace(), Name: holderOf(claim)}}}
}

func (r *reconciler) blockedHosts(ctx context.Context, changed client.Object) (requests []ctrl.Request) {
	hosts, err := r.hostsWith(ctx, changed.GetNamespace(), blocked)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the hosts that wait for an address")
	}
	for i := range hosts {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&hosts[i])})
	}
	return requests
}

// hostsWith looks in hostsByAddress. The hosts share memory with the cache.
func (r *reconciler) hostsWith(ctx context.Context, namespace, value string) ([]infrav1.PhysicalHost, error) {
	var hosts infrav1.PhysicalHostList
	err := r.cache.List(ctx, &hosts, client.InNamespace(namespace), client.MatchingFields{hostsByAddress: value}, client.UnsafeDisableDeepCopy)
	return hosts.Items, err
}
