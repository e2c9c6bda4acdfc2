package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/reload"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// kubeadmPatches fit a control plane to one node that shares its cores with VMs:
// it has no leader election, which could time out under load, and does not sync to
// disk. It has no DNS, which nothing in it needs. A container that has ended is
// restarted at once, so that one fault does not slow the recovery from the next.
var kubeadmPatches = []string{`kind: ClusterConfiguration
controllerManager: {extraArgs: {leader-elect: "false"}}
scheduler: {extraArgs: {leader-elect: "false"}}
etcd: {local: {extraArgs: {unsafe-no-fsync: "true"}}}
`, `kind: InitConfiguration
skipPhases: [preflight, addon/coredns]
`, `kind: KubeletConfiguration
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 2s}
`}

// Cluster is a running kind cluster of one node.
type Cluster struct {
	Name string
	// Address is the node's.
	Address netip.Addr

	paths      state.Paths
	node       nodes.Node
	kubeconfig *clientcmdapi.Config
}

// Create starts a cluster, with the image archives of the given directories loaded.
// Call SetUpPodman first.
func Create(ctx context.Context, paths state.Paths, name string, archiveDirs ...string) (*Cluster, error) {
	c := &Cluster{Name: name, paths: paths}
	// kind cannot be cancelled. What it has started ends with the lab.
	created := make(chan error, 1)
	go func() { created <- c.create(ctx, archiveDirs) }()
	select {
	case err := <-created:
		return c, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Cluster) create(ctx context.Context, archiveDirs []string) error {
	node := v1alpha4.Node{Role: v1alpha4.ControlPlaneRole, Image: images.Node}
	if err := os.Mkdir(c.podLogs(), 0o755); err != nil {
		return err
	}
	node.ExtraMounts = []v1alpha4.Mount{
		{HostPath: c.podLogs(), ContainerPath: "/var/log/pods"},
		{HostPath: string(c.paths.Reload()), ContainerPath: reload.InNode},
	}
	for i, dir := range archiveDirs {
		node.ExtraMounts = append(node.ExtraMounts,
			v1alpha4.Mount{HostPath: dir, ContainerPath: path.Join("/kind/images", fmt.Sprint(i)), Readonly: true})
	}
	kubeconfig := filepath.Join(os.Getenv("HOME"), c.Name+".kubeconfig")
	provider := kind.NewProvider(kind.ProviderWithPodman())
	err := provider.Create(c.Name,
		kind.CreateWithRetain(true),
		kind.CreateWithKubeconfigPath(kubeconfig),
		kind.CreateWithV1Alpha4Config(&v1alpha4.Cluster{
			Nodes:                []v1alpha4.Node{node},
			Networking:           v1alpha4.Networking{DisableDefaultCNI: true, KubeProxyMode: v1alpha4.NFTablesProxyMode},
			KubeadmConfigPatches: kubeadmPatches,
		}))
	all, listErr := provider.ListNodes(c.Name)
	if len(all) > 0 {
		c.node = all[0]
	}
	if err != nil {
		return c.saveFailure(ctx, err)
	}
	if c.node == nil {
		return errors.Join(errors.New("kind made no node"), listErr)
	}
	address, _, err := c.node.IP()
	if err != nil {
		return err
	}
	if c.Address, err = netip.ParseAddr(address); err != nil {
		return err
	}
	c.kubeconfig, err = clientcmd.LoadFromFile(kubeconfig)
	return err
}

// saveFailure saves the output of the command that failed, and the node's logs.
func (c *Cluster) saveFailure(ctx context.Context, err error) error {
	failure := &process.Error{Part: "kind", Log: c.paths.Log(c.Name + "-kind"), Err: err}
	output := []byte(err.Error())
	if command := kindexec.RunErrorForError(err); command != nil {
		output = command.Output
	}
	c.DumpLogs(ctx)
	return errors.Join(failure, os.WriteFile(failure.Log, output, 0o600))
}

// LoadImages gives the running node the images of some archives.
func (c *Cluster) LoadImages(ctx context.Context, archives []string) error {
	for _, archive := range archives {
		file, err := os.Open(archive)
		if err != nil {
			return err
		}
		output, err := kindexec.CombinedOutputLines(c.node.CommandContext(ctx, "ctr", "--namespace", "k8s.io", "images", "import", "-").SetStdin(file))
		if err = errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("loading %s into %s: %w: %q", archive, c.Name, err, output)
		}
	}
	return nil
}

// AwaitServices returns when kube-proxy has made the API server's Service work,
// or with an error when ctx ends.
func (c *Cluster) AwaitServices(ctx context.Context) error {
	// The first address of kind's Service subnet. The loop runs in the node because
	// an exec into it costs far more than one attempt.
	const script = `until timeout 1 bash -c ': </dev/tcp/10.96.0.1/443' 2>/dev/null; do sleep 0.2; done`
	if err := c.node.CommandContext(ctx, "sh", "-c", script).Run(); err != nil {
		return fmt.Errorf("the cluster's Services do not work (%w); look for kube-proxy in %s",
			cmp.Or(ctx.Err(), err), c.paths.Log(c.Name+"-pods"))
	}
	return nil
}

// APIServer is where the API server listens, inside the lab.
func (c *Cluster) APIServer() netip.AddrPort { return netip.AddrPortFrom(c.Address, 6443) }

// Kubeconfig returns an administrator's configuration, with the cluster's name
// as its context, for an API server that is reached at address.
func (c *Cluster) Kubeconfig(address string) *clientcmdapi.Config {
	current := c.kubeconfig.Contexts[c.kubeconfig.CurrentContext]
	server := *c.kubeconfig.Clusters[current.Cluster]
	server.Server = "https://" + address
	return &clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.Name: &server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.Name: c.kubeconfig.AuthInfos[current.AuthInfo]},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	}
}

// DumpLogs copies the node's journal and its pods' logs to the lab's logs. It
// needs no API server. What cannot be read leaves its error in the file.
func (c *Cluster) DumpLogs(ctx context.Context) {
	if c.node == nil {
		return
	}
	for part, script := range map[string]string{
		"node": "journalctl --no-pager --lines=20000",
		"pods": "tail --verbose --lines=5000 /var/log/pods/*/*/*.log",
	} {
		if file, err := os.Create(c.paths.Log(c.Name + "-" + part)); err == nil {
			if err := c.node.CommandContext(ctx, "sh", "-c", script).SetStdout(file).SetStderr(file).Run(); err != nil {
				fmt.Fprintln(file, err)
			}
			_ = file.Close()
		}
	}
}
