package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/simhost"
)

// expectDebtPaid runs a new machine, and checks that nothing of the last is left under its OS.
func (v *simulated) expectDebtPaid() *node {
	v.t.Helper()
	n := v.runNode("next")
	require.NoError(v.t, v.reread(v.host))
	v.expectDisks(simhost.Content{ProviderID: n.machine.Spec.ProviderID, InstallID: v.host.Status.InspectionReport.InstallID}, foreign)
	v.expectRuns(machineRun, machineRun)
	return n
}

func TestAnEraseIsOwedUntilTheBMCReturns(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addSimulatedNode()
	v.breakBMC()
	s.annotate(n.machine, infrav1.ReleasePowerOffRequestedAtAnnotation, time.Now().Add(-time.Hour).Format(time.RFC3339))
	n.remove()
	v.awaitCleaned(infrav1.CleaningPendingReason)
	s.restart()

	v.setFault(nil)
	v.awaitErased()
	v.expectDisks(blank, foreign)
	assert.Equal(t, []string{"On", "GracefulShutdown", "On"}, v.bmc.Resets()[:3])
	v.awaitHistory(available, inUse, inspecting, deploying, ready, cleaning, available)
}

func TestOnlyTheNextMachinePaysForAClaimThatEndedWithoutARelease(t *testing.T) {
	for name, end := range map[string]func(*simulated, *node){
		"a force-release": func(_ *simulated, n *node) { n.forceRelease() },
		"a lost claim": func(v *simulated, n *node) {
			v.manager.Stop()
			v.pack(n.machine)
			v.edit(v.host, func() { v.host.Spec.ConsumerRef = nil; allowPowerOff(v.server) })
			v.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			v, n := newTestEnv(t, withInspector).addSimulatedNode()
			check := v.untouched()
			end(v, n)
			assert.Contains(t, v.awaitCleaned(infrav1.CleaningOwedReason), osDisk)
			assert.Equal(t, available, v.host.Status.State)
			check()
			v.expectDebtPaid()
		})
	}
}

// The manager before erasing left a record of the disk, but none of the install, and no mark on it.
func TestAnUpgradeBootsAndWipesNothing(t *testing.T) {
	s := newTestEnv(t, withInspector)
	v := s.simulate("host-0")
	v.sim.SetFeatures(wire.FeatureDiskChoice)
	v.runNode("first").remove()
	v.awaitRest()
	s.manager.Stop()
	s.annotate(v.host, infrav1.InstallsAnnotation, "")
	v.sim.SetFeatures(wire.FeatureDiskChoice, wire.FeatureErase)
	s.start()

	v.expectDebtPaid()
	v.awaitHistory(available, inUse, inspecting, deploying, ready, available, inUse, inspecting, deploying, ready)
}

func TestAnOldBackupCannotWipeANewerInstall(t *testing.T) {
	s := newTestEnv(t, withInspector)
	v, n := s.addSimulatedNode()
	n.forceRelease()
	v.awaitCleaned(infrav1.CleaningOwedReason)
	backup := v.host.DeepCopy()
	n = v.expectDebtPaid()
	newer := v.sim.Content(osDisk)

	s.manager.Stop()
	v.bmc.CutPower()
	s.pack(n.machine, v.tokenSecret(), v.host)
	v.host, backup.UID, backup.ResourceVersion = backup, "", ""
	s.unpack(v.host, nil)
	s.start()
	v.awaitRest()

	v.askCleaning("1")
	assert.Contains(t, v.awaitHeld(infrav1.CleaningFailedReason), osDisk+" holds something other")
	v.expectDisks(newer, foreign)

	// That is the remedy which the message gives.
	v.setCleaning(infrav1.CleaningFull, "2")
	v.awaitErased()
	v.expectDisks(blank, blank)
	v.expectRuns(machineRun, machineRun, wire.ModeErase, wire.ModeErase)
}
