//go:build e2e

package suite

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Exec returns a command that is killed when the test ends, or after CommandTimeout.
func Exec(t testing.TB, args ...string) *exec.Cmd {
	// A teardown runs commands too, and by then t.Context is done.
	ctx, cancel := context.WithTimeout(context.Background(), CommandTimeout)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, args[0], args[1:]...)
}

// Command returns a b7lab command for the suites' lab.
func Command(t testing.TB, args ...string) *exec.Cmd {
	cmd := Exec(t, append([]string{Checkout("bin", "b7lab")}, args...)...)
	cmd.Env = append(os.Environ(), "B7LAB_NAME="+LabName)
	return cmd
}

// Run runs a command that must exit with status, and returns all that it prints.
func Run(t testing.TB, status int, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v: %v\n%s", cmd.Args, err, out)
	return string(out)
}

// B7lab is Run for a b7lab command.
func B7lab(t testing.TB, status int, args ...string) string {
	t.Helper()
	return Run(t, status, Command(t, args...))
}

// StartUntil starts a command, and returns its standard error once that has shown a text.
func StartUntil(t *testing.T, cmd *exec.Cmd, text string) io.ReadCloser {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var shown strings.Builder
	for lines := bufio.NewScanner(stderr); !strings.Contains(shown.String(), text); {
		require.True(t, lines.Scan(), "%v ended early:\n%s", cmd.Args, &shown)
		shown.WriteString(lines.Text() + "\n")
	}
	return stderr
}

// AsRoot returns a command line that runs as root.
func AsRoot(args ...string) []string {
	if os.Geteuid() != 0 {
		return append([]string{"sudo"}, args...)
	}
	return args
}

// Shell is a directory in which command lines run as a user's do under b7lab exec.
type Shell string

// Run returns the standard output of a line that must succeed.
func (s Shell) Run(t *testing.T, line string) string {
	t.Helper()
	out, err := s.output(t, line)
	require.NoError(t, err)
	return out
}

func (s Shell) output(t *testing.T, line string) (string, error) {
	cmd := Command(t, "exec", "--", "bash", "-e", "-o", "pipefail", "-c", line)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = string(s), &stderr
	// clusterctl must not find the developer's own settings.
	cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+filepath.Join(string(s), "config"))
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", line, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
