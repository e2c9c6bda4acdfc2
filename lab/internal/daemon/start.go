package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

const startTimeout = 15 * time.Minute

// start brings up every part, side by side where they do not need each other.
func (s *site) start(ctx context.Context, report progress.Reporter) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the start has taken over %s", startTimeout))
	defer cancel()
	step := func(text string, do func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error { return report.Step(ctx, text, func() error { return do(ctx) }) }
	}
	kind := "Creating the kind cluster "
	if len(s.clusters) > 1 {
		kind = "Creating the kind clusters "
	}
	if s.spec.OnlyKind {
		return inOrder(s.makeDevDirectory, s.startNetwork, step(kind+s.mgmt.name, s.startBareCluster))(ctx)
	}
	return inOrder(
		s.makeDevDirectory,
		step("Sealing the network", s.startNetwork),
		atOnce(
			s.startImageServer,
			step("Starting the VMs and their BMCs", s.startServers),
			step(kind+strings.Join(s.description.Clusters, " and "), inOrder(s.prepareClusters, s.eachCluster(s.startCluster), s.openAccess)),
		),
		atOnce(
			step("Deploying Cluster API", s.eachCluster(func(ctx context.Context, c *management) error {
				return c.target.ClusterAPI(ctx, tools.Dir(s.spec.Tools))
			})),
			step("Deploying the provider, and pointing DHCP at it", inOrder(s.eachCluster(s.startProvider), s.startDHCP)),
		),
		s.startWitness,
		func(ctx context.Context) error { return s.register(ctx, report) },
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

func atOnce(tasks ...task) task {
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, task := range tasks {
			group.Go(func() error { return task(ctx) })
		}
		return group.Wait()
	}
}

func (s *site) tool(name string) string { return tools.Dir(s.spec.Tools).Path(name) }

// makeDevDirectory lets the owner replace the manager and the inspector without root.
func (s *site) makeDevDirectory(context.Context) error {
	return errors.Join(s.paths.Reload().Create(), os.Symlink(s.spec.Images.Inspector, s.paths.Inspector()), s.spec.Owner.Give(s.paths.Dev()))
}

func (s *site) startNetwork(ctx context.Context) error {
	if err := network.Create(ctx, len(s.spec.Hosts)); err != nil {
		return err
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(loopback); err != nil || s.spec.Sim == 0 {
		return err
	}
	return network.AddSimAddresses()
}
