package manager

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/cluster"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/host"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/machine"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// setupControllers adds the reconcilers. ca returns the PEM that goes on the kernel line.
func setupControllers(ctx context.Context, mgr ctrl.Manager, opts Options, ca func() []byte) error {
	bmcs := redfish.NewPool(mgr.GetAPIReader(), opts.BMCProxy, mgr.GetLogger().WithName("bmc"))
	hosts := patcher.New(mgr.GetClient())
	return errors.Join(
		ownership.AddIndexes(ctx, mgr.GetFieldIndexer(), ownership.Indexes),
		mgr.Add(bmcs),
		mgr.Add(&metrics.Inventory{Cache: mgr.GetCache(), Shard: opts.WatchFilter}),
		host.Setup(ctx, mgr, host.Config{BMCs: bmcs, Hosts: hosts, Shard: opts.WatchFilter, PollInterval: opts.BMCPollInterval}),
		machine.Setup(ctx, mgr, machine.Config{
			BMCs: bmcs, Hosts: hosts, Shard: opts.WatchFilter, API: opts.BootstrapURLBase, CA: ca, KernelArgs: opts.InspectorKernelArgs,
			Timeouts: run.Timeouts{Inspection: opts.InspectionTimeout, Deployment: opts.DeploymentTimeout},
		}),
		cluster.Setup(ctx, mgr, opts.WatchFilter),
	)
}
