package plugin

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// answerReboot plays the manager for the host's next request.
func (s *site) answerReboot(status metav1.ConditionStatus, reason string) {
	err := wait.PollUntilContextTimeout(s.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		host := &infrav1.PhysicalHost{}
		if err := env.Client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: "h"}, host); err != nil || host.RebootRequest() == host.Status.Reboot.ObservedRequest {
			return false, err
		}
		host.Status.Reboot.ObservedRequest = host.RebootRequest()
		host.Status.Conditions = []metav1.Condition{{
			Type: infrav1.HostRebootedCondition, Status: status, Reason: reason, Message: "So says the BMC", LastTransitionTime: metav1.Now(),
		}}
		return true, env.Client.Status().Update(context.WithoutCancel(ctx), host)
	})
	if s.Context().Err() == nil {
		assert.NoError(s, err)
	}
}

func TestRebootAsksAndReportsTheOutcome(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	require.NoError(t, env.Client.Create(t.Context(), fixture.Host(s.namespace, "h")))
	assert.Contains(t, s.run(1, "reboot", "h"), "only a host that is Ready")
	assert.Nil(t, s.host("h").Spec.Reboot)

	s.edit("h", func(h *infrav1.PhysicalHost) { h.Status.State = infrav1.StateReady })
	go s.answerReboot(metav1.ConditionTrue, infrav1.HostRebootedReason)
	assert.Contains(t, s.run(0, "reboot", "h", "--hard"), "h: So says the BMC")
	assert.Equal(t, infrav1.RebootHard, s.host("h").RebootMode())

	go s.answerReboot(metav1.ConditionFalse, infrav1.RebootUnsupportedReason)
	assert.Contains(t, s.run(1, "reboot", "h"), "RebootUnsupported: So says the BMC")
	assert.Equal(t, infrav1.RebootGraceful, s.host("h").RebootMode(), "the last request's mode does not stay")
}
