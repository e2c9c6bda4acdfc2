//go:build e2e && long

// Package replay_test runs scenarios on hosts whose BMCs replay recordings.
package replay_test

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
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{File: "testdata/lab.yaml"}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

func TestScenariosOnRecordedBMCs(t *testing.T) {
	testenv.Test(t, features.New("recorded BMCs").Assess("pass the scenarios", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		args := []string{"run", "--reports", suite.Reports(t), "--parallel", "3", "bmc-killed-mid-deploy"}
		for _, name := range []string{"cycle", "bmc-password-rotated"} {
			path := filepath.Join(t.TempDir(), name+".yaml")
			require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(suite.B7lab(t, 0, "run", "--print", name), "host-", "sim-")), 0o600))
			args = append(args, path)
		}
		assert.Contains(t, suite.B7lab(t, 0, args...), "3 of 3 passed")
		return ctx
	}).Assess("get the writes at the recorded paths", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		for host, system := range map[string]string{"host-0": "1", "sim-0": `00000000-[\w-]+`} {
			assert.Regexp(t, `"POST /redfish/v1/Systems/`+system+`/Actions/ComputerSystem.Reset HTTP/1.1" 204`, suite.B7lab(t, 0, "logs", "bmc", host))
		}
		return ctx
	}).Feature())
}
