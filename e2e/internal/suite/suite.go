//go:build e2e

// Package suite holds what the end-to-end suites share. They need root or sudo,
// and make lab-e2e runs them one after the other. A file with the build tag long
// holds tests that it leaves to make lab-e2e-long.
package suite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
)

// LabName keeps the suites away from a developer's own lab.
const LabName = "e2e"

// How long each kind of wait may take: several times what it does without KVM.
const (
	ClusterTimeout   = time.Minute
	ProvisionTimeout = 5 * time.Minute
	ReleaseTimeout   = 3 * time.Minute
	CommandTimeout   = 35 * time.Minute
)

// Checkout returns a path in the checkout. A suite runs in its own directory.
func Checkout(elem ...string) string {
	root, err := filepath.Abs("../..")
	if err != nil {
		panic(err)
	}
	return filepath.Join(append([]string{root}, elem...)...)
}

// Lab returns a handle on the suites' lab.
func Lab() *lab.Lab {
	l, err := lab.New(lab.Options{Name: LabName, BinDir: Checkout("bin"), Progress: os.Stdout})
	if err != nil {
		panic(err)
	}
	return l
}

// SaveLogs copies the lab's logs to _artifacts/logs/name.
func SaveLogs(name string) {
	dir := Checkout("_artifacts", "logs", name)
	if err := Lab().SaveLogs(context.Background(), dir); err != nil {
		fmt.Println("Not all logs were saved:", err)
	}
	fmt.Println("The lab's logs are in", dir)
}

// Watch fails the test if it breaks an invariant, and saves the logs if it fails.
// Both happen before the clean-ups that were registered earlier.
func Watch(t *testing.T) {
	SaveLogsOnFailure(t)
	earlier := Violations(t)
	t.Cleanup(func() {
		// Each line has its time, so those of an earlier lab cannot pass for new ones.
		broken := slices.DeleteFunc(Violations(t), func(line string) bool { return slices.Contains(earlier, line) })
		assert.Empty(t, broken, "invariants were broken")
	})
}

// SaveLogsOnFailure is Watch for a test that breaks invariants on purpose.
func SaveLogsOnFailure(t *testing.T) {
	Start(t)
	t.Cleanup(func() {
		if t.Failed() {
			SaveLogs(t.Name())
		}
	})
}

// Violations returns those of the lab that runs, or else of the last one.
func Violations(t *testing.T) []string {
	violations, err := Lab().Violations(context.Background())
	if !errors.Is(err, lab.ErrNotRunning) {
		require.NoError(t, err)
	}
	return violations
}

// Command returns a b7lab command for the suites' lab.
func Command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), CommandTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, Checkout("bin", "b7lab"), args...)
	cmd.Env = append(os.Environ(), "B7LAB_NAME="+LabName)
	return cmd
}

// B7lab runs a command that must exit with status, and returns all that it prints.
func B7lab(t *testing.T, status int, args ...string) string {
	t.Helper()
	cmd := Command(t, args...)
	out, err := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "b7lab %v: %v\n%s", args, err, out)
	return string(out)
}

// Eventually waits until check has no complaint, and shows its last ones if that
// takes longer than timeout.
func Eventually(t *testing.T, timeout time.Duration, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, timeout, 200*time.Millisecond)
}

// Host returns what the lab sees of a host.
func Host(t require.TestingT, name string) lab.Host {
	status, err := Lab().Status(context.Background())
	require.NoError(t, err)
	for _, host := range status.Hosts {
		if host.Name == name {
			return host
		}
	}
	require.FailNow(t, "no such host", "%s is not among %+v", name, status.Hosts)
	return lab.Host{}
}

// Console returns the lines of a host's serial console.
func Console(t require.TestingT, host string) []string {
	log, err := Lab().Console(context.Background(), host)
	require.NoError(t, err)
	defer log.Close()
	text, err := io.ReadAll(log)
	require.NoError(t, err)
	return strings.Split(strings.ReplaceAll(string(text), "\r", ""), "\n")
}
