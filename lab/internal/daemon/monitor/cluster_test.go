package monitor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

func hostIn(state infrav1.HostState, consumer string) *infrav1.PhysicalHost {
	host := &infrav1.PhysicalHost{ObjectMeta: named("a")}
	host.Status.State = state
	host.Status.Conditions = []metav1.Condition{{Type: infrav1.RedfishConnectionReadyCondition, Status: "True", Reason: "Up"}}
	if consumer != "" {
		host.Spec.ConsumerRef = &corev1.ObjectReference{Name: consumer}
	}
	return host
}

func TestOnlyAHostsChangesAreRecorded(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		m, host := a.monitor(), hostIn(infrav1.StateAvailable, "")
		a.create(host)
		a.update(host)
		host.Spec.ConsumerRef = &corev1.ObjectReference{Name: "m"}
		a.update(host)
		host.Status.State, host.Status.ErrorMessage = infrav1.StateError, "no route"
		a.update(host)
		a.delete(host)
		a.create(hostIn("", ""))
		assert.Equal(t, []string{
			"a|Available|state Available", "a|Up|BMC connection Up",
			"a|Available|state Available, held by m",
			"a|Error|state Error, held by m: no route",
			"a|Unregistered|its PhysicalHost is deleted",
			"a|New|state New", "a|Up|BMC connection Up",
		}, recorded(m, journal.State, journal.Connection, journal.Violation))
	})
}

func TestAMachineIsRecordedWithItsHost(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		m, machine := a.monitor(), &infrav1.Beskar7Machine{ObjectMeta: named("m")}
		machine.Finalizers = []string{"test/keep"}
		a.create(machine)
		machine.Status.Conditions = []metav1.Condition{{Type: infrav1.InfrastructureReadyCondition, Status: "False", Reason: "Waiting", Message: "why"}}
		a.update(machine)
		a.update(machine)
		a.create(hostIn(infrav1.StateInUse, "m"))
		a.delete(machine)
		a.must(a.store.Get(t.Context(), client.ObjectKeyFromObject(machine), machine))
		machine.Finalizers = nil
		a.update(machine)
		assert.Equal(t, []string{
			"|Waiting|machine m Waiting: why", "a|Deleting|machine m is being deleted", "a|Deleted|machine m is gone",
		}, recorded(m, journal.Machine))
		assert.Empty(t, m.hostOf)
		assert.NotContains(t, m.lastRecorded, topic{journal.Machine, "m"})
	})
}

func TestAJumpCountsUnlessItWasInAnOutage(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		m, host := a.monitor(), hostIn(infrav1.StateInUse, "m")
		a.create(host)
		a.setDown(true)
		host.Status.State = infrav1.StateDeploying
		a.update(host)
		a.setDown(false)
		host.Status.State = infrav1.StateInUse
		a.update(host)
		assert.Equal(t, []string{"a|legal-transitions|legal-transitions: a went from Deploying to InUse"}, recorded(m, journal.Violation))
	})
}

func TestAResetCountsUntilTheMachineIsDeleted(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		const reset = `2030-01-02T03:04:05.006Z 127.0.0.2 "POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset HTTP/1.1" 204 -`
		machine := &infrav1.Beskar7Machine{ObjectMeta: named("m")}
		machine.Finalizers, machine.Spec.ProviderID = []string{"test/keep"}, "b7://default/a"
		a.create(machine)
		m, log := a.monitor(), logWith(t, reset)
		m.FollowBMC("a", log)
		want := []string{"a|provisioned-left-alone|provisioned-left-alone: a is provisioned for m, and its BMC was asked for a reset"}
		assert.Equal(t, want, recorded(m, journal.Violation))

		a.delete(machine)
		<-time.After(repeatWindow)
		appendTo(t, log, reset+"\n")
		assert.Len(t, recorded(m, journal.BMC), 2)
		assert.Equal(t, want, recorded(m, journal.Violation))
	})
}

func TestObjectsAndEventsAreSearchedForSecrets(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		m, host, machine := a.monitor(), hostIn(infrav1.StateError, ""), &infrav1.Beskar7Machine{ObjectMeta: named("m")}
		host.Status.ErrorMessage, machine.Annotations = token, map[string]string{"note": greeting}
		a.create(secret())
		a.create(host)
		a.create(machine)
		a.create(&corev1.Event{ObjectMeta: named("e"), InvolvedObject: corev1.ObjectReference{Kind: "Machine", Name: "m"}, Message: token})
		assert.Equal(t, []string{
			"a|Error|state Error: [secret]",
			"a|no-secret-shown|no-secret-shown: the PhysicalHost a shows the token in the Secret s",
			"|no-secret-shown|no-secret-shown: the Beskar7Machine m shows the bootstrap data in the Secret s",
			"|no-secret-shown|no-secret-shown: an event of the Machine m shows the token in the Secret s",
		}, recorded(m, journal.State, journal.Violation))
	})
}
