//go:build e2e && long

package chaos_test

import (
	"context"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestCtrlCUndoesEverything(t *testing.T) {
	testenv.Test(t, features.New("b7lab run").Assess("undoes its changes when it is interrupted", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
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
		require.Contains(t, labels, "small")
		output := suite.StartUntil(t, run, "boots: 9")
		status := suite.B7lab(t, 0, "status")
		assert.Regexp(t, `host-0 +Unknown .* down .*bmc-password,bmc-kill,hold-10%`, status)
		assert.Contains(t, status, "dhcp-down, apiserver-down, manager --bmc-poll-interval=1m0s")
		assert.Contains(t, suite.B7lab(t, 1, "run", "--reports", t.TempDir(), "cycle"), "running scenarios already")

		// In a pipeline, Ctrl-C also ends the reader.
		require.NoError(t, output.Close())
		require.NoError(t, run.Process.Signal(syscall.SIGINT))
		require.Error(t, run.Wait())
		assert.Equal(t, 130, run.ProcessState.ExitCode())
		assert.NotContains(t, kubectl(t, "get", "configmaps", "--output=name"), "made")
		assert.Equal(t, labels, kubectl(t, "get", "physicalhost", "host-2", "--output=jsonpath={.metadata.labels}"))
		assert.NotNil(t, readCase(t, suite.Reports(t), "mine").Error)
		return ctx
	}).Teardown(labIsClean).Feature())
}

func TestTheManualsScenario(t *testing.T) {
	testenv.Test(t, features.New("power-cut-mid-deploy").Assess("passes", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		page, err := os.ReadFile(suite.Checkout("docs", "lab", "scenarios.md"))
		require.NoError(t, err)
		example := regexp.MustCompile("(?s)```yaml\n(name: power-cut-mid-deploy\n.*?)```").FindSubmatch(page)
		require.NotNil(t, example)
		assert.Contains(t, suite.B7lab(t, 0, write(t, string(example[1]))...), "1 of 1 passed")
		return ctx
	}).Teardown(labIsClean).Feature())
}

// TestBuiltInScenariosOnVMs runs each as it is written, as b7lab run --all does.
func TestBuiltInScenariosOnVMs(t *testing.T) { testBuiltIn(t, suite.Reports(t), nil) }

func TestAFreeVMIsInspectedOnRequest(t *testing.T) {
	testenv.Test(t, features.New("spec.inspection.request").Assess("shows the hardware, and writes no disk", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		first, second := disk(suite.DiskFile(t, twoDisks, 0)), disk(suite.DiskFile(t, twoDisks, 1))
		second.mark(t)
		before := first.checksum(t) + second.checksum(t)
		suite.B7lab(t, 0, write(t, `steps:
  - inspect: {host: `+twoDisks+`}
  - wait: {host: `+twoDisks+`, state: Available, power: Off, condition: HostInspected, status: True}
  - expect: {host: `+twoDisks+`, freeInspections: 1, freeBoots: 1, boots: 0, inspections: 0, bootstrapServed: false}
`)...)
		assert.Regexp(t, ` 1 +640MiB +1GB,2GB\b`, kubectl(t, "get", "physicalhost", twoDisks, "--output=wide"))
		assert.Equal(t, before, first.checksum(t)+second.checksum(t))
		return ctx
	}).Teardown(labIsClean).Feature())
}
