package integration

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

// addHalfErased returns a released server in the middle of its erase.
func (s *testEnv) addHalfErased() (*simulated, halfErased) {
	s.t.Helper()
	v, n := s.addSimulatedNode()
	v.holdErases()
	n.remove()
	erase := v.nextErase()
	v.awaitCleaned(infrav1.CleaningInProgressReason)
	return v, erase
}

func TestAFailedEraseHoldsItsHostUntilANewRequest(t *testing.T) {
	s := newTestEnv(t)
	v, erase := s.addHalfErased()
	erase.end <- errors.New("input/output error")
	message := v.awaitHeld(infrav1.CleaningFailedReason)
	assert.Contains(t, message, osDisk+": input/output error")
	next := s.addNode("next")

	v.breakBMC()
	s.restart()
	v.setFault(nil)
	v.awaitConnection(infrav1.RedfishConnectedReason)
	assert.Equal(t, message, v.host.Status.ErrorMessage)
	next.awaitReady(infrav1.WaitingForPhysicalHostReason)

	v.askCleaning("1")
	v.nextErase().end <- nil
	next.awaitProvisioned()
	assert.False(t, v.sim.Content(osDisk).Remains)
	v.expectRuns(machineRun, wire.ModeErase, wire.ModeErase, machineRun)
	v.awaitHistory(available, inUse, inspecting, deploying, ready, cleaning, failed, cleaning, available, inUse, inspecting, deploying, ready)
}

func TestAnEraseThatGetsNoFurtherIsHeldUntilCleaningIsDisabled(t *testing.T) {
	s := newTestEnv(t)
	v, _ := s.addHalfErased()
	s.opts.Timeouts.Cleaning = time.Second
	s.restart()
	assert.Contains(t, v.awaitHeld(infrav1.CleaningTimedOutReason), osDisk)

	v.setCleaning(infrav1.CleaningDisabled, "")
	v.awaitCleaned(infrav1.CleaningSkippedReason)
	v.awaitRest()
	v.expectRuns(machineRun, wire.ModeErase)
}

func TestASlowEraseThatMakesProgressDoesNotTimeOut(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.Timeouts.Cleaning = time.Hour })
	v, erase := s.addHalfErased()
	require.NoError(t, erase.progress(10e9))
	s.manager.Stop()
	s.edit(v.host, func() {
		job := ownership.JobOf(v.host)
		job.StartedAt.Time = time.Now().Add(-2 * time.Hour)
		ownership.StoreJob(v.host, job)
	})
	s.start()

	require.NoError(t, erase.progress(50e9))
	v.await(v.host, func(c *assert.CollectT) {
		assert.Contains(c, meta.FindStatusCondition(v.host.Status.Conditions, infrav1.HostCleanedCondition).Message, "50%")
	})
	erase.end <- nil
	v.awaitErased()
}

func TestAnEraseBeginsAgainAfterAPowerCutButNotForEver(t *testing.T) {
	v, _ := newTestEnv(t).addHalfErased()
	cut := func() {
		v.bmc.CutPower()
		v.lookAgain()
	}
	for range 2 {
		cut()
		v.nextErase()
	}
	cut()
	assert.Contains(t, v.awaitHeld(infrav1.CleaningFailedReason), "went off in each of 3 tries")

	v.askCleaning("1")
	v.nextErase()
	cut()
	v.nextErase().end <- nil
	v.awaitErased()
	v.expectDisks(blank, foreign)
}

func TestAnEraseOutlivesItsBMC(t *testing.T) {
	v, erase := newTestEnv(t).addHalfErased()
	v.breakBMC()
	erase.end <- nil
	v.awaitOff()
	v.setFault(nil)
	v.awaitErased()
	v.expectRuns(machineRun, wire.ModeErase)
	v.awaitHistory(available, inUse, inspecting, deploying, ready, cleaning, available)
}

func TestAMoveInTheMiddleOfAnEraseLosesNothing(t *testing.T) {
	t.Run("it reports to the new manager", func(t *testing.T) {
		v, erase := newTestEnv(t).addHalfErased()
		v.move(func() { assert.Equal(t, cleaning, v.host.Status.State) })
		erase.end <- nil
		v.awaitOff()
		v.lookAgain()
		v.awaitErased()
		v.expectDisks(blank, foreign)
		v.expectRuns(machineRun, wire.ModeErase)
	})
	t.Run("it is refused, and begins again", func(t *testing.T) {
		v, erase := newTestEnv(t).addHalfErased()
		v.move(func() {
			erase.end <- erase.progress(1)
			v.awaitOff()
			v.lookAgain()
		})
		v.nextErase().end <- nil
		v.awaitErased()
		v.expectDisks(blank, foreign)
		v.awaitHistory(available, inUse, inspecting, deploying, ready, cleaning, available)
	})
}
