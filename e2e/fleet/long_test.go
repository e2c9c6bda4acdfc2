//go:build e2e && long

package fleet_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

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

func TestChaosThatFailsLeavesAFileToReplay(t *testing.T) {
	suite.SaveLogsOnFailure(t)
	// A machine is made to show a password as soon as there is one.
	const leak = `until machine=$(kubectl get beskar7machines --output=name | head -n 1) && [ -n "$machine" ]; do sleep 0.1; done
kubectl annotate "$machine" leak="$(kubectl get secret sim-3-bmc --output=jsonpath={.data.password})"`
	saboteur := suite.Command(t, "exec", "--", "sh", "-c", leak)
	require.NoError(t, saboteur.Start())
	out := suite.B7lab(t, 1, "chaos", "--seed", "2", "--duration", "2m", "--reports", reports(t))
	require.NoError(t, saboteur.Wait())

	file := filepath.Join(reports(t), "chaos-2.yaml")
	assert.Regexp(t, `chaos-2.yaml:\d+: .*\n *invariant broken: no-secret-shown`, out)
	assert.Contains(t, out, "b7lab --name e2e run "+file)
	assertTidy(t)
	assert.Contains(t, suite.B7lab(t, 0, "run", "--reports", t.TempDir(), file), "1 of 1 passed", "nobody leaks it this time")
	assertTidy(t)
}
