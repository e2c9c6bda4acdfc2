// Package lab drives a Beskar7 lab: a Cluster API management cluster and virtual
// servers behind Redfish BMCs, sealed in a network namespace on this machine. It
// is the library behind the b7lab command.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// DefaultName is the name of the lab when none is chosen.
const DefaultName = state.DefaultName

// Options say which lab to drive. The zero value is the default lab, with no progress output.
type Options struct {
	// Name picks the lab. Empty means $B7LAB_NAME, or else DefaultName.
	Name string
	// BinDir is the directory that holds b7lab. Empty means that of this executable.
	BinDir string
	// Progress gets a line for each step of Up and Down.
	Progress io.Writer
}

// Lab is a handle on one lab, which need not be running.
type Lab struct {
	paths    state.Paths
	bin      tools.Dir
	progress io.Writer
}

// ErrNotRunning is wrapped by the error of any call that needs a running lab.
var ErrNotRunning = errors.New("is not running")

// New returns a handle. It starts nothing.
func New(options Options) (*Lab, error) {
	paths, err := state.For(cmp.Or(options.Name, strings.TrimSpace(os.Getenv("B7LAB_NAME")), DefaultName))
	if err != nil {
		return nil, err
	}
	l := &Lab{paths: paths, progress: cmp.Or(options.Progress, io.Discard)}
	if options.BinDir == "" {
		l.bin, err = tools.Locate()
		return l, err
	}
	dir, err := filepath.Abs(options.BinDir)
	l.bin = tools.Dir(dir)
	return l, err
}

// Name returns the lab's name.
func (l *Lab) Name() string { return l.paths.Name }

// Kubeconfig returns the path of the running lab's kubeconfig. It works on the
// host as well as under Exec.
func (l *Lab) Kubeconfig() string { return l.paths.Kubeconfig() }

// DeliveryDir returns where a lab with Config.Factory has rack.csv, bmc-password and cluster-template.yaml.
func (l *Lab) DeliveryDir() string { return l.paths.Delivery() }

// The names of the management clusters, and of their contexts in Kubeconfig. Only a
// lab of two has the second.
const (
	MgmtCluster   = state.Mgmt
	TargetCluster = state.Target
)

// RESTConfig returns an administrator's access to MgmtCluster.
func (l *Lab) RESTConfig(ctx context.Context) (*rest.Config, error) {
	return l.RESTConfigFor(ctx, MgmtCluster)
}

// RESTConfigFor returns it for either management cluster, whatever the current context is.
func (l *Lab) RESTConfigFor(ctx context.Context, cluster string) (*rest.Config, error) {
	description, err := l.describe(ctx)
	if err != nil {
		return nil, err
	}
	if cluster != MgmtCluster && !slices.Contains(description.Clusters, cluster) {
		return nil, fmt.Errorf("the lab has no cluster %q; it has %s, and %s if it is started with: %s",
			cluster, MgmtCluster, TargetCluster, l.command("up --clusters 2"))
	}
	return l.loadConfig(cluster)
}

func (l *Lab) loadConfig(cluster string) (*rest.Config, error) {
	kubeconfig, err := clientcmd.LoadFromFile(l.Kubeconfig())
	if err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveClientConfig(*kubeconfig, cluster, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

// client is for a caller that has seen that the lab is ready.
func (l *Lab) client(cluster string) (client.Client, error) {
	config, err := l.loadConfig(cluster)
	if err != nil {
		return nil, err
	}
	return deploy.NewClient(config)
}

// describe fails unless the lab is ready for use.
func (l *Lab) describe(ctx context.Context) (control.Description, error) {
	var description control.Description
	err := l.ask(ctx, control.Request{Op: control.Describe}, &description)
	if err == nil && !description.Ready {
		err = fmt.Errorf("the lab %q is still starting; wait for it with: %s", l.Name(), l.command("up"))
	}
	return description, err
}

func (l *Lab) ask(ctx context.Context, request control.Request, result any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, request.Op.Timeout(),
		fmt.Errorf("the lab %q does not answer; unless it is still starting, end it with: %s", l.Name(), l.command("down")))
	defer cancel()
	return l.call(ctx, control.Call{Request: request}, result)
}

func (l *Lab) call(ctx context.Context, call control.Call, result any) error {
	switch presence, err := l.paths.Presence(); {
	case err != nil:
		return err
	case presence == state.Absent:
		return fmt.Errorf("the lab %q %w; start it with: %s", l.Name(), ErrNotRunning, l.command("up"))
	case presence == state.Abandoned:
		return fmt.Errorf("the lab %q %w: its supervisor was killed, or the machine restarted; start it again with: %s",
			l.Name(), ErrNotRunning, l.command("up"))
	}
	err := call.Do(ctx, l.paths.Socket(), result)
	switch {
	case errors.Is(err, control.ErrNoAnswer):
		return &process.Error{Part: "supervisor", Log: l.paths.SupervisorLog(), Err: err}
	case errors.Is(err, control.ErrVersion):
		return fmt.Errorf("%w; run %s, then %s", err, l.command("down"), l.command("up"))
	}
	return err
}

// command returns a b7lab command line for this lab, to suggest in an error.
func (l *Lab) command(args string) string { return state.Command(l.Name(), args) }
