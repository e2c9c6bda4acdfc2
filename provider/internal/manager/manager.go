// Package manager assembles the provider: its controllers, which run on the
// leader, and its listeners, which run on every replica.
package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/address"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/cluster"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/host"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/machine"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/node"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/remediation"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/reuse"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootclient"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/server/certs"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/server/medium"
	"github.com/beskar7-lab/beskar7/provider/internal/server/netboot"
)

const (
	leaseName = "beskar7.infrastructure.cluster.x-k8s.io"
	// certificatesTimeout bounds the first requests to the API server.
	certificatesTimeout = 30 * time.Second
)

// Run runs a manager until ctx ends. One process may run several.
func Run(ctx context.Context, restConfig *rest.Config, opts Options) error {
	if err := errors.Join(opts.validate(), limitMemory()); err != nil {
		return err
	}
	if host := opts.callbackHost(); strings.HasSuffix(host, ".svc") || strings.Contains(host, ".svc.") {
		opts.Log.Info("Servers outside the cluster cannot resolve --bootstrap-url-base; set it to the Service's external address",
			"url", opts.BootstrapURLBase)
	}
	mgr, err := newManager(restConfig, opts)
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	live, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	certificates, err := openCertificates(ctx, live, opts)
	if err != nil {
		return err
	}

	scripts := bootscript.Renderer{API: opts.BootstrapURLBase, CA: certificates.InspectorCA, KernelArgs: opts.InspectorKernelArgs}
	media := newMaker(ctx, live, scripts, opts.Media)
	err = setupListeners(ctx, mgr, live, certificates, scripts, media, opts)
	if err == nil && opts.Controllers == ControllersAll {
		err = setupControllers(ctx, mgr, scripts, media, opts)
	}
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w; install Cluster API and the provider's CRDs first", err)
	} else if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(restConfig *rest.Config, opts Options) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), ipamv1.AddToScheme(scheme), infrav1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	metrics := metricsserver.Options{BindAddress: opts.MetricsBindAddress, SecureServing: opts.SecureMetrics}
	if opts.SecureMetrics {
		metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	caching := cache.Options{DefaultTransform: trimForCache}
	if len(opts.WatchNamespaces) > 0 {
		caching.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range opts.WatchNamespaces {
			caching.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return ctrl.NewManager(restConfig, ctrl.Options{
		Scheme: scheme,
		Logger: opts.Log,
		Cache:  caching,
		// A cached Secret could authorize what its owner has just revoked, and
		// caching these kinds would hold every one in the cluster in memory.
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}}},
		Controller: config.Controller{
			MaxConcurrentReconciles: opts.MaxConcurrentReconciles,
			// Names are registered for the life of the process, not of the manager.
			SkipNameValidation: new(true),
		},
		Metrics:                       metrics,
		HealthProbeBindAddress:        opts.HealthProbeBindAddress,
		LeaderElection:                opts.LeaderElect && opts.Controllers == ControllersAll,
		LeaderElectionID:              leaseName,
		LeaderElectionNamespace:       opts.Namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &opts.LeaseDuration,
		RenewDeadline:                 &opts.RenewDeadline,
		RetryPeriod:                   &opts.RetryPeriod,
	})
}

// trimForCache drops what no controller reads. Secrets are watched as bare
// metadata, in which kubectl's annotation would still carry all their data.
func trimForCache(in any) (any, error) {
	if obj, ok := in.(metav1.Object); ok && obj.GetManagedFields() != nil {
		obj.SetManagedFields(nil)
	}
	if bare, ok := in.(*metav1.PartialObjectMetadata); ok {
		delete(bare.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	return in, nil
}

func openCertificates(ctx context.Context, live client.Client, opts Options) (certs.Source, error) {
	ctx, cancel := context.WithTimeout(ctx, certificatesTimeout)
	defer cancel()
	return certs.Open(ctx, certs.Config{
		Dir: opts.CertDir, Client: live, Namespace: opts.Namespace,
		Host: opts.callbackHost(), Log: opts.Log.WithName("certificates"),
	})
}

// setupListeners adds the callback server and the first boot stage. The manager
// starts them once the cache is full, and only then reports ready.
func setupListeners(ctx context.Context, mgr ctrl.Manager, live client.Client, certificates certs.Source, scripts bootscript.Renderer, media *medium.Maker, opts Options) error {
	listen := func(name, address string, handler http.Handler) error {
		server := &httpserver.Server{Address: address, Handler: handler, GetCertificate: certificates.GetCertificate, Log: opts.Log.WithName(name)}
		return errors.Join(mgr.Add(server), mgr.AddReadyzCheck(name, server.Ready))
	}
	hosts, err := mgr.GetCache().GetInformer(ctx, &infrav1.PhysicalHost{})
	if err != nil {
		return fmt.Errorf("watching hosts: %w", err)
	}
	changes := callback.NewChanges(ctx)
	if _, err := hosts.AddEventHandler(changes); err != nil {
		return err
	}
	callbacks := callback.Config{
		Client: live, Cache: mgr.GetCache(), Namespaces: opts.WatchNamespaces, Scripts: scripts, Media: media, TrustedProxies: opts.TrustedProxies,
		Changes: changes, Hold: opts.BootstrapHold, Log: opts.Log.WithName("callback"),
	}
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		ownership.AddIndexes(ctx, mgr.GetFieldIndexer(), ownership.Indexes),
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.PhysicalHost{}, bootclient.AddressIndex, bootclient.Addresses),
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.Beskar7Machine{}, bootclient.AddressIndex, bootclient.Addresses),
		listen("callback", opts.CallbackBindAddress, callback.NewHandler(callbacks)),
	)
	if address := opts.Media.HTTPBindAddress; err == nil && address != "" {
		plain := &httpserver.Server{Address: address, Handler: callback.NewMediaHandler(callbacks), Log: opts.Log.WithName("media")}
		err = errors.Join(mgr.Add(plain), mgr.AddReadyzCheck("media", plain.Ready))
	}
	if err != nil || opts.NetbootBindAddress == "" {
		return err
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.PhysicalHost{}, netboot.MACIndex, netboot.MACs),
		listen("netboot", opts.NetbootBindAddress, netboot.NewHandler(netboot.Config{
			Cache: mgr.GetCache(), Client: live, API: opts.BootstrapURLBase,
			Allowed: opts.NetbootAllowedCIDRs, TrustedProxies: opts.TrustedProxies, Log: opts.Log.WithName("netboot"),
		})),
	)
}

// setupControllers adds the reconcilers.
func setupControllers(ctx context.Context, mgr ctrl.Manager, scripts bootscript.Renderer, media *medium.Maker, opts Options) error {
	bmcs := redfish.NewPool(mgr.GetAPIReader(), opts.BMCProxy, mgr.GetLogger().WithName("bmc"))
	hosts := patcher.New(mgr.GetClient())
	return errors.Join(
		mgr.Add(bmcs),
		ownership.AddIndexes(ctx, mgr.GetFieldIndexer(), placement.Indexes),
		mgr.Add(&metrics.Inventory{Cache: mgr.GetCache(), Shard: opts.WatchFilter}),
		host.Setup(ctx, mgr, host.Config{
			BMCs: bmcs, Hosts: hosts, Shard: opts.WatchFilter, PollInterval: opts.BMCPollInterval, Timeouts: opts.Timeouts, Inspectors: opts.Inspectors, Media: media,
		}),
		machine.Setup(ctx, mgr, machine.Config{BMCs: bmcs, Hosts: hosts, Shard: opts.WatchFilter, Timeouts: opts.Timeouts, Scripts: scripts, Media: media}),
		address.Setup(ctx, mgr, address.Config{Hosts: hosts, Shard: opts.WatchFilter}),
		reuse.Setup(mgr, reuse.Config{Hosts: hosts, Shard: opts.WatchFilter}),
		cluster.Setup(ctx, mgr, opts.WatchFilter),
		remediation.Setup(mgr, remediation.Config{Hosts: hosts, Shard: opts.WatchFilter}),
		node.Setup(mgr, node.Config{Enabled: opts.NodeProviderID, Shard: opts.WatchFilter}),
	)
}
