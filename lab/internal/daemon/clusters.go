package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// management is one of the lab's management clusters.
type management struct {
	name string
	// api listens on the host's loopback.
	api *net.TCPListener
	// loadBalancer is where hosts reach its provider.
	loadBalancer netip.Addr

	// managerNode is where loadBalancer leads, in a self-hosted cluster.
	managerNode netip.Addr
	// end stops the watches of a self-hosted cluster.
	end context.CancelFunc

	// These are set when it has started. A self-hosted one has no Cluster.
	*cluster.Cluster
	target deploy.Target
	// netbootCA is its provider's, as last read. The dhcpServer's lock guards it.
	netbootCA []byte
	// apiDown is set while a fault keeps its API server from running. Only faults use it, one at a time.
	apiDown bool
}

func (m *management) netboot() netip.AddrPort {
	return netip.AddrPortFrom(m.loadBalancer, network.NetbootPort)
}

func (d *daemon) eachCluster(do func(context.Context, *management) error) task {
	var tasks []task
	for _, c := range d.clusters {
		tasks = append(tasks, func(ctx context.Context) error { return do(ctx, c) })
	}
	return inParallel(tasks...)
}

const managerArchive = "manager.tar"

// archives is the directory of the container images that no cache holds.
func (d *daemon) archives() string { return d.paths.In("archives") }

func (d *daemon) prepareClusters(ctx context.Context) error {
	err := errors.Join(os.Mkdir(d.archives(), 0o755), images.WriteManager(filepath.Join(d.archives(), managerArchive), tools.Dir(d.spec.Tools)))
	for i, archive := range d.spec.Preload {
		err = errors.Join(err, images.Unzip(archive, filepath.Join(d.archives(), fmt.Sprintf("preload-%d.tar", i))))
	}
	if err != nil {
		return err
	}
	return cluster.SetUpPodman(ctx, d.paths, d.spec.Images.Node)
}

func (d *daemon) startCluster(ctx context.Context, c *management) error {
	built := d.spec.Images
	created, err := cluster.Create(ctx, d.paths, c.name, existing(built.Kubernetes, built.ClusterAPI, built.KubeadmProviders, d.archives())...)
	if err != nil {
		return err
	}
	c.Cluster, c.target = created, deploy.Target{Log: d.paths.Log, AwaitServices: created.AwaitServices}
	if c != d.mgmt {
		c.target.Log = func(part string) string { return d.paths.Log(c.name + "-" + part) }
	}
	if c.target.Config, err = clientcmd.NewDefaultClientConfig(*c.Kubeconfig(c.APIServer().String()), nil).ClientConfig(); err != nil {
		return err
	}
	if c.target.Client, err = deploy.NewClient(c.target.Config); err != nil {
		return err
	}
	return c.target.Inventory(ctx, tools.Dir(d.spec.Tools))
}

func (d *daemon) startClusterAPI(ctx context.Context, c *management) error {
	parts := deploy.Core | deploy.KubeadmProviders
	if d.spec.Minimal {
		parts = deploy.Core
	}
	return c.target.ClusterAPI(ctx, tools.Dir(d.spec.Tools), parts)
}

// startBareCluster loads no image but those of Kubernetes, and deploys nothing.
func (d *daemon) startBareCluster(ctx context.Context) error {
	if err := cluster.SetUpPodman(ctx, d.paths, d.spec.Images.Node); err != nil {
		return err
	}
	_, err := cluster.Create(ctx, d.paths, d.mgmt.name, d.spec.Images.Kubernetes)
	return err
}

func (d *daemon) startProvider(ctx context.Context, c *management) error {
	if err := c.target.Provider(ctx, d.tool(tools.Kubectl), c.loadBalancer, imageURL(inspectorPath)); err != nil {
		return err
	}
	if err := network.RouteTo(c.loadBalancer, c.Address); err != nil {
		return err
	}
	return deploy.AwaitListener(ctx, c.netboot())
}
