//go:build e2e

package chaos_test

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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

func TestCtrlCUndoesEverything(t *testing.T) {
	suite.Watch(t)
	run := suite.Command(t, write(t, `steps:
  - manager: {bmcPollInterval: 1m}
  - apply: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: made}}}
  - apply:
      manifest:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: PhysicalHost
        metadata: {name: host-2, labels: {pool: changed, added: x}}
  - hold: {host: host-0, percent: 10}
  - provision: {machine: left, host: host-0}
  - wait: {host: host-0, state: Inspecting}
  - fault: {kind: bmc-password, host: host-0}
  - fault: {kind: bmc-kill, host: host-0}
  - fault: {kind: dhcp-down}
  - fault: {kind: apiserver-down}
  - wait: {host: host-0, boots: 9, within: 10m}
`)...)
	labels := kubectl(t, "get", "physicalhost", "host-2", "--output=jsonpath={.metadata.labels}")
	output, err := run.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, run.Start())
	var shown strings.Builder
	for lines := bufio.NewScanner(output); !strings.Contains(shown.String(), "boots: 9"); {
		require.True(t, lines.Scan(), "the run ended early:\n%s", &shown)
		shown.WriteString(lines.Text() + "\n")
	}
	status := suite.B7lab(t, 0, "status")
	assert.Regexp(t, `host-0 +Unknown .* down .*bmc-password,bmc-kill,hold-10%`, status)
	assert.Contains(t, status, "dhcp-down, apiserver-down, manager --bmc-poll-interval=1m0s")
	assert.Contains(t, suite.B7lab(t, 1, "run", "--reports", t.TempDir(), "cycle"), "running scenarios already")

	// In a pipeline, Ctrl-C also ends the reader.
	require.NoError(t, output.Close())
	require.NoError(t, run.Process.Signal(syscall.SIGINT))
	require.Error(t, run.Wait())
	assert.Equal(t, 130, run.ProcessState.ExitCode())
	assertTidy(t)
	assert.NotContains(t, kubectl(t, "get", "configmaps", "--output=name"), "made")
	assert.Equal(t, labels, kubectl(t, "get", "physicalhost", "host-2", "--output=jsonpath={.metadata.labels}"))
	assert.NotNil(t, readCase(t, reports(t), "mine").Error)
}

// Each scenario in testdata/violations does what the provider must never do, and
// then waits for something that cannot happen.
func TestEachInvariantFires(t *testing.T) {
	for file, violation := range map[string]string{
		"transition": "legal-transitions: host-1 went from Available to Deploying",
		"consumer":   "one-consumer: second took host-1 while first held it",
		"reset":      "provisioned-left-alone: host-2 is provisioned for live, and its BMC was asked for a reset",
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
			assertTidy(t)
		})
	}
}
