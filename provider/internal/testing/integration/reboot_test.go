package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/collections"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
)

// runReboot reboots a live node. Only a crash between spending the request and sending it may lose the restart.
func runReboot(t *testing.T, lagOrder []string, point crashtest.Point) *crashtest.Injector {
	c := withLiveNode(t, lagOrder)
	v := c.server
	c.injector.Arm(point)
	c.edit(v.host, func() { v.host.Spec.Reboot = &infrav1.Reboot{Request: "1"} })
	c.settle("the request had ended", func() bool { return c.host().RebootOutcome("1") != nil })
	c.manager.Stop()
	require.NoError(t, c.reread(v.host))

	spending, sending := strings.Contains(point.Effect, infrav1.RebootInProgressReason), strings.HasPrefix(point.Effect, "bmc:")
	if spending && point.Applied || sending && !point.Applied {
		assert.Empty(t, v.bmc.Resets())
		assert.Equal(t, infrav1.RebootUnconfirmedReason, v.host.RebootOutcome("1").Reason)
	} else {
		assert.Equal(t, []string{"GracefulRestart"}, v.bmc.Resets())
		assert.NotEqual(t, metav1.ConditionFalse, v.host.RebootOutcome("1").Status)
	}
	return &c.injector
}

// The test plays the MachineHealthCheck, which creates a remediation at each failure and deletes it at a recovery.
func TestANodeThatHangsAgainIsHandedToItsOwner(t *testing.T) {
	t.Parallel()
	c := withLiveNode(t, nil)
	v, n := c.server, c.node
	require.NoError(t, c.reread(n.owner))
	n.owner.Status.NodeRef.Name = v.host.Name
	require.NoError(t, env.Client.Status().Update(t.Context(), n.owner))
	hang := func() *infrav1.Beskar7Remediation {
		remediation := &infrav1.Beskar7Remediation{ObjectMeta: c.named(n.owner.Name)}
		remediation.Spec.Strategy.RetryLimit = new(int32(1))
		c.create(remediation)
		return remediation
	}

	first := hang()
	assert.Equal(t, infrav1.RemediationStrategy{
		Type: infrav1.RemediationReboot, RetryLimit: new(int32(1)), TimeoutSeconds: 900, MinHealthyPeriodSeconds: new(int32(3600)),
	}, first.Spec.Strategy)
	c.awaitReason(v.host, infrav1.HostRebootedCondition, infrav1.HostRebootedReason)
	c.await(first, func(a *assert.CollectT) { assert.EqualValues(a, 1, first.Status.RetryCount) })
	c.delete(first)
	c.await(n.machine, func(a *assert.CollectT) {
		assert.Contains(a, n.machine.Annotations[infrav1.RemediationAnnotation], "healthySince")
	})

	second := hang()
	c.await(second, func(a *assert.CollectT) { assert.Equal(a, infrav1.RemediationReplacing, second.Status.Phase) })
	require.NoError(t, c.reread(n.owner))
	assert.True(t, collections.IsUnhealthyAndOwnerRemediated(n.owner), "a MachineSet and a KubeadmControlPlane go by this")
	assert.Equal(t, clusterv1.MachineOwnerRemediatedWaitingForRemediationReason,
		meta.FindStatusCondition(n.owner.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition).Reason)
	require.NoError(t, c.reread(v.host))
	assert.True(t, v.host.Spec.Maintenance)
	assert.Contains(t, c.awaitEvent(v.host, infrav1.RemediationFailedEvent), v.host.Annotations[infrav1.MaintenanceReasonAnnotation])
	assert.Equal(t, []string{"ForceRestart"}, v.bmc.Resets())
}
