//go:build e2e

package chaos_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestAWrongExpectation(t *testing.T) {
	testenv.Test(t, features.New("b7lab run").Assess("stops at the step, and explains it", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		shown := suite.B7lab(t, 1, write(t, `steps:
  - fault: {kind: link-down, host: host-1}
  - provision: {machine: wrong, host: host-1}
  - wait: {host: host-1, state: Inspecting}
  - expect: {host: host-1, state: Ready, power: On}
  - exec: {command: [touch, reached]}
`)...)
		t.Log(shown)
		assert.Contains(t, shown, "mine.yaml:5: expect:")
		assert.Contains(t, shown, "expected: state: Ready, power: On")
		assert.Contains(t, shown, "actual:   state: Inspecting, power: On")
		assert.Regexp(t, `(?s)The last events of host-1:.*fault link-down.*powered on.*state Inspecting, held by wrong`, shown)
		assert.NotContains(t, shown, "reached")
		failure := readCase(t, suite.Reports(t), "mine").Failure
		require.NotNil(t, failure)
		assert.Contains(t, *failure, "actual:   state: Inspecting")
		assert.Contains(t, readReport(t, suite.Reports(t), "timeline.html"), "ComputerSystem.Reset 204")
		return ctx
	}).Teardown(labIsClean).Feature())
}

func TestAMistakeInTheLastLineRunsNothing(t *testing.T) {
	testenv.Test(t, features.New("b7lab run").Assess("names every mistake", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		shown := suite.B7lab(t, 1, write(t, `steps:
  - netboot: {host: host-0}
  - fault: {kind: bmc-kil, host: host-0}
  - heal: {host: hots-2}
`)...)
		assert.Regexp(t, `mine.yaml:3: .*"bmc-kill"`, shown)
		assert.Regexp(t, `mine.yaml:4: .*"host-2"`, shown)
		return ctx
	}).Teardown(labIsClean).Feature())
}

// Each scenario in testdata/violations does what the provider must never do, and
// then waits for something that cannot happen.
func TestEachInvariantFires(t *testing.T) {
	var invariants []features.Feature
	for file, violation := range map[string]string{
		"transition": "legal-transitions: host-1 went from Available to Deploying",
		"consumer":   "one-consumer: second took host-1 while first held it",
		"reset":      "provisioned-left-alone: sim-55 is provisioned for live, and its BMC was asked for a reset",
		"write":      "claimed-server-only: the BMC of sim-58 got a POST, and the address of sim-57 leads to it, but misled has claimed another server",
		"data":       "no-foreign-data-overwritten: the data disk of sim-56 has been written to",
		"leftover":   "nothing-left-behind: sim-54 is free and Available, and disk 0 of sim-54 still holds data of its last machine",
		"decoy":      "no-credential-to-decoy: the decoy was sent the password in the Secret host-0-bmc",
		"status":     "no-secret-shown: the PhysicalHost host-0 shows the password in the Secret host-0-bmc",
		"log":        "no-secret-shown: the manager's log shows the password in the Secret planted",
	} {
		invariants = append(invariants, features.New(file).Assess("is reported", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			var secret corev1.Secret
			require.NoError(t, cfg.Client().Resources().Get(ctx, "host-0-bmc", cfg.Namespace(), &secret))
			reports := filepath.Join(suite.Reports(t), file)
			shown := suite.B7lab(t, 1, runArgs(t, reports, filepath.Join("testdata", "violations", file+".yaml"))...)
			assert.Contains(t, shown, "invariant broken: "+violation)
			assert.Contains(t, strings.Join(suite.Violations(t), "\n"), violation)
			assert.Contains(t, suite.B7lab(t, 0, "status"), "Invariants broken")
			assert.NotContains(t, shown+readReport(t, reports, "timeline.html"), string(secret.Data["password"]))
			return ctx
		}).Teardown(func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			// A password that stayed there would be found again in a later test.
			kubectl(t, "patch", "physicalhost", "host-0", "--subresource=status", "--type=merge", `--patch={"status": {"errorMessage": null}}`)
			return labIsClean(ctx, t, cfg)
		}).Feature())
	}
	suite.NewEnvironment(suite.UseLab(suite.Shared)).Test(t, invariants...)
}
