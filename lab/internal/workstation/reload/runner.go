package reload

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/buffer"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
)

const (
	pollInterval = 25 * time.Millisecond
	// restartDelay matches the delay of a lab's kubelet.
	restartDelay = 2 * time.Second
	// stopTimeout is within the pod's grace period.
	stopTimeout = 10 * time.Second
	// maxOutput is how much of a failed program's output its Outcome holds.
	maxOutput = 2 << 10
)

// Runner keeps the current build running. The old build gets SIGTERM and ends before
// the new one starts, so that it gives up its ports and its lease.
type Runner struct {
	Directory Directory
	Pod       string
	// Command returns the command line that runs a program.
	Command func(program string) []string
	// Ready reports whether the program is serving.
	Ready func(context.Context) bool
	// Log gets the program's output, and the runner's own lines.
	Log io.Writer
}

// Run returns when ctx has ended, and the program with it.
func (r Runner) Run(ctx context.Context) {
	for ctx.Err() == nil {
		build := r.Directory.Current()
		wanted, done := r.whileCurrent(ctx, build)
		if failure := r.run(wanted, build); wanted.Err() == nil {
			fmt.Fprintf(r.Log, "reloader: %s has ended; it starts again in %s\n", build, restartDelay)
			r.report(Outcome{Build: build, Failure: failure})
			select {
			case <-time.After(restartDelay):
			case <-wanted.Done():
			}
		}
		done()
	}
}

// whileCurrent returns a context that ends when another build is offered.
func (r Runner) whileCurrent(ctx context.Context, build string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		until(ctx, func(context.Context) bool { return r.Directory.Current() != build })
	}()
	return ctx, cancel
}

// run runs a build, and describes how it ended.
func (r Runner) run(ctx context.Context, build string) string {
	fmt.Fprintf(r.Log, "reloader: starting %s\n", build)
	last, _ := buffer.NewTypedRingFixed[byte](maxOutput) // It fails only for a size below 1.
	line := r.Command(r.Directory.Path(build))
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Stdout = io.MultiWriter(r.Log, last)
	cmd.Stderr = cmd.Stdout
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopTimeout
	if err := cmd.Start(); err != nil {
		return err.Error()
	}

	running, ended := context.WithCancel(ctx)
	probed := make(chan struct{})
	go func() {
		defer close(probed)
		if until(running, r.Ready) {
			r.report(Outcome{Build: build})
		}
	}()
	_ = cmd.Wait() // ProcessState has the exit status.
	ended()
	<-probed
	return strings.TrimSpace(fmt.Sprintf("it ended with %s\n%s", cmd.ProcessState, last.Slice()))
}

func (r Runner) report(outcome Outcome) {
	data, _ := json.Marshal(outcome) // Strings cannot fail.
	if err := atomicfile.WriteFile(r.Directory.outcomeFile(r.Pod), data, 0o644); err != nil {
		fmt.Fprintln(r.Log, "reloader:", err)
	}
}

// until reports whether the condition was met before ctx ended.
func until(ctx context.Context, condition func(context.Context) bool) bool {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) { return condition(ctx), nil }) == nil
}
