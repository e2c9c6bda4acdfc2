package remediation

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

const (
	ns, name, controller = "ns", "m", "the controller"
	timeout              = 5 * time.Minute
)

// site is a provisioned machine in an API in memory. The test plays Cluster API, and no BMC ever answers.
type site struct {
	*testing.T
	api     *memory.API
	user    client.Client
	manager *memory.Manager
	shard   shard.Filter
	// requests are the values that spec.reboot.request has had.
	requests []string
}

func withSite(t *testing.T, title string, test func(*site)) {
	t.Helper()
	t.Run(title, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &site{T: t, api: memory.New()}
			s.user, s.api.Changed = s.api.Client("a user"), s.checkChange
			owner, machine, host := fixture.Owner(ns, name, "c"), fixture.Machine(ns, name), fixture.Host(ns, "h")
			owner.Finalizers = []string{clusterv1.MachineFinalizer}
			owner.OwnerReferences = []metav1.OwnerReference{{Kind: "MachineSet", Name: "set", Controller: new(true)}}
			machine.Spec.ProviderID = wire.ProviderID(ns, host.Name)
			fixture.Claim(host, machine)
			for _, obj := range []client.Object{&clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "c"}}, owner, machine, host} {
				require.NoError(t, s.user.Create(t.Context(), obj))
			}
			s.setNode("h")
			s.restart()
			test(s)
		})
	})
}

func (s *site) checkChange(_ memory.Request, _, now client.Object) {
	if host, ok := now.(*infrav1.PhysicalHost); ok && host.RebootRequest() != "" && !slices.Contains(s.requests, host.RebootRequest()) {
		assert.Equal(s, infrav1.RebootHard, host.RebootMode())
		s.requests = append(s.requests, host.RebootRequest())
	}
	if _, ok := now.(*clusterv1.Machine); ok && s.handedOver() && len(s.requests) > 0 && s.owner().Status.NodeRef.IsDefined() {
		assert.True(s, s.host().Spec.Maintenance, "the replacement could claim the same host")
	}
}

func (s *site) setNode(node string) {
	owner := s.owner()
	owner.Status.NodeRef.Name = node
	require.NoError(s, s.user.Status().Update(s.Context(), owner))
}

func (s *site) restart() {
	s.manager = s.api.Manager(controller)
	require.NoError(s, Setup(s.manager, Config{Hosts: patcher.New(s.manager.GetClient()), Shard: s.shard}))
}

func (s *site) host() *infrav1.PhysicalHost {
	return memory.Peek[*infrav1.PhysicalHost](s.api, ns, "h")
}

func (s *site) owner() *clusterv1.Machine { return memory.Peek[*clusterv1.Machine](s.api, ns, name) }

func (s *site) machine() *infrav1.Beskar7Machine {
	return memory.Peek[*infrav1.Beskar7Machine](s.api, ns, name)
}

func (s *site) remediation() *infrav1.Beskar7Remediation {
	return memory.Peek[*infrav1.Beskar7Remediation](s.api, ns, name)
}

func (s *site) handedOver() bool {
	conditions := s.owner().Status.Conditions
	return meta.IsStatusConditionFalse(conditions, clusterv1.MachineOwnerRemediatedCondition) &&
		meta.IsStatusConditionFalse(conditions, clusterv1.MachineHealthCheckSucceededCondition)
}

// edit stores a changed copy of obj, with its status.
func edit[T client.Object](s *site, obj T, change func(T)) {
	for _, status := range []bool{false, true} {
		obj = obj.DeepCopyObject().(T)
		if change(obj); status {
			require.NoError(s, s.user.Status().Update(s.Context(), obj))
		} else {
			require.NoError(s, s.user.Update(s.Context(), obj))
		}
	}
}

func (s *site) create(limit int32) {
	require.NoError(s, s.user.Create(s.Context(), &infrav1.Beskar7Remediation{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name},
		Spec: infrav1.Beskar7RemediationSpec{Strategy: infrav1.RemediationStrategy{
			RetryLimit: &limit, TimeoutSeconds: int32(timeout.Seconds()), MinHealthyPeriodSeconds: new(int32(3600)),
		}},
	}))
}

func (s *site) fail(limit int32) {
	s.create(limit)
	s.run(0)
}

func (s *site) recover() {
	require.NoError(s, s.user.Delete(s.Context(), s.remediation()))
	s.run(0)
}

// run lets time pass, with a reconcile at the start and whenever the controller asks for one.
func (s *site) run(length time.Duration) {
	for end := time.Now().Add(length); ; {
		result, err := s.manager.Reconcile(s.Context(), ctrl.Request{NamespacedName: client.ObjectKey{Namespace: ns, Name: name}})
		if err != nil {
			require.ErrorIs(s, err, memory.ErrOutage)
			s.restart()
			continue
		}
		if result.IsZero() || result.RequeueAfter > time.Until(end) {
			time.Sleep(time.Until(end))
			return
		}
		time.Sleep(result.RequeueAfter)
	}
}

func (s *site) shows(reboots int, handedOver bool) {
	s.Helper()
	require.Len(s, s.requests, reboots)
	require.Equal(s, handedOver, s.handedOver())
}

func TestAMachineIsRebootedToItsLimitAndThenReplaced(t *testing.T) {
	withSite(t, "", func(s *site) {
		s.fail(2)
		s.run(timeout - time.Second)
		s.shows(1, false)
		s.run(timeout)
		s.shows(2, false)
		assert.False(s, s.host().Spec.Maintenance)
		s.run(time.Second)
		s.shows(2, true)
		assert.Nil(s, s.host().Spec.Reboot)
		assert.Contains(s, s.host().Annotations[infrav1.MaintenanceReasonAnnotation], "Machine m was unhealthy")
		assert.Equal(s, "MachineSet set is to replace the Machine: Waiting for remediation", s.remediation().Status.Message)

		// The owner holds back, as for etcd's quorum, and an operator ends the maintenance.
		edit(s, s.owner(), func(m *clusterv1.Machine) { m.Status.Conditions[1].Message = "No quorum" })
		edit(s, s.host(), func(h *infrav1.PhysicalHost) { h.Spec.Maintenance = false })
		s.restart()
		s.run(time.Hour)
		s.shows(2, true)
		assert.False(s, s.host().Spec.Maintenance)
		assert.Contains(s, s.remediation().Status.Message, "No quorum")
	})
}

func TestACrashAtAnyWriteChangesNothing(t *testing.T) {
	for _, fate := range []memory.Fate{memory.Refused, memory.Unanswered} {
		for fatal, crashed := 1, true; crashed; fatal++ {
			crashed = false
			withSite(t, fmt.Sprint(fate, " at write ", fatal), func(s *site) {
				writes := 0
				s.api.Admit = func(r memory.Request) memory.Fate {
					if r.Actor == controller && r.Writes() {
						if writes++; writes == fatal {
							crashed = true
							return fate
						}
					}
					return memory.Served
				}
				s.fail(2)
				s.run(2*timeout - time.Second)
				s.shows(2, false)
				s.run(2 * catchUp)
				s.shows(2, true)
			})
		}
	}
}

func TestRebootsCountUntilTheMachineHasBeenHealthyForLong(t *testing.T) {
	for healthy, forgotten := range map[time.Duration]bool{time.Minute: false, time.Hour - time.Second: false, time.Hour: true} {
		withSite(t, healthy.String(), func(s *site) {
			s.fail(1)
			s.run(time.Minute)
			s.recover()
			assert.Nil(s, s.host().Spec.Reboot, "a pending reboot would hit a healthy node")
			s.run(healthy)
			s.restart()
			s.fail(1)
			s.shows(map[bool]int{false: 1, true: 2}[forgotten], !forgotten)
		})
	}
	withSite(t, "no manager saw the recovery", func(s *site) {
		s.fail(1)
		require.NoError(s, s.user.Delete(s.Context(), s.remediation()))
		time.Sleep(timeout + time.Hour)
		s.restart()
		s.fail(1)
		s.shows(2, false)
	})
}

func TestTheWaitCountsFromTheRestart(t *testing.T) {
	withSite(t, "", func(s *site) {
		s.fail(1)
		s.run(time.Minute)
		edit(s, s.host(), func(h *infrav1.PhysicalHost) {
			h.Status.Reboot = infrav1.RebootStatus{ObservedRequest: s.requests[0], SentAt: new(metav1.Now())}
			h.Status.Conditions = []metav1.Condition{{Type: infrav1.HostRebootedCondition, Status: metav1.ConditionTrue, Reason: infrav1.HostRebootedReason}}
		})
		s.run(timeout - time.Second)
		s.shows(1, false)
		assert.Nil(s, s.host().Spec.Reboot, "the mode would make a user's next request a hard one")
		s.run(time.Second)
		s.shows(1, true)
	})
}

func TestAMachineWithNoProvisionedHostIsReplacedAtOnce(t *testing.T) {
	for title, change := range map[string]func(*site){
		"its run has not ended": func(s *site) { edit(s, s.machine(), func(m *infrav1.Beskar7Machine) { m.Spec.ProviderID = "" }) },
		"its host is another's": func(s *site) { edit(s, s.host(), func(h *infrav1.PhysicalHost) { h.Spec.ConsumerRef.Name = "other" }) },
		"it is gone":            func(s *site) { require.NoError(s, s.user.Delete(s.Context(), s.machine())) },
	} {
		withSite(t, title, func(s *site) {
			change(s)
			s.fail(1)
			s.shows(0, true)
			assert.False(s, s.host().Spec.Maintenance)
		})
	}
}

func TestAMachineThatNeverJoinedPutsNoHostIntoMaintenance(t *testing.T) {
	withSite(t, "it has no Node", func(s *site) {
		s.setNode("")
		s.fail(0)
		s.shows(0, true)
		assert.False(s, s.host().Spec.Maintenance)
	})
}

func TestWhatIsLeftAlone(t *testing.T) {
	pause := func(obj client.Object) { obj.SetAnnotations(map[string]string{clusterv1.PausedAnnotation: ""}) }
	for title, change := range map[string]func(*site){
		"a paused host":        func(s *site) { edit[client.Object](s, s.host(), pause) },
		"a paused machine":     func(s *site) { edit[client.Object](s, s.machine(), pause) },
		"a paused Machine":     func(s *site) { edit[client.Object](s, s.owner(), pause) },
		"a paused remediation": func(s *site) { edit[client.Object](s, s.remediation(), pause) },
		"a deleted Machine":    func(s *site) { require.NoError(s, s.user.Delete(s.Context(), s.owner())) },
		"another shard":        func(s *site) { s.shard = "other"; s.restart() },
		"a namesake's remediation": func(s *site) {
			edit(s, s.remediation(), func(r *infrav1.Beskar7Remediation) {
				r.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine", Name: name, UID: "old"}}
			})
		},
	} {
		withSite(t, title, func(s *site) {
			s.create(1)
			change(s)
			s.run(2 * timeout)
			s.shows(0, false)
		})
	}
}

func TestAMoveKeepsTheCountAndLetsTheHealthCheckCatchUp(t *testing.T) {
	withSite(t, "", func(s *site) {
		pause := func(paused bool) {
			edit(s, memory.Peek[*clusterv1.Cluster](s.api, ns, "c"), func(c *clusterv1.Cluster) { c.Spec.Paused = &paused })
		}
		s.fail(1)
		pause(true)
		require.NoError(s, s.user.Delete(s.Context(), s.remediation()))
		s.run(time.Minute)
		s.create(1)
		s.run(2 * timeout)
		pause(false)
		s.run(catchUp - time.Second)
		s.shows(1, false)
		s.run(time.Second)
		s.shows(1, true)
	})
}

func TestAMachineThatIsMarkedHealthyIsNotRebootedAgain(t *testing.T) {
	withSite(t, "", func(s *site) {
		s.fail(2)
		s.run(time.Minute)
		edit(s, s.owner(), func(m *clusterv1.Machine) {
			meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{Type: clusterv1.MachineHealthCheckSucceededCondition, Status: metav1.ConditionTrue})
		})
		s.run(2 * timeout)
		s.shows(1, false)
		assert.Nil(s, s.remediation())
		assert.False(s, recordOf(s.machine()).HealthySince.IsZero())
	})
}

func (s *site) setNodeReady() {
	edit(s, s.owner(), func(m *clusterv1.Machine) {
		meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{Type: clusterv1.MachineNodeReadyCondition, Status: metav1.ConditionTrue})
	})
}

func (s *site) addCheck(annotations map[string]string) {
	check := &clusterv1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "check", Annotations: annotations}}
	require.NoError(s, s.user.Create(s.Context(), check))
	edit(s, check, func(c *clusterv1.MachineHealthCheck) { c.Status.Targets = []string{name} })
}

func (s *site) disconnect(initialized metav1.ConditionStatus, controlPlanes int32) {
	edit(s, memory.Peek[*clusterv1.Cluster](s.api, ns, "c"), func(c *clusterv1.Cluster) {
		c.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{Replicas: &controlPlanes}
		c.Status.Conditions = []metav1.Condition{
			{Type: clusterv1.ClusterControlPlaneInitializedCondition, Status: initialized},
			{Type: clusterv1.ClusterRemoteConnectionProbeCondition, Status: metav1.ConditionFalse},
		}
	})
}

func TestWhatHoldsTheStepsAfterAReboot(t *testing.T) {
	const yes, no = metav1.ConditionTrue, metav1.ConditionFalse
	controlPlane := func(s *site) {
		edit(s, s.owner(), func(m *clusterv1.Machine) { m.Labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""} })
	}
	for title, tc := range map[string]struct {
		change  func(*site)
		reboots int
		held    string
	}{
		"it is to be skipped": {func(s *site) {
			edit(s, s.owner(), func(m *clusterv1.Machine) {
				m.Annotations = map[string]string{clusterv1.MachineSkipRemediationAnnotation: ""}
			})
		}, 1, "skip-remediation"},
		"Ready, with no check":           {(*site).setNodeReady, 1, "no MachineHealthCheck"},
		"Ready, with a paused check":     {func(s *site) { s.setNodeReady(); s.addCheck(map[string]string{clusterv1.PausedAnnotation: ""}) }, 1, "no MachineHealthCheck"},
		"Ready, and failing its check":   {func(s *site) { s.setNodeReady(); s.addCheck(nil) }, 2, ""},
		"a worker, with no API":          {func(s *site) { s.disconnect(yes, 1) }, 1, "cannot reach"},
		"one of three, with no API":      {func(s *site) { controlPlane(s); s.disconnect(yes, 3) }, 1, "cannot reach"},
		"the only one, with no API":      {func(s *site) { controlPlane(s); s.disconnect(yes, 1) }, 2, "cannot reach"},
		"the first, before there is one": {func(s *site) { controlPlane(s); s.disconnect(no, 1) }, 2, ""},
	} {
		withSite(t, title, func(s *site) {
			s.fail(2)
			s.run(time.Minute)
			tc.change(s)
			s.run(3 * timeout)
			s.shows(tc.reboots, tc.held == "")
			assert.Equal(s, tc.held == "", s.host().Spec.Maintenance)
			assert.Contains(s, s.remediation().Status.Message, tc.held)
		})
	}
	withSite(t, "Ready at the last moment", func(s *site) {
		s.addCheck(nil)
		s.fail(2)
		s.run(timeout - time.Second)
		s.setNodeReady()
		s.run(catchUp)
		s.shows(1, false)
		s.run(2 * catchUp)
		s.shows(2, false)
	})
}
