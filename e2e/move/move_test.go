//go:build e2e && long

// Package move_test moves free hosts with the real clusterctl while they are being erased and inspected.
package move_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{Hosts: 1, Sim: 3, Clusters: 2}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

func TestMoveInTheMiddleOfAnEraseAndAnInspection(t *testing.T) {
	const erased, inspected, idle = "sim-0", "sim-1", "sim-2"
	sh := suite.Shell(t.TempDir())
	onTarget := func(t *testing.T, host, path string) string {
		return sh.Run(t, "kubectl --context target get physicalhost "+host+" --output 'jsonpath={"+path+"}'")
	}
	testenv.Test(t, features.New("clusterctl move").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		userData := "join-token: " + rand.Text() + "\n"
		require.NoError(t, suite.Lab().CreateMachine(ctx, lab.Machine{Name: "leaving", Host: erased, UserData: userData}))
		suite.WaitForConsole(t, erased, 0, userData+"+tiny: ready\n")
		require.NoError(t, suite.Lab().Fault(ctx, lab.EraseStall, erased))
		sh.Run(t, "kubectl delete cluster/leaving secret/leaving-bootstrap --timeout=3m")
		suite.WaitForConsole(t, erased, 0, "inspector: erasing ")

		// With no network, its run stays between the power-on and the report.
		require.NoError(t, suite.Lab().Fault(ctx, lab.LinkDown, inspected))
		suite.PatchHost(t, inspected, `{"inspection": {"request": "first"}}`)
		suite.WaitForHost(t, suite.ClusterTimeout, inspected, func(host lab.Host) bool { return host.State == "Inspecting" && host.Power == "On" })

		suite.PatchHost(t, idle, `{"cleaning": {"mode": "Full", "request": "first"}}`)
		suite.WaitForHost(t, suite.ClusterTimeout, idle, func(host lab.Host) bool { return host.Erases == 1 && suite.Released(host) })
		return ctx
	}).Assess("keeps a host that is being erased from any claim", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		sh.Run(t, `clusterctl move --to-kubeconfig "$KUBECONFIG" --to-kubeconfig-context target`)
		for _, name := range []string{erased, inspected, idle} {
			suite.WaitForHost(t, suite.ClusterTimeout, name, func(host lab.Host) bool { return host.Cluster == lab.TargetCluster && host.State != "" })
		}
		assert.Equal(t, "Cleaning", suite.Host(t, erased).State)
		return ctx
	}).Assess("loses neither run", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		require.NoError(t, suite.Lab().Heal(ctx, ""))
		sh.Run(t, "kubectl --context target wait physicalhost "+erased+" --for=condition=HostCleaned --timeout=3m")
		sh.Run(t, "kubectl --context target wait physicalhost "+inspected+" --for=jsonpath={.status.inspection.observedRequest}=first --timeout=3m")
		for _, name := range []string{erased, inspected} {
			suite.WaitForHost(t, suite.ClusterTimeout, name, suite.Released)
		}
		assert.Contains(t, suite.Console(t, erased), " is erased")
		assert.Equal(t, suite.Host(t, inspected).MAC, strings.ToLower(onTarget(t, inspected, ".status.inspectionReport.nics[0].macAddress")))
		return ctx
	}).Assess("repeats no request that was answered", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		assert.Equal(t, "first", onTarget(t, idle, ".status.cleaning.observedRequest"))
		host := suite.Host(t, idle)
		assert.True(t, host.Erases == 1 && suite.Released(host), "%+v", host)
		return ctx
	}).Feature())
}
