package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

var oldInstall = wire.Install{ID: "OLDINSTALL", Disk: &wire.Disk{Name: "vda", SizeGB: 100}}

// holdsAnInstall gives a host the record that a run of this provider's inspector leaves.
func holdsAnInstall(v *server) {
	canErase(v)
	installs.Edit(v.host, func(record *installs.Record) {
		record.NoteInspector(fixture.Machine("", "").Spec.InspectionImageURL, v.report)
		record.Add(installs.Install{Install: oldInstall})
	})
}

func (c *crashCycle) takeOrder(callbacks *callbackclient.Client) {
	order, err := callbacks.EraseOrder(c.t.Context(), c.server.report)
	require.NoError(c.t, err)
	require.Equal(c.t, wire.EraseOrder{Scope: wire.ScopeInstalls, Installs: []wire.Install{oldInstall}}, order)
}

// bootJob returns the inspector of a free host's run.
func (c *crashCycle) bootJob(mode wire.Mode) *callbackclient.Client {
	c.until("the server was started", func() bool { return len(c.server.bmc.Boots()) > 0 })
	c.keepStep("the run had begun", func() bool {
		return ownership.JobOf(c.host()).Running() && c.host().Status.ObservedPowerState == "On"
	})
	params := c.kernelLine()
	require.Equal(c.t, mode, params.Mode)
	return c.callbacks(params)
}

// lastCall takes the result of the call that ends a run. If a crash has lost the answer,
// the next manager may end the run, and its token, before the call is repeated.
func (c *crashCycle) lastCall(err error) {
	if err != nil {
		require.ErrorIs(c.t, err, callbackclient.StatusError(http.StatusUnauthorized))
		require.True(c.t, c.injector.Crashed(), "the first call was refused")
		require.False(c.t, c.server.bmc.PoweredOn(), "a running inspector was refused")
	}
}

// checkJobEnded waits for a condition to be True on a host that is at rest.
func (c *crashCycle) checkJobEnded(condition string) {
	c.settle("the accepted outcome had led to an Available host", func() bool {
		host := c.host()
		return c.machine == nil && host.Status.State == available && host.Status.ObservedPowerState == "Off" &&
			ownership.JobOf(host) == nil && len(signals(host)) == 0 && meta.IsStatusConditionTrue(host.Status.Conditions, condition)
	})
	// That write comes last, and a busy machine can make the manager seem at rest before it.
	c.settle("the job's token was removed", func() bool { return c.host().Status.Bootstrap == nil || c.host().Status.Bootstrap.TokenHash == "" })
	c.manager.Stop()
	require.NoError(c.t, c.reread(c.server.host))
	assert.Equal(c.t, []string{fakebmc.BootNetwork}, c.server.bmc.Boots(), "there is one boot")
	assert.Equal(c.t, fakebmc.Override{Enabled: "Disabled", Target: "None"}, c.server.bmc.Override())
}

// runErase releases a live node's host, and erases it.
func runErase(t *testing.T, lagOrder []string, point crashtest.Point) *crashtest.Injector {
	c := withLiveNode(t, lagOrder, keepsItsOverride, holdsAnInstall)
	c.injector.Arm(point)
	c.delete(c.node.machine)

	callbacks := c.bootJob(wire.ModeErase)
	c.takeOrder(callbacks)
	require.NoError(t, callbacks.EraseProgress(t.Context(), wire.EraseProgress{Disk: "vda", Done: 1, Total: 2}))
	c.keepStep("the progress showed", func() bool { return c.host().Status.Cleaning.LastProgressAt != nil })
	c.lastCall(callbacks.Cleaned(t.Context()))

	c.checkJobEnded(infrav1.HostCleanedCondition)
	assert.Empty(t, installs.Of(c.server.host).Installs)
	assert.Equal(t, []string{"GracefulShutdown", "On", "ForceOff"}, c.server.bmc.Resets())
	c.server.awaitHistory(ready, cleaning, available)
	return &c.injector
}

// runInspection inspects a running server, with consent.
func runInspection(t *testing.T, lagOrder []string, point crashtest.Point) *crashtest.Injector {
	c := newCrashCycle(t, lagOrder)
	c.server = c.enroll("host-0")
	v := c.server
	v.report.InstallID = ""
	c.injector.Arm(point)
	v.askInspection("1")
	c.lastCall(c.bootJob(wire.ModeInspect).Report(t.Context(), v.report))

	c.checkJobEnded(infrav1.HostInspectedCondition)
	assert.Equal(t, "1", v.host.Status.Inspection.ObservedRequest)
	require.NotNil(t, v.host.Status.InspectionReport)
	assert.Equal(t, v.report, v.host.Status.InspectionReport.Report)
	assert.NotContains(t, v.host.Annotations, infrav1.AllowPowerOffAnnotation, "consent is spent")
	assert.Len(t, installs.Of(v.host).Installs, 1, "the erase stays owed")
	assert.Equal(t, []string{"ForceOff", "On", "ForceOff"}, v.bmc.Resets())
	return &c.injector
}
