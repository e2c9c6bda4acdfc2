//go:build e2e

// Package daytwo_test runs clusters on simulated hosts, and rehearses what happens to them over the years.
package daytwo_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{Hosts: 1, Sim: 6}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

// rehearse runs a scenario, which must leave the lab as it found it.
func rehearse(t *testing.T, scenario string) {
	testenv.Test(t, features.New("b7lab run").Assess("passes", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		cmd := suite.Command(t, "run", "--reports", suite.Reports(t), scenario)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
		require.NoError(t, cmd.Run())
		return ctx
	}).Assess("leaves nothing", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		status, err := suite.Lab().Status(ctx)
		require.NoError(t, err)
		require.Len(t, status.Hosts, 7)
		for _, host := range status.Hosts {
			assert.True(t, suite.Released(host) && host.Cluster == lab.MgmtCluster && len(host.Faults) == 0, "%+v", host)
		}
		sh := suite.Shell(t.TempDir())
		assert.Empty(t, sh.Run(t, "kubectl get clusters,machines,beskar7machinetemplates,beskar7remediationtemplates --output=name"))
		assert.Empty(t, sh.Run(t, "kubectl get physicalhosts --output=jsonpath={..spec.maintenance}"))
		return ctx
	}).Feature())
}

// The pivot is the quickest rehearsal, and the only test in CI of kubeadm and of clusterctl move.
func TestPivot(t *testing.T) { rehearse(t, "pivot") }
