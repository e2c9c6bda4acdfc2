// Package supervisor starts a lab in namespaces of its own, and makes sure that
// nothing of it stays behind. It is the part of b7lab that runs as root:
//
//	launch     run through sudo; prepares the lab's directories and returns
//	supervise  detached, on the host; holds the lock, and cleans up at the end
//	init       PID 1 of new PID, mount and network namespaces; reaps orphans
//	serve      inside them; starts the lab's parts and answers the control socket
//
// Each stage starts the next. When serve ends or the supervisor dies, init ends,
// and the kernel then removes every process, mount and link of the lab.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/caches"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// Command is the hidden b7lab command that calls Main.
const Command = "supervisor"

const (
	stageLaunch    = "launch"
	stageSupervise = "supervise"
	stageInit      = "init"
	stageServe     = "serve"
	// stageBuild builds images for a lab that runs, which has no way to Debian's packages.
	stageBuild = "build"
	// stageSweep ends a lab that cannot end itself.
	stageSweep = "sweep"
	// stageClear clears the cache that root owns. It concerns no one lab.
	stageClear = "clear"
)

// The files that each stage passes to the next. The lock stops at the supervisor.
const (
	controlFD = 3 + iota
	mgmtFD
	targetFD
	lockFD
)

// Main runs one stage of the named lab.
func Main(ctx context.Context, stage, name string) error {
	paths, err := state.For(name)
	if err != nil {
		return err
	}
	switch stage {
	case stageLaunch:
		return control.Respond(os.Stdout, func(report progress.Reporter) (any, error) {
			return launch(ctx, paths, os.Stdin, report)
		})
	case stageBuild:
		return control.Respond(os.Stdout, func(report progress.Reporter) (any, error) {
			return nil, buildKubeadm(ctx, paths, os.Stdin, report)
		})
	case stageSweep:
		return control.Respond(os.Stdout, func(progress.Reporter) (any, error) {
			return nil, endByForce(ctx, paths)
		})
	case stageClear:
		return control.Respond(os.Stdout, func(progress.Reporter) (any, error) {
			return clearStore(ctx, caches.ThisMachine(), os.Stdin)
		})
	case stageSupervise:
		return supervise(ctx, paths)
	case stageInit:
		return runInit(paths)
	case stageServe:
		return serve(ctx, paths)
	}
	return fmt.Errorf("no stage %q; this command is for b7lab itself", stage)
}

// clearStore stops after the current entry when its input ends.
func clearStore(ctx context.Context, m caches.Machine, input io.Reader) ([]caches.Item, error) {
	ctx, req, err := readRequest(ctx, input)
	if err != nil {
		return nil, err
	}
	return m.Clear(ctx, m.Store, req.KeepNewest)
}

// startStage starts the next stage and closes this stage's copies of the
// listeners, so that their clients notice when the last stage ends.
func startStage(cmd *exec.Cmd) error {
	if cmd.Stderr == nil {
		cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	}
	err := cmd.Start()
	for _, listener := range cmd.ExtraFiles[:lockFD-controlFD] {
		err = errors.Join(err, listener.Close())
	}
	return err
}

// nextStage runs this very executable, even if a build has replaced its file.
func nextStage(stage string, paths state.Paths, files ...*os.File) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", Command, stage, paths.Name)
	cmd.Args[0], cmd.Dir, cmd.ExtraFiles = os.Args[0], "/", files
	return cmd
}

func inherited(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "inherited")
}

func supervise(ctx context.Context, paths state.Paths) error {
	lock := inherited(lockFD)
	defer lock.Close()
	// The kernel ties the death signal to the thread that starts the child.
	runtime.LockOSThread()
	child := nextStage(stageInit, paths, inherited(controlFD), inherited(mgmtFD), inherited(targetFD))
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		Pdeathsig:  syscall.SIGKILL,
	}
	if err := startStage(child); err != nil {
		return errors.Join(fmt.Errorf("cannot make the lab's namespaces: %w", err), cleanUp(paths))
	}
	kill := func() { _ = child.Process.Kill() }
	defer context.AfterFunc(ctx, kill)()

	identity, err := state.Identify(child.Process.Pid)
	if err == nil {
		err = paths.SaveProcesses(identity)
	}
	if err != nil {
		kill()
	}
	return errors.Join(err, child.Wait(), cleanUp(paths))
}

func serve(ctx context.Context, paths state.Paths) error {
	if err := requireInsideLab(os.Getppid()); err != nil {
		return err
	}
	controlListener, err := inheritedListener(controlFD)
	if err != nil {
		return err
	}
	var apis []*net.TCPListener
	for _, fd := range []int{mgmtFD, targetFD} {
		listener, err := inheritedListener(fd)
		if err != nil {
			return err
		}
		apis = append(apis, listener.(*net.TCPListener))
	}
	return daemon.Serve(ctx, paths, controlListener.(*net.UnixListener), apis)
}

func inheritedListener(fd int) (net.Listener, error) {
	file := inherited(fd)
	defer file.Close()
	return net.FileListener(file)
}

// requireInsideLab stops a stage that someone has started by hand, on the host.
func requireInsideLab(initPID int) error {
	if initPID != 1 {
		return errors.New("this stage runs only inside a lab; use b7lab up")
	}
	return nil
}
