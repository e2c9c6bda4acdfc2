//go:build e2e

// Package suite holds what the end-to-end suites share. They need root or sudo,
// and make lab-e2e runs them one after the other.
package suite

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	CommandTimeout   = 20 * time.Minute
)

// Checkout returns a path in the checkout. A suite runs in its own folder.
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

// SaveLogsOnFailure saves the logs if the test fails, before the clean-ups that
// were registered earlier.
func SaveLogsOnFailure(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			SaveLogs(t.Name())
		}
	})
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
