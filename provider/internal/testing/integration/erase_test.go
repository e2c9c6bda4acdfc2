package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

func TestAReleaseErasesTheOSDiskWithNoSetting(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addSimulatedNode(keepsItsOverride)
	claim := v.lastRun()
	v.holdErases()

	n.remove()
	erase := v.nextErase()
	require.NoError(t, erase.progress(25e9))
	v.await(v.host, func(c *assert.CollectT) {
		require.Equal(c, cleaning, v.host.Status.State)
		assert.Regexp(c, osDisk+".*25%", meta.FindStatusCondition(v.host.Status.Conditions, infrav1.HostCleanedCondition).Message)
	})
	assert.False(t, v.host.Status.Ready)
	assert.True(t, meta.IsStatusConditionTrue(v.host.Status.Conditions, infrav1.HostAvailableCondition))

	status, _ := s.get(wire.RouteBootstrap.URL(claim.API, s.namespace, v.host.Name), v.lastRun().Token)
	assert.Equal(t, http.StatusUnauthorized, status, "the erase's token gets no bootstrap data")
	status, _ = testenv.Call(t, managertest.IPXEClient(t, env), http.MethodPost, wire.RouteCleaned.URL(claim.API, s.namespace, v.host.Name), claim.Token, "{}")
	assert.Equal(t, http.StatusUnauthorized, status, "the old claim's token cannot report the host clean")

	next := s.addNode("next")
	next.awaitReady(infrav1.WaitingForPhysicalHostReason)
	s.delete(next.machine)
	s.awaitGone(next.machine)

	erase.end <- nil
	v.awaitErased()
	v.expectDisks(blank, foreign)
	v.expectRuns(machineRun, wire.ModeErase)

	v.runNode("last")
	assert.False(t, v.lastRun().EraseOwed)
	v.awaitHistory(available, inUse, inspecting, deploying, ready, cleaning, available, inUse, inspecting, deploying, ready)
	require.NoError(t, s.reread(v.host))
	assert.Nil(t, meta.FindStatusCondition(v.host.Status.Conditions, infrav1.HostCleanedCondition))
}

func TestTheOtherCleaningModes(t *testing.T) {
	s := newTestEnv(t, withInspector)
	v, n := s.addSimulatedNode(inMode(infrav1.CleaningDisabled))
	install := v.sim.Content(osDisk)
	n.remove()
	v.awaitRest()
	v.expectDisks(install, foreign)

	v.setCleaning(infrav1.CleaningMetadata, "")
	v.runNode("metadata").remove()
	v.awaitErased()
	v.expectDisks(simhost.Content{Remains: true}, simhost.Content{Remains: true})

	v.setCleaning(infrav1.CleaningFull, "")
	v.runNode("full").remove()
	v.awaitErased()
	v.expectDisks(blank, blank)
	v.expectRuns(machineRun, machineRun, wire.ModeClean, machineRun, wire.ModeErase)
}

func TestTheOriginalInspectorCleansOnlyInModeMetadata(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.Inspectors.Cleaning = "http://127.0.0.1:1/original" })
	v := s.simulate("host-0")
	v.sim.SetFeatures()
	naming := func(n *node) { n.machine.Spec.TargetDisk = "/dev/" + osDisk }
	for name, mode := range map[string]infrav1.CleaningMode{"default": infrav1.CleaningOSDisk, "full": infrav1.CleaningFull} {
		v.setCleaning(mode, "")
		n := v.runNode(name, naming)
		install := v.sim.Content(osDisk)
		n.remove()
		assert.Contains(t, s.awaitEvent(v.host, infrav1.CleaningSkippedReason), "has not announced")
		v.awaitRest()
		v.expectDisks(install, foreign)
	}
	v.expectRuns(machineRun, machineRun)

	v.setCleaning(infrav1.CleaningMetadata, "")
	v.runNode("metadata", naming).remove()
	v.awaitErased()
	v.expectDisks(simhost.Content{Remains: true}, simhost.Content{Remains: true})
	v.expectRuns(machineRun, machineRun, machineRun, wire.ModeClean)
}

func TestADiskThatIsGoneEndsTheDebt(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addSimulatedNode()
	v.with(func() { v.amend = func(report *wire.Report) { report.Disks = report.Disks[1:] } })
	install := v.sim.Content(osDisk)
	n.remove()
	v.awaitErased()
	assert.Contains(t, s.awaitEvent(v.host, infrav1.CleaningIncompleteEvent), "OS-host-0 is gone")
	v.expectDisks(install, foreign)
	v.runNode("next")
	assert.False(t, v.lastRun().EraseOwed)
}

func TestAnEraseIsRefusedToAnotherServer(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addSimulatedNode()
	install := v.sim.Content(osDisk)
	v.with(func() {
		v.amend = func(report *wire.Report) {
			report.SerialNumber, report.NICs = "SN-other", []wire.NIC{{MACAddress: "52:54:00:00:00:ff"}}
		}
	})
	n.remove()
	assert.Contains(t, v.awaitHeld(infrav1.CleaningFailedReason), "SN-other")
	v.expectDisks(install, foreign)
}
