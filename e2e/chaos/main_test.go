//go:build e2e

// Package chaos_test breaks a lab with b7lab, as a user does, and checks the results.
package chaos_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

var testenv = suite.NewEnvironment(suite.UseLab(suite.Shared), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

// write puts a scenario into a file, and returns the arguments that run it.
func write(t *testing.T, scenario string) []string {
	path := filepath.Join(t.TempDir(), "mine.yaml")
	require.NoError(t, os.WriteFile(path, []byte(scenario), 0o600))
	return runArgs(t, suite.Reports(t), path)
}

// runArgs removes an earlier run's reports, which must not pass for this one's.
func runArgs(t *testing.T, reports string, args ...string) []string {
	for _, name := range []string{"junit.xml", "timeline.html"} {
		require.NoError(t, os.RemoveAll(filepath.Join(reports, name)))
	}
	return append([]string{"run", "--reports", reports}, args...)
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(suite.B7lab(t, 0, append([]string{"exec", "--", "kubectl"}, args...)...))
}

// labIsClean checks that the lab is as it was when it started.
func labIsClean(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
	status, err := suite.Lab().Status(ctx)
	require.NoError(t, err)
	assert.Empty(t, status.Faults)
	assert.NotEmpty(t, status.Hosts)
	for _, host := range status.Hosts {
		assert.True(t, suite.Released(host) && host.BMCHealthy && len(host.Faults) == 0, "%+v", host)
	}
	assert.Empty(t, kubectl(t, "get", "clusters,machines,beskar7clusters,beskar7machines", "--output=name"))
	secrets := kubectl(t, "get", "secrets", "--output=name")
	assert.Contains(t, secrets, "host-0-bmc")
	assert.NotRegexp(t, `(?m)-bootstrap$`, secrets)
	flags := kubectl(t, "get", "deployments", "--namespace=capb7-system", "--output=jsonpath={..args}")
	assert.Contains(t, flags, "--bootstrap-url-base")
	assert.NotRegexp(t, `-timeout|-interval`, flags)
	return ctx
}

func TestLabFile(t *testing.T) {
	testenv.Test(t, features.New("hosts").Assess("have the hardware and labels of the file", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		host := suite.Host(t, "host-2")
		assert.Equal(t, []int{1, 640, 4}, []int{host.Cores, host.MemoryMiB, host.DiskGiB})
		assert.Equal(t, "physicalhost.infrastructure.cluster.x-k8s.io/host-2",
			kubectl(t, "get", "physicalhosts", "--selector=pool=small,topology.kubernetes.io/zone=rack-9", "--output=name"))
		return ctx
	}).Feature(), features.New("a second up").Assess("accepts only the same file", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.B7lab(t, 0, "up", "-f", suite.Shared.File)
		other := filepath.Join(t.TempDir(), "lab.yaml")
		require.NoError(t, os.WriteFile(other, []byte("hosts: 3\n"), 0o600))
		assert.Contains(t, suite.B7lab(t, 1, "up", "-f", other), "b7lab --name e2e down")
		return ctx
	}).Feature())
}
