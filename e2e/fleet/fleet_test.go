//go:build e2e

// Package fleet_test uses a lab with simulated hosts, and b7lab chaos.
package fleet_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m, suite.Shared) }

func reports(t *testing.T) string { return suite.Checkout("_artifacts", "runs", t.Name()) }

func assertTidy(t *testing.T) {
	t.Helper()
	assert.Contains(t, suite.B7lab(t, 0, "status"), "60 simulated hosts: 60 Available; 0 on, 0 with faults.")
	assert.Empty(t, suite.B7lab(t, 0, "exec", "--", "kubectl", "get", "clusters,beskar7machines", "--output=name"))
}

func TestSimulatedHosts(t *testing.T) {
	suite.Watch(t)
	assertTidy(t)
	assert.Regexp(t, `(?m)^host-\d .* VM\nsim-0 .* simulated$`, suite.B7lab(t, 0, "status", "--all"))
	assert.NotEmpty(t, suite.Host(t, "sim-1").Quirks)
	assert.Regexp(t, `host-0, .*host-\d, sim-0 to sim-59`, suite.B7lab(t, 1, "fault", "bmc-kill", "sim-60"))
	assert.Contains(t, suite.B7lab(t, 1, "up", "--sim", "61"), "b7lab --name e2e down")

	manifest := suite.B7lab(t, 0, "example", "cluster", "--workers", "0")
	assert.Equal(t, 2, strings.Count(manifest, "key: b7lab/simulated, operator: DoesNotExist"), "a node needs a VM")
	apply := suite.Command(t, "exec", "--", "kubectl", "apply", "--dry-run=server", "--filename=-")
	apply.Stdin = strings.NewReader(manifest)
	out, err := apply.CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestScenariosOnSimulatedHosts(t *testing.T) {
	suite.Watch(t)
	args := []string{"run", "--reports", reports(t), "--parallel", "10", "testdata/faults.yaml", "testdata/mistakes.yaml"}
	for i, name := range []string{"cycle", "bmc-killed-mid-deploy", "image-cut", "image-corrupt", "hardware-too-small"} {
		// Each gets hosts of its own, with quirks.
		text := regexp.MustCompile(`host-(\d)`).ReplaceAllString(suite.B7lab(t, 0, "run", "--print", name), "sim-"+string(rune('1'+i))+"${1}")
		path := filepath.Join(t.TempDir(), name+".yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		args = append(args, path)
	}
	assert.Contains(t, suite.B7lab(t, 0, args...), "7 of 7 passed")
	assert.Contains(t, suite.B7lab(t, 0, "logs", "bmc", "sim-10"), `"POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset`)
	assert.Contains(t, suite.Console(t, "sim-10"), "tiny: provider-id=b7://default/sim-10")
	assertTidy(t)
}

func TestAShortRoundOfChaos(t *testing.T) {
	suite.Watch(t)
	out := suite.B7lab(t, 0, "chaos", "--seed", "1", "--duration", "30s", "--reports", reports(t))
	t.Log(out)
	assert.Regexp(t, `claims [1-9]\d*, releases [1-9]\d*, faults [1-9]\d*\. It has settled.`, out)
	assertTidy(t)
}
