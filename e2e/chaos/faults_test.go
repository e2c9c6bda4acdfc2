//go:build e2e && long

package chaos_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// askBMC sends a request to a BMC from inside the lab, and returns what a client sees.
func askBMC(t *testing.T, host, address, timeout string) string {
	cmd := suite.Command(t, "exec", "--", "sh", "testdata/redfish.sh", host, address, "--request-timeout="+timeout, "get", "--raw", "/redfish/v1/Systems")
	out, _ := cmd.CombinedOutput() // The caller judges it.
	return string(out)
}

func TestBMCFaultsAsAClientSeesThem(t *testing.T) {
	suite.Watch(t)
	const healthy = "/redfish/v1/Systems/"
	for _, c := range []struct{ kind, timeout, symptom string }{
		{"bmc-kill", "60s", "refused"},
		{"bmc-blackhole", "2s", "(?i)timeout|deadline"},
		{"bmc-slow", "2s", "(?i)timeout|deadline"},
		{"bmc-slow", "60s", healthy},
		{"bmc-errors", "60s", "InternalError"},
		{"bmc-cert", "60s", "unknown authority"},
		// Healing this one brings a probe, which no other fault must meet.
		{"bmc-password", "60s", "logged in"},
	} {
		t.Run(c.kind+" within "+c.timeout, func(t *testing.T) {
			suite.B7lab(t, 0, "fault", c.kind, "host-1")
			assert.Equal(t, []string{c.kind}, suite.Host(t, "host-1").Faults)
			assert.Regexp(t, c.symptom, askBMC(t, "host-1", "10.78.0.101", c.timeout))
			assert.Contains(t, askBMC(t, "host-0", "10.78.0.100", "60s"), healthy, "another BMC")
			suite.B7lab(t, 0, "heal", "host-1")
			assert.Contains(t, askBMC(t, "host-1", "10.78.0.101", "60s"), healthy)
		})
	}
	// A probe may have met one of the faults.
	kubectl(t, "wait", "physicalhost/host-1", "--for=jsonpath={.status.state}=Available", "--timeout=3m")
	assertTidy(t)
}

func TestBMCFaultsAsTheProviderSeesThem(t *testing.T) {
	suite.Watch(t)
	suite.B7lab(t, 0, write(t, `steps:
  - manager: {bmcPollInterval: 1s}
  - fault: {kind: bmc-errors, host: host-0}
  - fault: {kind: bmc-cert, host: host-1}
  - wait: {host: host-0, state: Error, condition: RedfishConnectionReady, reason: RedfishQueryFailed, message: "500"}
  - wait: {host: host-1, state: Error, condition: RedfishConnectionReady, reason: RedfishConnectionFailed, message: certificate}
`)...)
	assert.Contains(t, suite.B7lab(t, 0, "logs", "bmc", "host-0"), `HTTP/1.1" 500`)
	assertTidy(t)
}

func TestDHCPDown(t *testing.T) {
	suite.Watch(t)
	const dhcpPort = ":0043 "
	sockets := func() string { return suite.B7lab(t, 0, "exec", "--", "cat", "/proc/net/udp") }
	require.Contains(t, sockets(), dhcpPort)
	suite.B7lab(t, 0, "fault", "dhcp-down")
	assert.NotContains(t, sockets(), dhcpPort)
	boot := write(t, "steps: [netboot: {host: host-1}, wait: {host: host-1, netbooted: true}]")
	assert.Contains(t, suite.B7lab(t, 1, boot...), "the lab has dhcp-down")
	suite.B7lab(t, 0, "heal")
	suite.B7lab(t, 0, boot...)
	assertTidy(t)
}

func TestManagerKill(t *testing.T) {
	suite.Watch(t)
	manager := func(field string) string {
		return kubectl(t, "get", "pods", "--namespace=capb7-system", "--field-selector=status.phase=Running",
			"--output=jsonpath={.items[*].status.containerStatuses[0]."+field+"}")
	}
	before := manager("containerID")
	suite.B7lab(t, 0, "fault", "manager-kill")
	suite.Eventually(t, suite.ClusterTimeout, func(c *assert.CollectT) {
		assert.Equal(c, []string{before, "137", "true"},
			strings.Fields(manager("lastState.terminated.containerID")+" "+manager("lastState.terminated.exitCode")+" "+manager("ready")))
	})
	assertTidy(t)
}
