//go:build e2e

// Package workstation_test uses the project as a developer does, on a machine that has
// other labs and other users: through Tilt, and from an install.
package workstation_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(suite.UseLab(suite.Shared), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

// ownLab is for the tests that change their lab for good, and for the benchmark.
var ownLab = lab.Config{Hosts: 2}

func run(t testing.TB, args ...string) string {
	t.Helper()
	return suite.Run(t, 0, suite.Exec(t, args...))
}

// asNobody returns a command line for another user.
func asNobody(args ...string) []string {
	return suite.AsRoot(slices.Concat([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "LC_ALL=C"}, args)...)
}

// inLabShell returns a command for a shell on the host, after eval "$(b7lab env)".
func inLabShell(t testing.TB, args ...string) *exec.Cmd {
	const script = `exports=$("$0" --name ` + suite.LabName + ` env) && eval "$exports" && exec "$@"`
	return suite.Exec(t, slices.Concat([]string{"sh", "-c", script, suite.Checkout("bin", "b7lab")}, args)...)
}

func kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return suite.Run(t, 0, inLabShell(t, slices.Concat([]string{"kubectl"}, args)...))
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

// edit is a change to a source file: the first text in it becomes format, filled in.
type edit struct{ file, text, format string }

var (
	// hostMessage gives a free host's condition a message: an expression in Go.
	hostMessage      = edit{"provider/internal/lifecycle/lifecycle.go", `HostAvailableReason, "")`, "HostAvailableReason, %s)"}
	rbacMarker       = edit{"provider/internal/controller/host/controller.go", "// +kubebuilder:rbac:", "// +kubebuilder:rbac:%s\n// +kubebuilder:rbac:"}
	hostField        = edit{"api/v1beta2/physicalhost.go", "type PhysicalHostSpec struct {", "type PhysicalHostSpec struct {\n\t// +optional\n\t%s"}
	inspectorMessage = edit{"inspector-image/cmd/inspector/main.go", `"loading drivers"`, "%q"}
)

// TestSourceEditsApply lets CI notice a change that would break TestTilt or the benchmark.
func TestSourceEditsApply(t *testing.T) {
	for _, e := range []edit{hostMessage, rbacMarker, hostField, inspectorMessage} {
		e.apply(t, "")
	}
}

func (e edit) apply(t testing.TB, value string) []byte {
	original, err := os.ReadFile(suite.Checkout(e.file))
	require.NoError(t, err)
	before, after, found := strings.Cut(string(original), e.text)
	require.True(t, found, "%s no longer has %s; choose another line to edit", e.file, e.text)
	return []byte(before + fmt.Sprintf(e.format, value) + after)
}

// save writes the checkout's file with one edit into the tree, and returns the time.
func (tr tree) save(t testing.TB, e edit, value string) time.Time {
	began := time.Now()
	require.NoError(t, os.WriteFile(tr.path(e.file), e.apply(t, value), 0o644))
	return began
}

// waitForMessage returns when a manager has written that message.
func waitForMessage(t testing.TB, host, message string) {
	t.Helper()
	kubectl(t, "wait", "physicalhost", host, "--timeout=5m", `--for=jsonpath={.status.conditions[?(@.type=="HostAvailable")].message}=`+message)
}
