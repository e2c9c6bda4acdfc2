//go:build e2e && long

package chaos_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// askBMC sends a request to a BMC from inside the lab, and returns what a client sees.
func askBMC(t *testing.T, host, address, timeout string) string {
	cmd := suite.Command(t, "exec", "--", "sh", "testdata/redfish.sh", host, address, "--request-timeout="+timeout, "get", "--raw", "/redfish/v1/Systems")
	out, _ := cmd.CombinedOutput() // The caller checks the output.
	return string(out)
}

func TestBMCFaultsAsAClientSeesThem(t *testing.T) {
	const healthy = "/redfish/v1/Systems/"
	faults := features.New("BMC faults")
	for _, c := range []struct{ kind, timeout, symptom string }{
		{"bmc-kill", "60s", "refused"},
		{"bmc-blackhole", "2s", "(?i)timeout|deadline"},
		{"bmc-slow", "2s", "(?i)timeout|deadline"},
		{"bmc-slow", "60s", healthy},
		{"bmc-errors", "60s", "InternalError"},
		{"bmc-cert", "60s", "unknown authority"},
		// This one is last: healing it makes the provider probe the BMC, which must have no fault then.
		{"bmc-password", "60s", "logged in"},
	} {
		faults.Assess(c.kind+" within "+c.timeout, func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			suite.B7lab(t, 0, "fault", c.kind, "host-1")
			assert.Equal(t, []string{c.kind}, suite.Host(t, "host-1").Faults)
			assert.Regexp(t, c.symptom, askBMC(t, "host-1", "10.78.0.101", c.timeout))
			assert.Contains(t, askBMC(t, "host-0", "10.78.0.100", "60s"), healthy, "another BMC")
			suite.B7lab(t, 0, "heal", "host-1")
			assert.Contains(t, askBMC(t, "host-1", "10.78.0.101", "60s"), healthy)
			return ctx
		})
	}
	testenv.Test(t, faults.Teardown(func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		// One of the faults may have failed a probe.
		suite.WaitForHost(t, suite.ReleaseTimeout, "host-1", suite.Released)
		return labIsClean(ctx, t, cfg)
	}).Feature())
}

func TestBMCFaultsAsTheProviderSeesThem(t *testing.T) {
	testenv.Test(t, features.New("BMC faults").Assess("show in the host's condition", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		suite.B7lab(t, 0, write(t, `steps:
  - manager: {bmcPollInterval: 1s}
  - fault: {kind: bmc-errors, host: host-0}
  - fault: {kind: bmc-cert, host: host-1}
  - wait: {host: host-0, state: Error, condition: RedfishConnectionReady, reason: RedfishQueryFailed, message: "500"}
  - wait: {host: host-1, state: Error, condition: RedfishConnectionReady, reason: RedfishConnectionFailed, message: certificate}
`)...)
		assert.Contains(t, suite.B7lab(t, 0, "logs", "bmc", "host-0"), `HTTP/1.1" 500`)
		return ctx
	}).Teardown(labIsClean).Feature())
}

func TestDHCPDown(t *testing.T) {
	testenv.Test(t, features.New("dhcp-down").Assess("stops network boots until it is healed", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		const dhcpPort = ":0043 "
		sockets := func() string { return suite.B7lab(t, 0, "exec", "--", "cat", "/proc/net/udp") }
		require.Contains(t, sockets(), dhcpPort)
		suite.B7lab(t, 0, "fault", "dhcp-down")
		assert.NotContains(t, sockets(), dhcpPort)
		boot := write(t, "steps: [netboot: {host: host-1}, wait: {host: host-1, netbooted: true}]")
		assert.Contains(t, suite.B7lab(t, 1, boot...), "the lab has dhcp-down")
		suite.B7lab(t, 0, "heal")
		suite.B7lab(t, 0, boot...)
		return ctx
	}).Teardown(labIsClean).Feature())
}

func TestManagerKill(t *testing.T) {
	testenv.Test(t, features.New("manager-kill").Assess("restarts the container", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		r := cfg.Client().Resources("capb7-system")
		var pods corev1.PodList
		require.NoError(t, r.List(ctx, &pods, resources.WithFieldSelector("status.phase=Running")))
		require.Len(t, pods.Items, 1)
		pod, before := &pods.Items[0], pods.Items[0].Status.ContainerStatuses[0].ContainerID
		suite.B7lab(t, 0, "fault", "manager-kill")
		err := wait.For(conditions.New(r).ResourceMatch(pod, func(k8s.Object) bool {
			last := pod.Status.ContainerStatuses[0].LastTerminationState.Terminated
			return last != nil && last.ContainerID == before && last.ExitCode == 137 && pod.Status.ContainerStatuses[0].Ready
		}), suite.Within(suite.ClusterTimeout))
		require.NoError(t, err, "%v", pod.Status.ContainerStatuses)
		return ctx
	}).Teardown(labIsClean).Feature())
}
