package machine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func newDeleted(t *testing.T) *harness {
	t.Helper()
	g := newHarness(t)
	g.provision()
	g.Delete(g.Machine)
	return g
}

func (g *harness) waitedFor(d time.Duration) {
	g.t.Helper()
	g.annotateMachine(infrav1.ReleasePowerOffRequestedAtAnnotation, time.Now().Add(-d).Format(time.RFC3339))
	g.r.releasing.Store(client.ObjectKeyFromObject(g.Machine), time.Now().Add(-d))
}

func TestAReleaseAsksThenForcesThenGivesUp(t *testing.T) {
	g := newDeleted(t)
	for _, step := range []struct {
		waited  time.Duration
		command string
	}{{0, "shut-down"}, {80 * time.Second, "shut-down"}, {91 * time.Second, "force-off"}, {110 * time.Second, "force-off"}} {
		g.waitedFor(step.waited)
		g.pass()
		assert.Equal(t, step.command, g.asked(), step.waited)
		assert.Equal(t, "m", g.Host.ConsumerName(), step.waited)
	}
	g.waitedFor(121 * time.Second)
	g.pass()
	assert.True(t, g.machineGone())
	assert.Nil(t, g.Host.Spec.ConsumerRef)
	assert.Contains(t, g.eventLog(), "Warning ReleaseIncomplete")
}

func TestAConfirmedPowerOffEndsTheReleaseWithoutAWarning(t *testing.T) {
	g := newDeleted(t)
	g.EditStatus(g.Host, func() {
		g.Host.Status.InspectionReport = &infrav1.InspectionReport{Timestamp: metav1.Now(), Report: oneDisk(wire.FeatureErase)}
	})
	g.done = true
	g.pass()
	assert.True(t, g.machineGone())
	assert.Nil(t, g.Host.Spec.ConsumerRef)
	assert.NotContains(t, g.eventLog(), "Warning")
}

func TestAHostWhoseNodeFailedItsHealthCheckIsMarked(t *testing.T) {
	for status, mark := range map[metav1.ConditionStatus]string{metav1.ConditionTrue: "", metav1.ConditionFalse: "HealthCheckFailed"} {
		g := newDeleted(t)
		g.Annotate(infrav1.LastRunFailedAnnotation, "an earlier run")
		g.Edit(g.Owner, func() {
			g.Owner.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineHealthCheckSucceededCondition, Status: status}}
		})
		g.done = true
		g.pass()
		assert.Equal(t, mark, g.Host.Annotations[infrav1.LastRunFailedAnnotation])
	}
}

func TestUnusableCredentialsDoNotHoldUpARelease(t *testing.T) {
	for _, reason := range []string{
		infrav1.MissingCredentialsReason, infrav1.CredentialsNotAuthorizedReason, infrav1.RedfishConnectionFailedReason,
		infrav1.InsecureCABundleConflictReason, infrav1.CABundleFetchFailedReason,
	} {
		g := newDeleted(t)
		g.done, g.outcome = true, &redfish.Error{Reason: reason, Message: "the cause"}
		g.pass()
		assert.True(t, g.machineGone(), reason)
		assert.Contains(t, g.eventLog(), "the cause", reason)
	}
}

func TestDeletionsThatContactNoBMC(t *testing.T) {
	for name, tc := range map[string]struct {
		prepare  func(*harness)
		consumer string
	}{
		"forced": {func(g *harness) { g.annotateMachine(infrav1.ForceReleaseAnnotation, "true") }, ""},
		"forced, of a paused host": {func(g *harness) {
			g.Annotate(clusterv1.PausedAnnotation, "")
			g.annotateMachine(infrav1.ForceReleaseAnnotation, "true\n")
		}, ""},
		"for a move":        {func(g *harness) { g.annotateMachine(infrav1.DeleteForMoveAnnotation, "") }, "m"},
		"of another's host": {func(g *harness) { g.Edit(g.Host, func() { fixture.Claim(g.Host, fixture.Machine("ns", "other")) }) }, "other"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newDeleted(t)
			tc.prepare(g)
			g.pass()
			assert.True(t, g.machineGone())
			assert.Empty(t, g.asked())
			assert.Equal(t, tc.consumer, g.Host.ConsumerName())
		})
	}
}

func TestOnlyTrueForcesARelease(t *testing.T) {
	g := newDeleted(t)
	g.annotateMachine(infrav1.ForceReleaseAnnotation, "false")
	g.pass()
	assert.Equal(t, "shut-down", g.asked())
}

func TestAPausedHostHoldsUpItsRelease(t *testing.T) {
	g := newDeleted(t)
	g.Annotate(clusterv1.PausedAnnotation, "")
	g.waitedFor(time.Hour)
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhaseProvisioned, infrav1.DeletingReason), "is paused")
	assert.Empty(t, g.asked())

	g.Edit(g.Host, func() { delete(g.Host.Annotations, clusterv1.PausedAnnotation) })
	g.pass()
	assert.Equal(t, "force-off", g.asked())
	assert.Equal(t, "m", g.Host.ConsumerName(), "the BMC still gets its turn")
}

func TestThePowerIsCutAtOnceOnlyMidRun(t *testing.T) {
	g := newHarness(t)
	forced := func(state infrav1.HostState) bool {
		g.SetState(state)
		started, err := g.r.hasStarted(t.Context(), run.ForMachine(g.Host, g.Machine))
		require.NoError(t, err)
		return started && midRun(g.Host, g.Machine)
	}
	assert.True(t, forced(infrav1.StateInspecting))
	assert.True(t, forced(infrav1.StateDeploying))
	assert.True(t, forced(infrav1.StateError))
	assert.False(t, forced(infrav1.StateReady))
	assert.True(t, forced(infrav1.StateInUse), "it has been powered on for this machine")
	g.Delete(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "h" + token.SecretSuffix}})
	assert.False(t, forced(infrav1.StateInUse), "it may still run an earlier OS")
}

func TestAnOutageIsWaitedOutOnlyForAServerThatWasBooted(t *testing.T) {
	for state, waits := range map[infrav1.HostState]bool{infrav1.StateInUse: false, infrav1.StateDeploying: true} {
		g := newHarness(t)
		g.SetState(state)
		g.pass()
		g.Delete(g.Machine)
		g.done, g.outcome = true, &redfish.Error{Reason: infrav1.BMCUnreachableReason}
		g.pass()
		assert.Equal(t, !waits, g.machineGone(), state)
	}
}

func TestAPowerOffStopsWhenTheDeletionTurnsOutToBeAMove(t *testing.T) {
	g := newDeleted(t)
	g.pass()
	require.NoError(t, g.commands[0].Allowed(t.Context()))
	g.annotateMachine(infrav1.DeleteForMoveAnnotation, "")
	assert.ErrorIs(t, g.commands[0].Allowed(t.Context()), errObsolete)
}
