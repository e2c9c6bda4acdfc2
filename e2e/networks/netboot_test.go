//go:build e2e && long

package networks_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

func createTiny(t *testing.T, host string) {
	require.NoError(t, suite.Lab().CreateMachine(t.Context(), lab.Machine{Name: host, Host: host, UserData: "hello\n"}))
}

func TestBesideAnotherDHCPServer(t *testing.T) {
	proxyenv.Test(t, features.New("a proxy").Assess("boots a BIOS and a UEFI server", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		hosts := []string{"host-0", "host-1"}
		for _, host := range hosts {
			createTiny(t, host)
		}
		for _, host := range hosts {
			suite.WaitForConsole(t, host, 0, "tiny: provider-id=b7://default/"+host)
			assert.Contains(t, suite.B7lab(t, 0, "logs", "dhcp"), suite.Host(t, host).MAC+" proxy")
		}
		return ctx
	}).Feature())
}

func TestASlowSwitchPort(t *testing.T) {
	const host = "host-2"
	testenv.Test(t, features.New("link-slow").Assess("delays iPXE and the inspector, and fails neither", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		require.NoError(t, suite.Lab().Fault(ctx, lab.LinkSlow, host))
		createTiny(t, host)
		shown := suite.WaitForConsole(t, host, 0, "provisioned; rebooting")
		assert.Equal(t, 2, strings.Count(readLog(t, "events.log"), "its switch port blocks for 50s"))
		assert.Regexp(t, `inspector: .*waiting for .*eth0`, shown)
		require.NoError(t, suite.Lab().Heal(ctx, host))
		suite.WaitForConsole(t, host, 0, "tiny: ready")
		assert.Equal(t, 2, suite.Host(t, host).Boots, "one for the inspector, and one for the OS")
		return ctx
	}).Feature())
}
