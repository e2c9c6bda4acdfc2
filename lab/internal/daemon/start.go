package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

const startTimeout = 15 * time.Minute

// start brings up every part, side by side where they do not need each other.
func (d *daemon) start(ctx context.Context, report progress.Reporter) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the start has taken over %s", startTimeout))
	defer cancel()
	step := func(text string, do task) task {
		return func(ctx context.Context) error { return report.Step(ctx, text, func() error { return do(ctx) }) }
	}
	kind := "Creating the kind cluster "
	if len(d.clusters) > 1 {
		kind = "Creating the kind clusters "
	}
	if d.spec.OnlyKind {
		return inOrder(d.makeDevDirectory, d.startNetwork, step(kind+d.mgmt.name, d.startBareCluster))(ctx)
	}
	return inOrder(
		d.makeDevDirectory,
		step("Sealing the network", d.startNetwork),
		inParallel(
			d.startImageServer,
			step("Starting the VMs and their BMCs", inOrder(d.startServers, d.startReplays)),
			step(kind+strings.Join(d.description.Clusters, " and "), inOrder(d.prepareClusters, d.eachCluster(d.startCluster), d.openAccess)),
		),
		inParallel(
			step("Deploying Cluster API", d.eachCluster(d.startClusterAPI)),
			step("Deploying the provider, and pointing DHCP at it", inOrder(d.eachCluster(d.startProvider), d.startDHCP)),
		),
		d.startMonitor,
		func(ctx context.Context) error { return d.register(ctx, report) },
	)(ctx)
}

type task = func(context.Context) error

func inOrder(tasks ...task) task {
	return func(ctx context.Context) error {
		for _, task := range tasks {
			if err := task(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

func inParallel(tasks ...task) task {
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, task := range tasks {
			group.Go(func() error { return task(ctx) })
		}
		return group.Wait()
	}
}

func (d *daemon) tool(name string) string { return tools.Dir(d.spec.Tools).Path(name) }

// makeDevDirectory lets the owner replace the manager and the inspector without root.
func (d *daemon) makeDevDirectory(context.Context) error {
	return errors.Join(d.paths.Reload().Create(), os.Symlink(d.spec.Images.Inspector, d.paths.Inspector()), d.spec.Owner.Give(d.paths.Dev()))
}

func (d *daemon) startNetwork(ctx context.Context) error {
	err := network.Create(ctx, len(d.spec.Hosts), d.spec.Sim > 0)
	if err == nil && slices.ContainsFunc(d.spec.Hosts, state.Host.HasDataNetwork) {
		err = network.CreateData()
	}
	return err
}
