package daemon

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// followInterval is how long hosts may be sent to a node that the manager has left.
const followInterval = 2 * time.Second

// installed returns the kind clusters, and the self-hosted one if there is one.
func (d *daemon) installed() []*management {
	if c := d.selfHosted.Load(); c != nil {
		return append(slices.Clip(d.clusters), c)
	}
	return d.clusters
}

// managers leaves out a self-hosted cluster that holds no host, since that may be on its way out.
func (d *daemon) managers() []*management {
	if c := d.selfHosted.Load(); c != nil && d.holdsHosts(c) {
		return append(slices.Clip(d.clusters), c)
	}
	return d.clusters
}

func (d *daemon) holdsHosts(c *management) bool {
	return slices.ContainsFunc(d.hosts, func(h *host) bool { return d.holder(h) == c })
}

// initCluster makes a workload cluster one of the lab's management clusters, until it is deleted.
func (d *daemon) initCluster(ctx context.Context, name string) error {
	d.initMu.Lock()
	defer d.initMu.Unlock()
	if other := d.selfHosted.Load(); other != nil && d.isDeleted(ctx, other) {
		if err := d.forgetSelfHosted(other); err != nil {
			return err
		}
	}
	switch other := d.selfHosted.Load(); {
	case slices.Contains(state.ClusterNames(), name):
		return fmt.Errorf("%s is the name of one of the lab's own clusters; name a workload cluster", name)
	case other != nil && other.name == name:
		return nil
	case other != nil:
		return fmt.Errorf("%s has Cluster API already, and a lab has room for one such cluster; delete that first", other.name)
	}
	c, kubeconfig, err := d.connectWorkload(ctx, name)
	if err != nil {
		return err
	}
	d.recordAction("", "the lab installs Cluster API and the provider in "+name)
	bin := tools.Dir(d.spec.Tools)
	err = inOrder(
		func(context.Context) error { return d.registry.Add(filepath.Join(d.archives(), managerArchive)) },
		func(ctx context.Context) error { return c.target.Inventory(ctx, bin) },
		inParallel(
			func(ctx context.Context) error {
				return c.target.ClusterAPI(ctx, bin, deploy.Core|deploy.KubeadmProviders)
			},
			func(ctx context.Context) error {
				return c.target.Provider(ctx, d.tool(tools.Kubectl), c.loadBalancer, imageURL(inspectorPath))
			}),
		c.followManager,
		func(ctx context.Context) error { return deploy.AwaitListener(ctx, c.netboot()) },
	)(ctx)
	if err != nil {
		return err
	}
	watcher, err := deploy.NewWatcher(c.target.Config)
	if err != nil {
		return err
	}
	life, end := context.WithCancel(d.ctx)
	c.end = end
	d.selfHosted.Store(c)
	err = errors.Join(d.monitor.WatchCluster(life, name, watcher), d.setContext(name, kubeconfig))
	if err != nil {
		return errors.Join(err, d.forgetSelfHosted(c))
	}
	go d.attend(life, c)
	return nil
}

func (d *daemon) connectWorkload(ctx context.Context, name string) (*management, *clientcmdapi.Config, error) {
	var kubeconfig *clientcmdapi.Config
	var err error
	for _, manager := range d.clusters {
		if kubeconfig, err = deploy.WorkloadKubeconfig(ctx, manager.target.Client, name); !apierrors.IsNotFound(err) {
			break
		}
	}
	if apierrors.IsNotFound(err) {
		return nil, nil, fmt.Errorf("the lab has no workload cluster %q with a kubeconfig; see: kubectl get clusters", name)
	} else if err != nil {
		return nil, nil, err
	}
	c := &management{name: name, loadBalancer: network.LoadBalancerAddress(len(state.ClusterNames()))}
	c.target.Log = func(part string) string { return d.paths.Log("self-hosted-" + part) }
	if c.target.Config, err = clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig(); err != nil {
		return nil, nil, err
	}
	c.target.Client, err = deploy.NewClient(c.target.Config)
	c.target.AwaitServices = c.target.CheckDNSIsReady
	return c, kubeconfig, err
}

// followManager does for a self-hosted cluster what a load balancer and a firewall would.
func (m *management) followManager(ctx context.Context) error {
	node, err := m.target.ManagerNode(ctx)
	if err != nil || node == m.managerNode {
		return err
	}
	if err := errors.Join(network.RouteTo(m.loadBalancer, node), network.AllowBMCs(ctx, node)); err != nil {
		return err
	}
	m.managerNode = node
	return nil
}

// attend returns when the self-hosted cluster has been deleted, or ctx has ended.
func (d *daemon) attend(ctx context.Context, c *management) {
	err := wait.PollUntilContextCancel(ctx, followInterval, false, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if d.isDeleted(ctx, c) {
			return true, nil
		}
		_ = c.followManager(ctx) // A cluster that does not answer keeps its routes.
		return false, nil
	})
	d.initMu.Lock()
	defer d.initMu.Unlock()
	if err == nil && d.selfHosted.Load() == c {
		if err := d.forgetSelfHosted(c); err != nil {
			log.Printf("forgetting %s: %v", c.name, err)
		}
	}
}

// isDeleted goes by the hosts too, since a move takes the Cluster away from the kind clusters.
func (d *daemon) isDeleted(ctx context.Context, c *management) bool {
	return !slices.ContainsFunc(d.clusters, func(manager *management) bool {
		return deploy.MayHold(ctx, manager.target.Client, c.name, c.target.Config.CAData)
	}) && !d.holdsHosts(c)
}

func (d *daemon) forgetSelfHosted(c *management) error {
	c.end()
	defer d.selfHosted.Store(nil)
	return errors.Join(network.AllowBMCs(d.ctx, netip.Addr{}), d.setContext(c.name, clientcmdapi.NewConfig()))
}

// setContext gives the owner's kubeconfig the context of that name in another, or else none.
func (d *daemon) setContext(name string, from *clientcmdapi.Config) error {
	all, err := clientcmd.LoadFromFile(d.paths.Kubeconfig())
	if err != nil {
		return err
	}
	all.Clusters[name], all.AuthInfos[name], all.Contexts[name] = from.Clusters[name], from.AuthInfos[name], from.Contexts[name]
	if from.Contexts[name] == nil {
		delete(all.Clusters, name)
		delete(all.AuthInfos, name)
		delete(all.Contexts, name)
		if all.CurrentContext == name {
			all.CurrentContext = d.mgmt.name
		}
	}
	return clientcmd.WriteToFile(*all, d.paths.Kubeconfig())
}
