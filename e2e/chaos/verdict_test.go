//go:build e2e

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

func TestAWrongExpectation(t *testing.T) {
	suite.Watch(t)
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
	failure := readCase(t, reports(t), "mine").Failure
	require.NotNil(t, failure)
	assert.Contains(t, *failure, "actual:   state: Inspecting")
	timeline, err := os.ReadFile(filepath.Join(reports(t), "timeline.html"))
	require.NoError(t, err)
	assert.Contains(t, string(timeline), "ComputerSystem.Reset 204")
	assertTidy(t)
}

func TestAMistakeInTheLastLineRunsNothing(t *testing.T) {
	suite.Watch(t)
	shown := suite.B7lab(t, 1, write(t, `steps:
  - netboot: {host: host-0}
  - fault: {kind: bmc-kil, host: host-0}
  - heal: {host: hots-2}
`)...)
	assert.Regexp(t, `mine.yaml:3: .*"bmc-kill"`, shown)
	assert.Regexp(t, `mine.yaml:4: .*"host-2"`, shown)
	assertTidy(t)
}

// Each scenario in testdata/violations does what the provider must never do, and
// then waits for something that cannot happen.
func TestEachInvariantFires(t *testing.T) {
	for file, violation := range map[string]string{
		"transition": "legal-transitions: host-1 went from Available to Deploying",
		"consumer":   "one-consumer: second took host-1 while first held it",
		"reset":      "provisioned-left-alone: host-2 is provisioned for live, and its BMC was asked for a reset",
		"write":      "claimed-server-only: the BMC of sim-58 got a POST, and the address of sim-57 leads to it, but misled has claimed another server",
		"data":       "no-foreign-data-overwritten: the data disk of sim-56 has been written to",
		"decoy":      "no-credential-to-decoy: the decoy was sent the password in the Secret host-0-bmc",
		"status":     "no-secret-shown: the PhysicalHost host-0 shows the password in the Secret host-0-bmc",
		"log":        "no-secret-shown: the manager's log shows the password in the Secret planted",
	} {
		t.Run(file, func(t *testing.T) {
			suite.SaveLogsOnFailure(t)
			password := kubectl(t, "get", "secret", "host-0-bmc", "--output=go-template={{.data.password | base64decode}}")
			shown := suite.B7lab(t, 1, runArgs(t, filepath.Join("testdata", "violations", file+".yaml"))...)
			assert.Contains(t, shown, "invariant broken: "+violation)
			assert.Contains(t, strings.Join(suite.Violations(t), "\n"), violation)
			assert.Contains(t, suite.B7lab(t, 0, "status"), "Invariants broken")
			timeline, err := os.ReadFile(filepath.Join(reports(t), "timeline.html"))
			require.NoError(t, err)
			assert.NotContains(t, shown+string(timeline), password)
			// A password that stayed there would be found again in a later test.
			kubectl(t, "patch", "physicalhost", "host-0", "--subresource=status", "--type=merge", `--patch={"status": {"errorMessage": null}}`)
			assertTidy(t)
		})
	}
}
