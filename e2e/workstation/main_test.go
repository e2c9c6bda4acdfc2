//go:build e2e

// Package workstation_test uses the project as a developer does, on a machine that has
// other labs and other users: through Tilt, and from an install.
package workstation_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

func TestMain(m *testing.M) { suite.Main(m, suite.Shared) }

// ownLab is for the tests that change their lab for good, and for the benchmark.
var ownLab = lab.Config{Hosts: 2}

// command ends with the test, or after the suites' limit.
func command(t testing.TB, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), suite.CommandTimeout)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, args[0], args[1:]...)
}

// expect runs a command that must exit with status, and returns all that it prints.
func expect(t testing.TB, status int, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v: %v\n%s", cmd.Args, err, out)
	return string(out)
}

// inLabShell returns a command for a shell on the host, after eval "$(b7lab env)".
func inLabShell(t testing.TB, args ...string) *exec.Cmd {
	const script = `exports=$("$0" --name ` + suite.LabName + ` env) && eval "$exports" && exec "$@"`
	return command(t, slices.Concat([]string{"sh", "-c", script, suite.Checkout("bin", "b7lab")}, args)...)
}

func kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return expect(t, 0, inLabShell(t, slices.Concat([]string{"kubectl"}, args)...))
}

// tree is a copy of the checkout's sources.
type tree string

func copyTree(t testing.TB) tree {
	to, sources := t.TempDir(), os.DirFS(suite.Checkout())
	require.NoError(t, fs.WalkDir(sources, ".", func(path string, entry fs.DirEntry, err error) error {
		leftOut := slices.Contains([]string{".git", "bin", "_artifacts", "tilt-settings.yaml"}, path)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && leftOut:
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o755)
		case leftOut || !entry.Type().IsRegular():
			return nil
		}
		content, err := fs.ReadFile(sources, path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, path), content, 0o644)
	}))
	return tree(to)
}

func (tr tree) path(file string) string { return filepath.Join(string(tr), file) }

// save makes a file the checkout's, with one text in the place of another.
func (tr tree) save(t testing.TB, file, text, with string) {
	t.Helper()
	original, err := os.ReadFile(suite.Checkout(file))
	require.NoError(t, err)
	require.Contains(t, string(original), text, "%s has changed; choose another line to edit", file)
	require.NoError(t, os.WriteFile(tr.path(file), []byte(strings.Replace(string(original), text, with, 1)), 0o644))
}

// saveMessage gives a free host's condition a message: an expression in Go.
func (tr tree) saveMessage(t testing.TB, expression string) {
	t.Helper()
	tr.save(t, "provider/internal/lifecycle/lifecycle.go", `HostAvailableReason, "")`, "HostAvailableReason, "+expression+")")
}

// awaitMessage returns when a manager has written that message.
func awaitMessage(t testing.TB, host, message string) {
	t.Helper()
	kubectl(t, "wait", "physicalhost", host, "--timeout=5m", `--for=jsonpath={.status.conditions[?(@.type=="HostAvailable")].message}=`+message)
}
