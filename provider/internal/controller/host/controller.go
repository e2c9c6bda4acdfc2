// Package host reconciles PhysicalHosts. It gathers what the lifecycle needs,
// calls it and writes the result, and is the only writer of a host's status.
package host

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts/status,verbs=patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machines,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// bySecret indexes hosts by the Secrets that their connection names.
const bySecret = "connectionSecrets"

// Pool is the part of a redfish.Pool that probes BMCs, and sends an owed power-off.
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
}

// Setup adds the host controller to mgr, whose cache must have ownership.Indexes.
func Setup(ctx context.Context, mgr ctrl.Manager, config Config) error {
	r := &reconciler{
		Config: config,
		cache:  mgr.GetCache(),
		live:   mgr.GetAPIReader(),
		fleet:  ownership.Fleet{Cache: mgr.GetCache(), Live: mgr.GetAPIReader()},
		runs:   run.NewStore(mgr.GetClient()),
		events: mgr.GetEventRecorder("physicalhost-controller"),
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &infrav1.PhysicalHost{}, bySecret, func(obj client.Object) []string {
		return connectionSecrets(obj.(*infrav1.PhysicalHost))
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
