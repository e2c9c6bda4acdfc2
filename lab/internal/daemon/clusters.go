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

	// These are set when it has started.
	*cluster.Cluster
	target deploy.Target
}

func (m *management) netboot() netip.AddrPort {
	return netip.AddrPortFrom(m.loadBalancer, network.NetbootPort)
}

func (s *site) eachCluster(do func(context.Context, *management) error) task {
	var tasks []task
	for _, c := range s.clusters {
		tasks = append(tasks, func(ctx context.Context) error { return do(ctx, c) })
	}
	return atOnce(tasks...)
}

// archives is the directory of the container images that no cache holds.
func (s *site) archives() string { return s.paths.In("archives") }

func (s *site) prepareClusters(ctx context.Context) error {
	err := errors.Join(os.Mkdir(s.archives(), 0o755), images.WriteManager(filepath.Join(s.archives(), "manager.tar"), tools.Dir(s.spec.Tools)))
	for i, archive := range s.spec.Preload {
		err = errors.Join(err, images.Unzip(archive, filepath.Join(s.archives(), fmt.Sprintf("preload-%d.tar", i))))
	}
	if err != nil {
		return err
	}
	return cluster.SetUpPodman(ctx, s.paths, s.spec.Images.Node)
}

func (s *site) startCluster(ctx context.Context, c *management) error {
	created, err := cluster.Create(ctx, s.paths, c.name, s.spec.Images.Kubernetes, s.spec.Images.ClusterAPI, s.archives())
	if err != nil {
		return err
	}
	c.Cluster, c.target = created, deploy.Target{Log: s.paths.Log, AwaitServices: created.AwaitServices}
	if c != s.mgmt {
		c.target.Log = func(part string) string { return s.paths.Log(c.name + "-" + part) }
	}
	if c.target.Config, err = clientcmd.NewDefaultClientConfig(*c.Kubeconfig(c.APIServer().String()), nil).ClientConfig(); err != nil {
		return err
	}
	if c.target.Client, err = deploy.NewClient(c.target.Config); err != nil {
		return err
	}
	return c.target.Inventory(ctx, tools.Dir(s.spec.Tools))
}

// startBareCluster loads no image but those of Kubernetes, and deploys nothing.
func (s *site) startBareCluster(ctx context.Context) error {
	if err := cluster.SetUpPodman(ctx, s.paths, s.spec.Images.Node); err != nil {
		return err
	}
	_, err := cluster.Create(ctx, s.paths, s.mgmt.name, s.spec.Images.Kubernetes)
	return err
}

func (s *site) startProvider(ctx context.Context, c *management) error {
	if err := c.target.Provider(ctx, s.tool(tools.Kubectl), c.loadBalancer); err != nil {
		return err
	}
	if err := network.RouteTo(c.loadBalancer, c.Address); err != nil {
		return err
	}
	return deploy.AwaitListener(ctx, c.netboot())
}
