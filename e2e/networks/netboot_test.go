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

func TestASlowSwitchPort(t *testing.T) {
	const host = "host-0"
	testenv.Test(t, features.New("link-slow").Assess("delays iPXE and the inspector, and fails neither", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		require.NoError(t, suite.Lab().Fault(ctx, lab.LinkSlow, host))
		require.NoError(t, suite.Lab().CreateMachine(ctx, lab.Machine{Name: host, Host: host, UserData: "hello\n"}))
		shown := suite.WaitForConsole(t, host, 0, "provisioned; rebooting")
		assert.Equal(t, 2, strings.Count(readLog(t, "events.log"), "its switch port blocks for 50s"))
		assert.Regexp(t, `inspector: .*waiting for .*eth0`, shown)
		require.NoError(t, suite.Lab().Heal(ctx, host))
		suite.WaitForConsole(t, host, 0, "tiny: ready")
		assert.Equal(t, 2, suite.Host(t, host).Boots, "one for the inspector, and one for the OS")
		return ctx
	}).Feature())
}
