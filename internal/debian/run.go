package debian

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/internal/process"
)

var errMissingTool = errors.New("is not installed; `b7lab doctor` names the package to install")

const (
	// runTimeout is enough to download a kernel over a slow line.
	runTimeout = 30 * time.Minute
	// tailLines is how much of a failed tool's output its error shows.
	tailLines = 15
)

// run runs a tool in dir and returns its output, or an error that ends with the
// last lines of it.
func run(ctx context.Context, dir string, env []string, tool string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = dir
	cmd.Env = append(append(os.Environ(), "LC_ALL=C"), env...)
	// The tools start others, so a cancelled run ends the whole group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second

	output, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return string(output), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%s %w", tool, errMissingTool)
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s: %w", tool, ctx.Err())
	}
	return "", fmt.Errorf("%s: %w\n%s", tool, err, process.TailOf(bytes.NewReader(bytes.TrimSpace(output)), tailLines))
}
