//go:build e2e

// Package fleet_test uses a lab with simulated hosts, and b7lab chaos.
package fleet_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

var testenv = suite.NewEnvironment(suite.UseLab(suite.Shared), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

func fleetIsFree(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
	assert.Contains(t, suite.B7lab(t, 0, "status"), "60 simulated hosts: 60 Available; 0 on, 0 with faults.")
	assert.Empty(t, suite.B7lab(t, 0, "exec", "--", "kubectl", "get", "clusters,beskar7machines", "--output=name"))
	return ctx
}

func TestSimulatedHosts(t *testing.T) {
	testenv.Test(t, features.New("b7lab").Setup(fleetIsFree).Assess("knows them", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		assert.Regexp(t, `(?m)^host-\d .* VM\nsim-0 .* simulated$`, suite.B7lab(t, 0, "status", "--all"))
		assert.NotEmpty(t, suite.Host(t, "sim-1").Quirks)
		assert.Regexp(t, `host-0, .*host-\d, sim-0 to sim-59`, suite.B7lab(t, 1, "fault", "bmc-kill", "sim-60"))
		assert.Contains(t, suite.B7lab(t, 1, "up", "--sim", "61"), "b7lab --name e2e down")
		return ctx
	}).Assess("keeps the example cluster off them", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		manifest := suite.B7lab(t, 0, "example", "cluster", "--workers", "0")
		assert.Equal(t, 2, strings.Count(manifest, "key: b7lab/simulated, operator: DoesNotExist"), "a node needs a VM")
		apply := suite.Command(t, "exec", "--", "kubectl", "apply", "--dry-run=server", "--filename=-")
		apply.Stdin = strings.NewReader(manifest)
		suite.Run(t, 0, apply)
		return ctx
	}).Feature())
}

func TestAShortRoundOfChaos(t *testing.T) {
	testenv.Test(t, features.New("b7lab chaos").Assess("settles", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		out := suite.B7lab(t, 0, "chaos", "--seed", "1", "--duration", "30s", "--reports", suite.Reports(t))
		t.Log(out)
		assert.Regexp(t, `claims [1-9]\d*, releases [1-9]\d*, faults [1-9]\d*\. It has settled.`, out)
		return ctx
	}).Teardown(fleetIsFree).Feature())
}
