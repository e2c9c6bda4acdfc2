//go:build e2e

package suite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/beskar7-lab/beskar7/lab"
)

// LabName keeps the suites away from a developer's own lab.
const LabName = "e2e"

// Shared is the lab of most suites. Their tests leave it as they found it, so it is
// started once for all of them.
var Shared = lab.Config{File: Checkout("e2e", "testdata", "lab.yaml"), Clusters: 1}

// The lab that this suite last started, and how that went.
var (
	started  *lab.Config
	startErr error
)

// Checkout returns a path in the checkout. A suite runs in its own directory.
func Checkout(elem ...string) string {
	root, err := filepath.Abs("../..")
	utilruntime.Must(err)
	return filepath.Join(append([]string{root}, elem...)...)
}

// Reports returns the directory for the reports of a top-level test.
func Reports(t testing.TB) string {
	test, _, _ := strings.Cut(t.Name(), "/")
	return Checkout("_artifacts", "runs", test)
}

// Lab returns a handle on the suites' lab.
func Lab() *lab.Lab {
	l, err := lab.New(lab.Options{Name: LabName, BinDir: Checkout("bin"), Progress: os.Stdout})
	utilruntime.Must(err)
	return l
}

// Make sets E2E_SHARE_LAB, and stops the lab before the first suite and after the last.
func outlivesSuite(config lab.Config) bool {
	return config == Shared && os.Getenv("E2E_SHARE_LAB") != ""
}

// Start returns when a lab with that configuration runs.
func Start(t testing.TB, config lab.Config) {
	if started == nil || *started != config {
		inherited := started == nil && outlivesSuite(config)
		started, startErr = &config, nil
		if !inherited {
			startErr = Lab().Down(context.Background()) // A run that was killed may have left its lab.
		}
		if startErr == nil {
			startErr = Lab().Up(context.Background(), config)
		}
		if startErr != nil {
			saveLogs("up")
		}
	}
	require.NoError(t, startErr)
}

// SaveLogsOnFailure copies the lab's logs to _artifacts/logs if the test fails.
func SaveLogsOnFailure(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			saveLogs(t.Name())
		}
	})
}

func saveLogs(name string) {
	dir := Checkout("_artifacts", "logs", name)
	if err := Lab().SaveLogs(context.Background(), dir); err != nil {
		fmt.Println("Not all logs were saved:", err)
	}
	fmt.Println("The lab's logs are in", dir)
}

// Violations returns those of the lab that runs, or else of the last one.
func Violations(t *testing.T) []string {
	violations, err := Lab().Violations(context.Background())
	if !errors.Is(err, lab.ErrNotRunning) {
		require.NoError(t, err)
	}
	return violations
}

// Host returns what the lab sees of a host.
func Host(t *testing.T, name string) lab.Host {
	t.Helper()
	host, err := readHost(context.Background(), name)
	require.NoError(t, err)
	return host
}

func readHost(ctx context.Context, name string) (lab.Host, error) {
	status, err := Lab().Status(ctx)
	if err != nil {
		return lab.Host{}, err
	}
	for _, host := range status.Hosts {
		if host.Name == name {
			return host, nil
		}
	}
	return lab.Host{}, fmt.Errorf("%s is not among %+v", name, status.Hosts)
}

// Console returns the output of a host's serial console.
func Console(t *testing.T, host string) string {
	t.Helper()
	text, err := readConsole(context.Background(), host)
	require.NoError(t, err)
	return text
}

func readConsole(ctx context.Context, host string) (string, error) {
	log, err := Lab().Console(ctx, host)
	if err != nil {
		return "", err
	}
	defer log.Close()
	text, err := io.ReadAll(log)
	return strings.ReplaceAll(string(text), "\r", ""), err
}
