package tilt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

const portInterval = 200 * time.Millisecond

// Inside runs Tilt, in the lab, and has the host relay its ports. It leaves the command's
// signals alone, since Tilt is in the same process group and gets them too.
func Inside(ctx context.Context, dir string, command lab.Command) (int, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	cmd := exec.CommandContext(ctx, command.Args[0], command.Args[1:]...)
	cmd.Env = append(os.Environ(), session(dir).env()...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, command.Stdout, command.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Minute
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go session(dir).relayPorts(ctx, cmd.Process.Pid, fail)
	err := cmd.Wait()
	if cmd.ProcessState.Exited() {
		err = nil
	}
	return cmd.ProcessState.ExitCode(), cmp.Or(context.Cause(ctx), err)
}

// relayPorts follows the ports of a process. Tilt picks that of its API at random, and
// opens and closes Delve's as the settings change.
func (s session) relayPorts(ctx context.Context, pid int, fail func(error)) {
	relayed := map[uint16]context.CancelFunc{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ports, err := listeningPorts(pid)
		if err != nil {
			fail(err)
		}
		for port, stop := range relayed {
			if !slices.Contains(ports, port) {
				stop()
				delete(relayed, port)
			}
		}
		for _, port := range ports {
			if relayed[port] != nil {
				continue
			}
			open, stop := context.WithCancel(ctx)
			relayed[port] = stop
			go func() {
				call := control.Call{Request: control.Request{Op: relayPort, Address: fmt.Sprintf("127.0.0.1:%d", port)}}
				if err := call.Do(open, s.socket(), nil); err != nil && open.Err() == nil {
					fail(err)
				}
			}()
		}
	}, portInterval)
}

// Outside runs one of Tilt's commands on the host, where it has the network and the desktop.
func Outside(ctx context.Context, command lab.Command) (status int, err error) {
	s := session(os.Getenv(sessionVariable))
	if s == "" {
		return 0, errors.New("this command is for the Tiltfile; run make tilt")
	}
	run := &control.Command{Args: command.Args, Env: os.Environ()}
	if run.Path, err = exec.LookPath(command.Args[0]); err != nil {
		return 0, err
	}
	if run.Dir, err = os.Getwd(); err != nil {
		return 0, err
	}
	err = control.Call{
		Request: control.Request{Op: control.Exec, Command: run},
		Files:   []*os.File{command.Stdin, command.Stdout, command.Stderr}, Signals: command.Signals,
	}.Do(ctx, s.socket(), &status)
	return status, err
}
