package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
)

// runFromMedium provisions a running server that holds a foreign medium, with consent to both.
func runFromMedium(t *testing.T, lagOrder []string, point crashtest.Point) *crashtest.Injector {
	c := newCrashCycle(t, lagOrder)
	v := c.register("host-0", usesMedia, running, allowPowerOff, func(v *server) {
		v.fault, v.config.Quirks = c.injector.BMC, []fakebmc.Quirk{fakebmc.CDNeedsMedium, fakebmc.ShowsNoName}
		v.host.Annotations[infrav1.AllowEjectAnnotation] = "true"
	})
	v.bmc.SetMedium("https://127.0.0.1:1/theirs.iso")
	c.server = v
	c.untrack(v.host)
	c.settle("the host was Available", func() bool { return c.host() != nil && c.host().Status.State == available })
	c.injector.Arm(point)
	c.node = c.addNode("m", serveInspector(t).forNode)
	c.untrack(c.node.machine)

	c.until("the server was started", func() bool { return len(v.bmc.Boots()) > 0 })
	url := v.bmc.Medium()
	// A boot whose key a later manager had replaced would fail here.
	c.settle("the inspection had begun", func() bool {
		return c.reached(inspecting, infrav1.PhaseInspecting) && c.host().Status.ObservedPowerState == "On"
	})
	settings, err := bootmedium.Read(strings.NewReader(c.chain(url)))
	require.NoError(t, err)

	callbacks := c.callbacks(settings.Params)
	require.NoError(t, callbacks.Report(t.Context(), v.report))
	c.settle("the deployment had begun", func() bool { return c.reached(deploying, infrav1.PhaseProvisioning) })
	require.Equal(t, url, v.bmc.Medium())
	require.NoError(t, callbacks.Provisioned(t.Context()))
	c.settle("the machine was provisioned, and nothing was owed", func() bool {
		return c.reached(ready, infrav1.PhaseProvisioned) && c.machine.Annotations[infrav1.BootOverridePendingAnnotation] == "" &&
			c.host().Annotations[infrav1.MediumAnnotation] == ""
	})
	c.manager.Stop()
	assert.Empty(t, v.bmc.Medium())
	assert.Equal(t, []string{fakebmc.BootMedium}, v.bmc.Boots(), "there is one boot")
	assert.Equal(t, []string{"ForceOff", "On"}, v.bmc.Resets())
	assert.Equal(t, "Disabled", v.bmc.Override().Enabled)
	c.expectNoKey()
	return &c.injector
}
