package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/caches"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

var downloadVariables = []string{"http_proxy", "https_proxy", "no_proxy", "B7LAB_DEBIAN_MIRROR"}

// Start gives the lab a supervisor, unless it has one. The lab then waits for
// control.Up, and ends if none comes. started can be true along with an error,
// if ctx ended at the last moment.
func Start(ctx context.Context, spec state.Spec, report progress.Reporter) (started bool, err error) {
	err = asRoot(ctx, tools.Dir(spec.Tools), stageLaunch, "to start the lab's supervisor", buildRequest(spec), report, &started)
	return started, err
}

// BuildKubeadm builds the kubeadm OS images whose container images the spec has gained, and saves the spec with them.
func BuildKubeadm(ctx context.Context, spec state.Spec, report progress.Reporter) error {
	return asRoot(ctx, tools.Dir(spec.Tools), stageBuild, "to build an OS image", buildRequest(spec), report, nil)
}

func buildRequest(spec state.Spec) request {
	req := request{Spec: spec, Env: map[string]string{"PATH": hostdeps.Path()}}
	for _, name := range downloadVariables {
		if value, ok := os.LookupEnv(name); ok {
			req.Env[name] = value
		}
	}
	return req
}

// ForceDown removes a lab whose supervisor has died or does not answer.
func ForceDown(ctx context.Context, bin tools.Dir, name string, report progress.Reporter) error {
	return asRoot(ctx, bin, stageSweep, "to remove what the lab's supervisor left", request{Spec: state.Spec{Name: name}}, report, nil)
}

// ClearStore is Clear for the cache that root owns. It asks for root only if
// there is something to remove.
func ClearStore(ctx context.Context, bin tools.Dir, m caches.Machine, keepNewest bool, report progress.Reporter) ([]caches.Item, error) {
	items, err := m.List(ctx, m.Store)
	if !slices.ContainsFunc(items, func(item caches.Item) bool { return item.Kept(keepNewest) == "" }) {
		return items, err
	}
	// The request names no path: root decides for itself what may go.
	req := request{Spec: state.Spec{Name: state.DefaultName}, KeepNewest: keepNewest}
	var cleared []caches.Item
	err = asRoot(ctx, bin, stageClear, "to clear "+string(m.Store), req, report, &cleared)
	return cleared, err
}

func asRoot(ctx context.Context, bin tools.Dir, stage, purpose string, req request, report progress.Reporter, result any) error {
	args := []string{bin.Path(tools.B7lab), Command, stage, req.Spec.Name}
	if os.Geteuid() != 0 {
		report.Note("Using sudo " + purpose + ".")
		args = append([]string{"sudo", "--"}, args...)
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	cmd.Cancel, cmd.WaitDelay = input.Close, 2*time.Minute
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("the lab needs root %s: %w; install sudo, or run this as root", purpose, err)
	}
	// If this write fails the stage has ended, and its outcome says why.
	_ = json.NewEncoder(input).Encode(req)
	err = control.Receive(output, report, result)
	exit := cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, control.ErrNoAnswer) && cmd.ProcessState.ExitCode() < 0:
		return fmt.Errorf("stopped from outside (%w), perhaps by b7lab down", exit)
	case errors.Is(err, control.ErrNoAnswer):
		return fmt.Errorf("the lab needs root %s, but %s ended with %w; check that \"sudo true\" works", purpose, args[0], exit)
	}
	return err
}
