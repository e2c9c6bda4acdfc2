//go:build e2e

// Package fleet_test uses a lab with simulated hosts, and b7lab chaos.
package fleet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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

func TestAShortRoundOfChaos(t *testing.T) {
	suite.Watch(t)
	out := suite.B7lab(t, 0, "chaos", "--seed", "1", "--duration", "30s", "--reports", reports(t))
	t.Log(out)
	assert.Regexp(t, `claims [1-9]\d*, releases [1-9]\d*, faults [1-9]\d*\. It has settled.`, out)
	assertTidy(t)
}
