//go:build e2e && long

package provisioning_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

func TestHostThatCannotBoot(t *testing.T) {
	connect(t)
	const host, shortTimeout = "host-1", "--inspection-timeout=15s"
	fix := func(t *testing.T) {
		require.NoError(t, theLab.Heal(context.Background(), host))
		setManagerFlag(t, shortTimeout, false)
	}
	t.Cleanup(func() { fix(t) })
	before, inspected := suite.Host(t, host), inspections(t, host)
	var stuck machine
	tell(t, "a host with no network times out, and is not lost",
		step{"its machine ends in InspectionTimedOut", func(t *testing.T) {
			setManagerFlag(t, shortTimeout, true)
			require.NoError(t, theLab.Fault(t.Context(), lab.LinkDown, host))
			stuck = newMachine(t, "stuck", host)
			stuck.awaitCondition(t, infrav1.InfrastructureReadyCondition, infrav1.InspectionTimedOutReason)
			assert.Equal(t, infrav1.PhaseFailed, get[infrav1.Beskar7Machine](t, stuck.name).Status.Phase)
			suite.Eventually(t, suite.ClusterTimeout, func(c *assert.CollectT) {
				status := get[infrav1.PhysicalHost](c, host).Status
				assert.Equal(c, infrav1.StateError, status.State)
				assert.Equal(c, "Inspection timed out", status.ErrorMessage)
			})
			assert.Equal(t, before.Boots+1, suite.Host(t, host).Boots, "it was switched on once")
			assert.Equal(t, inspected, inspections(t, host), "the inspector never ran")
		}},
		step{"release powers it off and clears the error", func(t *testing.T) {
			stuck.remove(t)
			awaitReleased(t, host)
			assert.Empty(t, get[infrav1.PhysicalHost](t, host).Status.ErrorMessage)
		}},
		step{"with its network back, it provisions", func(t *testing.T) {
			fix(t)
			newMachine(t, "fixed", host).awaitOS(t, host)
		}},
	)
}

// setManagerFlag adds or removes a flag, and waits until only a manager with the
// new flags runs.
func setManagerFlag(t *testing.T, flag string, present bool) {
	t.Helper()
	ctx, key := context.Background(), client.ObjectKey{Namespace: "capb7-system", Name: "capb7-controller-manager"}
	var manager appsv1.Deployment
	require.NoError(t, kube.Get(ctx, key, &manager))
	patch := client.StrategicMergeFrom(manager.DeepCopy())
	args := &manager.Spec.Template.Spec.Containers[0].Args
	if *args = slices.DeleteFunc(*args, func(arg string) bool { return arg == flag }); present {
		*args = append(*args, flag)
	}
	require.NoError(t, kube.Patch(ctx, &manager, patch))
	suite.Eventually(t, suite.ReleaseTimeout, func(c *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(c, kube.List(ctx, &pods, client.InNamespace(key.Namespace)))
		require.Len(c, pods.Items, 1)
		pod := pods.Items[0]
		assert.Equal(c, *args, pod.Spec.Containers[0].Args)
		require.Len(c, pod.Status.ContainerStatuses, 1)
		assert.True(c, pod.Status.ContainerStatuses[0].Ready)
	})
}
