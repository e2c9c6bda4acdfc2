package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// request is the launcher's standard input. It is not on the command line, where
// every user could read it, because a proxy's URL may hold a password.
type request struct {
	Spec state.Spec
	// Env holds what sudo drops of the user's environment, and the lab needs.
	Env map[string]string
	// KeepNewest is for stageClear.
	KeepNewest bool
}

// launch starts a supervisor unless the lab has one, and says whether it did. It
// gives up, and leaves nothing, when its input ends: that is how a user's process
// stops one of root's.
func launch(ctx context.Context, paths state.Paths, input io.Reader, report progress.Reporter) (bool, error) {
	ctx, req, err := prepareToBuild(ctx, input)
	if err != nil {
		return false, err
	}
	lock, err := takeLock(paths)
	if errors.Is(err, state.ErrRunning) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer lock.Close()
	if err := startSupervisor(ctx, paths, req.Spec, lock, report); err != nil {
		return false, errors.Join(err, cleanUp(paths))
	}
	return true, nil
}

// buildKubeadm adds kubeadm OS images to the spec of a lab that runs.
func buildKubeadm(ctx context.Context, paths state.Paths, input io.Reader, report progress.Reporter) error {
	ctx, req, err := prepareToBuild(ctx, input)
	if err != nil {
		return err
	}
	if err := (images.Builder{Paths: paths, Spec: &req.Spec, Report: report}).KubeadmSystems(ctx); err != nil {
		return err
	}
	return paths.AddImages(ctx, req.Spec)
}

// prepareToBuild is readRequest for a stage that builds images.
func prepareToBuild(ctx context.Context, input io.Reader) (context.Context, request, error) {
	// A write to a client that has exited must not end this process before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	syscall.Umask(0o022)
	ctx, req, err := readRequest(ctx, input)
	for name, value := range req.Env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return ctx, req, err
}

// readRequest also returns a context that ends when the input does.
func readRequest(ctx context.Context, input io.Reader) (context.Context, request, error) {
	var req request
	if err := json.NewDecoder(io.LimitReader(input, 1<<20)).Decode(&req); err != nil {
		return ctx, req, fmt.Errorf("reading the request: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, input)
	}()
	return ctx, req, nil
}

// takeLock retries, because a command that checks whether the lab runs holds the lock briefly.
func takeLock(paths state.Paths) (lock *os.File, err error) {
	held := func(err error) bool { return errors.Is(err, state.ErrRunning) }
	err = retry.OnError(wait.Backoff{Steps: 20, Duration: 25 * time.Millisecond}, held, func() error {
		lock, err = paths.Lock()
		return err
	})
	return lock, err
}

func startSupervisor(ctx context.Context, paths state.Paths, spec state.Spec, lock *os.File, report progress.Reporter) error {
	if err := prepareDirectories(paths, spec.Owner); err != nil {
		return err
	}
	// Listening comes first, so that another command waits in line meanwhile.
	controlFile, err := listen("unix", paths.Socket())
	if err != nil {
		return err
	}
	defer controlFile.Close()
	if err := errors.Join(os.Chmod(paths.Socket(), 0o600), spec.Owner.Give(paths.Socket())); err != nil {
		return err
	}
	// A socket stays in the namespace where it was made. These are the lab's only
	// openings: the API servers' ports on the host's loopback.
	files := []*os.File{controlFile}
	for range state.ClusterNames() {
		apiFile, err := listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer apiFile.Close()
		files = append(files, apiFile)
	}

	if err := (images.Builder{Paths: paths, Spec: &spec, Report: report}).Systems(ctx); err != nil {
		return err
	}
	if err := errors.Join(paths.SaveSpec(spec), ctx.Err()); err != nil {
		return err
	}

	log, err := process.OpenLog(paths.SupervisorLog())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := nextStage(stageSupervise, paths, append(files, lock)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + paths.In("home"), "LC_ALL=C.UTF-8"}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return errors.Join(spec.Owner.Give(paths.Logs), startStage(cmd))
}

// prepareDirectories clears what an earlier run left, and gives the directories to owner.
func prepareDirectories(paths state.Paths, owner state.Owner) error {
	if err := errors.Join(removeLeftovers(paths), os.RemoveAll(paths.Logs), os.MkdirAll(paths.Logs, 0o755)); err != nil {
		return err
	}
	for _, dir := range []string{paths.Dir, paths.Logs} {
		if err := errors.Join(os.Chmod(dir, 0o700), owner.Give(dir)); err != nil {
			return err
		}
	}
	return errors.Join(os.Mkdir(paths.In("home"), 0o700), paths.SaveProcesses(state.Process{}))
}

// listen returns a listening socket as a file, to be passed on.
func listen(network, address string) (*os.File, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if socket, ok := listener.(*net.UnixListener); ok {
		socket.SetUnlinkOnClose(false)
	}
	return listener.(interface{ File() (*os.File, error) }).File()
}
