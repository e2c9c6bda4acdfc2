package control

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
)

// Execute runs a client's command as user, on the client's files, and returns its
// exit status as a shell would.
func Execute(ctx context.Context, call Call, user *syscall.Credential) (int, error) {
	if call.Command == nil || len(call.Files) != 3 {
		return 0, errors.New("exec needs a command and three files")
	}
	cmd := exec.CommandContext(ctx, call.Command.Path)
	cmd.Args, cmd.Env, cmd.Dir = call.Command.Args, call.Command.Env, call.Command.Dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr = call.Files[0], call.Files[1], call.Files[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user, Setsid: true, Setctty: call.Command.Terminal}
	// The command leads a process group, which a terminal would signal as a whole.
	send := func(signal syscall.Signal) error { return syscall.Kill(-cmd.Process.Pid, signal) }
	cmd.Cancel = func() error { return send(syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case signal := <-call.Signals:
			_ = send(signal.(syscall.Signal)) // The command may just have ended.
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, err
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}
