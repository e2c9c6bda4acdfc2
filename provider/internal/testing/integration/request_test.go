package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/simhost"
)

func TestACleaningRequestErasesOnlyAFreeHostThatWasKnownBefore(t *testing.T) {
	s := newTestEnv(t, withInspector)
	v, n := s.addSimulatedNode(func(v *server) { v.host.Spec.Cleaning = &infrav1.Cleaning{Request: "from Git"} })
	require.NoError(t, s.reread(v.host))
	assert.Equal(t, "from Git", v.host.Status.Cleaning.ObservedRequest)

	check := v.untouched()
	v.askCleaning("while claimed")
	n.forceRelease()
	v.awaitCleaned(infrav1.CleaningOwedReason)
	v.move(func() {})
	assert.Equal(t, "while claimed", v.host.Status.Cleaning.ObservedRequest)
	v.awaitHistory(available, inUse, inspecting, deploying, ready, available)
	check()

	// A moved host cannot know what its server runs.
	v.askCleaning("while free")
	assert.Contains(t, v.awaitCleaned(infrav1.CleaningPendingReason), infrav1.AllowPowerOffAnnotation)
	check()
	s.annotate(v.host, infrav1.AllowPowerOffAnnotation, "true")
	v.awaitErased()
	assert.NotContains(t, v.host.Annotations, infrav1.AllowPowerOffAnnotation, "consent is spent")
	v.expectDisks(blank, foreign)
	v.expectRuns(machineRun, wire.ModeErase)
}

func TestAHostThatWasNeverInspectedIsInspectedBeforeItsErase(t *testing.T) {
	s := newTestEnv(t, withInspector)
	v := s.simulate("host-0")
	v.sim.SetContent(osDisk, simhost.Content{ProviderID: wire.ProviderID(s.namespace, "host-0"), InstallID: "UNRECORDED"})
	v.awaitRest()
	v.askCleaning("1")
	v.awaitErased()
	v.expectDisks(blank, foreign)
	v.expectRuns(wire.ModeInspect, wire.ModeErase)
	v.awaitHistory(available, cleaning, available)
}

func TestARequestSendsNoEraseToTheOriginalInspector(t *testing.T) {
	v := newTestEnv(t, withInspector).simulate("host-0", inMode(infrav1.CleaningFull))
	v.sim.SetFeatures()
	v.awaitRest()
	v.askCleaning("1")
	v.awaitCleaned(infrav1.CleaningSkippedReason)
	v.awaitRest()
	v.expectDisks(blank, foreign)
	v.expectRuns(wire.ModeInspect)
}

func TestAnInspectionRequestStoresAReportThatAClaimCanMatch(t *testing.T) {
	s := newTestEnv(t, withInspector)
	asked := func(v *server) { v.host.Spec.Inspection = &infrav1.Inspection{Request: "new"} }
	unknown, v := s.simulate("host-0"), s.simulate("host-1", asked, keepsItsOverride)
	v.awaitInspection("new")
	v.awaitRest()
	assert.True(t, meta.IsStatusConditionTrue(v.host.Status.Conditions, infrav1.HostInspectedCondition))
	assert.Equal(t, v.report.Disks, v.awaitKeptReport().Disks)
	v.expectDisks(blank, foreign)

	n := s.addNode("m", func(n *node) {
		n.machine.Spec.HardwareRequirements = &infrav1.HardwareRequirements{MinCPUCores: 64, MatchAt: infrav1.MatchAtClaim}
	})
	s.await(n.machine, func(c *assert.CollectT) { assert.NotEmpty(c, n.machine.Status.Conditions) })
	v.with(func() { v.amend = func(report *wire.Report) { report.CPUs = []wire.CPU{{Cores: 64}} } })
	v.askInspection("upgraded")
	assert.Same(t, v.server, n.claimed())
	n.awaitProvisioned()

	check := v.untouched()
	v.askInspection("while claimed")
	v.awaitInspection("while claimed")
	check()
	v.expectRuns(wire.ModeInspect, wire.ModeInspect, machineRun)
	unknown.expectRuns()
}

func TestAnInspectionNeedsAnInspectorConsentAndTheRightServer(t *testing.T) {
	s := newTestEnv(t)
	v := s.simulate("host-0", running)
	v.awaitState(available)
	check := v.untouched()
	v.with(func() {
		v.amend = func(report *wire.Report) {
			report.SerialNumber, report.NICs = "SN-other", []wire.NIC{{MACAddress: "52:54:00:00:00:ff"}}
		}
	})
	v.askInspection("1")
	assert.Contains(t, s.awaitReason(v.host, infrav1.HostInspectedCondition, infrav1.InspectionNotConfiguredReason), "--inspector-image-url")

	withInspector(&s.opts)
	s.restart()
	v.await(v.host, func(c *assert.CollectT) {
		assert.Contains(c, meta.FindStatusCondition(v.host.Status.Conditions, infrav1.HostInspectedCondition).Message, infrav1.AllowPowerOffAnnotation)
	})
	check()

	s.annotate(v.host, infrav1.AllowPowerOffAnnotation, "true")
	assert.Contains(t, s.awaitReason(v.host, infrav1.HostInspectedCondition, infrav1.InspectionFailedReason), "SN-other")
	v.awaitInspection("1")
	v.awaitRest()
	assert.Nil(t, v.host.Status.InspectionReport)
}

func TestAMoveInTheMiddleOfAnInspectionLosesNothing(t *testing.T) {
	begin := func(t *testing.T) (v *simulated, finish func()) {
		v = newTestEnv(t, withInspector).simulate("host-0")
		resume := v.holdInspector(func() { v.askInspection("1") })
		v.awaitState(inspecting)
		return v, func() {
			resume()
			v.sim.Wait()
			v.lookAgain()
		}
	}
	t.Run("it reports to the new manager", func(t *testing.T) {
		v, finish := begin(t)
		v.move(func() {})
		finish()
		v.awaitInspection("1")
		v.awaitRest()
		assert.Equal(t, v.report.Disks, v.awaitKeptReport().Disks)
		v.expectRuns(wire.ModeInspect)

		// Nor does the next move repeat it.
		writes := v.bmc.Writes()
		v.move(func() { assert.Equal(t, "1", v.host.Status.Inspection.ObservedRequest) })
		v.awaitKeptReport()
		assert.Equal(t, writes, v.bmc.Writes())
	})
	t.Run("it is refused, and begins again", func(t *testing.T) {
		v, finish := begin(t)
		v.move(finish)
		v.awaitInspection("1")
		v.awaitRest()
		v.expectRuns(wire.ModeInspect, wire.ModeInspect)
	})
}
