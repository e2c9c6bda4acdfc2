//go:build e2e && long

package fleet_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestScenariosOnSimulatedHosts(t *testing.T) {
	testenv.Test(t, features.New("hosts with quirks").Assess("pass the scenarios", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		args := []string{"run", "--reports", suite.Reports(t), "--parallel", "10", "testdata/faults.yaml", "testdata/mistakes.yaml"}
		for i, name := range []string{"cycle", "bmc-killed-mid-deploy", "image-cut", "image-corrupt", "hardware-too-small"} {
			// Each gets hosts of its own.
			sims := "sim-" + strconv.Itoa(1+i)
			text := regexp.MustCompile(`host-(\d)`).ReplaceAllString(suite.B7lab(t, 0, "run", "--print", name), sims+"${1}")
			require.Contains(t, text, sims)
			path := filepath.Join(t.TempDir(), name+".yaml")
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			args = append(args, path)
		}
		assert.Contains(t, suite.B7lab(t, 0, args...), "7 of 7 passed")
		assert.Contains(t, suite.B7lab(t, 0, "logs", "bmc", "sim-10"), `"POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset`)
		assert.Regexp(t, "(?m)^tiny: provider-id=b7://default/sim-10$", suite.Console(t, "sim-10"))
		return ctx
	}).Teardown(fleetIsFree).Feature())
}

func TestChaosThatFailsLeavesAFileToReplay(t *testing.T) {
	file := filepath.Join(suite.Reports(t), "chaos-2.yaml")
	suite.NewEnvironment(suite.UseLab(suite.Shared)).Test(t, features.New("b7lab chaos").Assess("fails on a leak", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		require.NoError(t, os.RemoveAll(file))
		// This puts a password on the first machine that appears.
		leak := suite.Command(t, "exec", "--", "sh", "-c", `until machine=$(kubectl get beskar7machines --output=name | head -n 1) && [ -n "$machine" ]; do sleep 0.1; done
kubectl annotate "$machine" leak="$(kubectl get secret sim-3-bmc --output=jsonpath={.data.password})"`)
		require.NoError(t, leak.Start())
		out := suite.B7lab(t, 1, "chaos", "--seed", "2", "--duration", "2m", "--reports", suite.Reports(t))
		require.NoError(t, leak.Wait())
		assert.Regexp(t, `chaos-2.yaml:\d+: .*\n *invariant broken: no-secret-shown`, out)
		assert.Contains(t, out, "b7lab --name e2e run "+file)
		return fleetIsFree(ctx, t, cfg)
	}).Assess("replays without the leak", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		assert.Contains(t, suite.B7lab(t, 0, "run", "--reports", t.TempDir(), file), "1 of 1 passed")
		return ctx
	}).Teardown(fleetIsFree).Feature())
}
