// Package host reconciles PhysicalHosts. It gathers what the lifecycle needs,
// calls it and writes the result, and is the only writer of a host's status.
package host

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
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
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts/status,verbs=patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machines,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// bySecret indexes hosts by the Secrets that their spec names.
const bySecret = "connectionSecrets"

// Pool is the part of a redfish.Pool that probes BMCs, and runs the commands that are no machine's.
type Pool interface {
	Do(host client.ObjectKey, cmd redfish.Command) (done bool, err error)
	Observe(host client.ObjectKey, target redfish.Target, interval time.Duration, changed func()) *redfish.Observation
	Forget(host client.ObjectKey)
}

// Config is what the host controller is given.
type Config struct {
	BMCs Pool
	// Hosts is shared with the machine controller, which writes hosts too.
	Hosts *patcher.Patcher
	Shard shard.Filter
	// PollInterval is the time between probes of a healthy BMC outside a run.
	PollInterval time.Duration
	Timeouts     run.Timeouts
	Inspectors   Inspectors
	Media        run.Media
}

type reconciler struct {
	Config
	// cache holds Secrets as bare metadata. live reads from the API server.
	cache, live client.Reader
	fleet       ownership.Fleet
	runs        run.Store
	recent      token.Recent
	events      events.EventRecorder
	queue       workqueue.TypedRateLimitingInterface[ctrl.Request]
	// networkData maps a host's key to its checkedData.
	networkData sync.Map
	// restarting has the keys of the hosts whose workers are at a reboot.
	restarting sync.Map
}

// Setup adds the host controller to mgr, whose cache must have ownership.Indexes.
func Setup(ctx context.Context, mgr ctrl.Manager, config Config) error {
	r := &reconciler{
		Config: config,
		cache:  mgr.GetCache(),
		live:   mgr.GetAPIReader(),
		fleet:  ownership.Fleet{Cache: mgr.GetCache(), Live: mgr.GetAPIReader()},
		runs:   run.NewControllerStore(mgr.GetClient(), mgr.GetAPIReader(), config.Media),
		events: mgr.GetEventRecorder("physicalhost-controller"),
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &infrav1.PhysicalHost{}, bySecret, func(obj client.Object) []string {
		host := obj.(*infrav1.PhysicalHost)
		return append(connectionSecrets(host), host.Spec.NetworkDataSecretRef)
	}); err != nil {
		return fmt.Errorf("indexing hosts by Secret: %w", err)
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.PhysicalHost{}).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.hostsOfSecret)).
		Watches(&infrav1.Beskar7Machine{}, handler.EnqueueRequestsFromMapFunc(r.hostsOfMachine), builder.WithPredicates(machineChanged)).
		Watches(&infrav1.PhysicalHost{}, handler.EnqueueRequestsFromMapFunc(r.hostsOfServer), builder.WithPredicates(ownershipChanged)).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			r.queue = queue
			return nil
		})).
		Complete(metrics.Instrument("physicalhost", r))
}

func connectionSecrets(host *infrav1.PhysicalHost) []string {
	conn := host.Spec.RedfishConnection
	if conn.CABundleSecretRef == "" {
		return []string{conn.CredentialsSecretRef}
	}
	return []string{conn.CredentialsSecretRef, conn.CABundleSecretRef}
}

// secretVersion returns the cached version of a Secret, or "" if there is none.
func (r *reconciler) secretVersion(ctx context.Context, namespace, name string) (string, error) {
	secret := token.SecretMetadata()
	err := r.cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
	return secret.ResourceVersion, client.IgnoreNotFound(err)
}

func (r *reconciler) hostsOfSecret(ctx context.Context, secret client.Object) []ctrl.Request {
	requests := r.hostsIn(ctx, secret.GetNamespace(), bySecret, secret.GetName())
	if name, ok := strings.CutSuffix(secret.GetName(), token.SecretSuffix); ok {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}})
	}
	return requests
}

// hostsOfMachine wakes a host when its machine arrives, as it does after a move, or
// is gone. It also wakes the hosts that the machine's pin keeps from being used.
func (r *reconciler) hostsOfMachine(ctx context.Context, machine client.Object) []ctrl.Request {
	return append(r.hostsIn(ctx, machine.GetNamespace(), ownership.HostsByConsumer, machine.GetName()), r.hostsOfServer(ctx, machine)...)
}

// hostsOfServer are those that have something in common with a host's or a machine's server.
func (r *reconciler) hostsOfServer(ctx context.Context, obj client.Object) []ctrl.Request {
	hosts, _, err := r.fleet.HostsWith(ctx, ownership.Keys(obj))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the hosts of a server")
	}
	var requests []ctrl.Request
	for _, host := range hosts {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(host)})
	}
	return requests
}

func (r *reconciler) hostsIn(ctx context.Context, namespace, index, value string) []ctrl.Request {
	var hosts infrav1.PhysicalHostList
	if err := r.cache.List(ctx, &hosts, client.InNamespace(namespace), client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the hosts to wake", "index", index)
	}
	requests := make([]ctrl.Request, len(hosts.Items))
	for i := range requests {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&hosts.Items[i])
	}
	return requests
}

// ownershipChanged passes the changes of a host that matter to the others of its server.
var ownershipChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*infrav1.PhysicalHost), e.ObjectNew.(*infrav1.PhysicalHost)
	oldJob, job := ownership.JobOf(old), ownership.JobOf(now)
	return old.Generation != now.Generation || lifecycle.HasBooted(&old.Status) != lifecycle.HasBooted(&now.Status) ||
		(oldJob == nil) != (job == nil) || oldJob.Running() != job.Running() || !slices.Equal(ownership.Keys(old), ownership.Keys(now))
}}

// machineChanged passes the changes of a machine that matter to hosts.
var machineChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld, e.ObjectNew
	return old.GetGeneration() != now.GetGeneration() || old.GetUID() != now.GetUID() || !slices.Equal(ownership.Keys(old), ownership.Keys(now))
}}
