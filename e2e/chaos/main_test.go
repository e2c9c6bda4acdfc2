//go:build e2e

// Package chaos_test breaks a lab with b7lab, as a user does, and checks the verdicts.
package chaos_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m, suite.Shared) }

// write puts a scenario into a file, and returns the arguments that run it.
func write(t *testing.T, scenario string) []string {
	path := filepath.Join(t.TempDir(), "mine.yaml")
	require.NoError(t, os.WriteFile(path, []byte(scenario), 0o600))
	return runArgs(t, path)
}

func runArgs(t *testing.T, path string) []string {
	return []string{"run", "--reports", reports(t), path}
}

// reports returns the directory for the reports of a test's own run.
func reports(t *testing.T) string { return suite.Checkout("_artifacts", "runs", t.Name()) }

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(suite.B7lab(t, 0, append([]string{"exec", "--", "kubectl"}, args...)...))
}

// assertTidy checks that the lab is as it was when it started.
func assertTidy(t *testing.T) {
	t.Helper()
	status, err := suite.Lab().Status(t.Context())
	require.NoError(t, err)
	assert.Empty(t, status.Faults)
	for _, host := range status.Hosts {
		assert.Equal(t, []any{"Available", "", "Off", true, []string{}}, []any{host.State, host.Consumer, host.Power, host.BMCHealthy, host.Faults}, host.Name)
	}
	assert.Empty(t, kubectl(t, "get", "clusters,machines,beskar7clusters,beskar7machines", "--output=name"))
	assert.NotRegexp(t, `(?m)-bootstrap$`, kubectl(t, "get", "secrets", "--output=name"))
	assert.NotRegexp(t, `-timeout|-interval`, kubectl(t, "get", "deployments", "--namespace=capb7-system", "--output=jsonpath={..args}"))
}

func TestLabFile(t *testing.T) {
	suite.Watch(t)
	host := suite.Host(t, "host-2")
	assert.Equal(t, []int{1, 640, 4}, []int{host.Cores, host.MemoryMiB, host.DiskGiB})
	assert.Equal(t, "physicalhost.infrastructure.cluster.x-k8s.io/host-2",
		kubectl(t, "get", "physicalhosts", "--selector=pool=small,topology.kubernetes.io/zone=rack-9", "--output=name"))

	suite.B7lab(t, 0, "up", "-f", suite.Shared.File)
	other := filepath.Join(t.TempDir(), "lab.yaml")
	require.NoError(t, os.WriteFile(other, []byte("hosts: 3\n"), 0o600))
	assert.Contains(t, suite.B7lab(t, 1, "up", "-f", other), "b7lab --name e2e down")
}
