package machine

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// newLagging has two free hosts, and a cache that never sees them change.
func newLagging(t *testing.T) *harness {
	t.Helper()
	g := newHarness(t)
	g.free()
	g.staleHosts = []client.Object{g.Host.DeepCopy(), g.addHost("other", infrav1.StateAvailable)}
	return g
}

func (g *harness) consumers() map[string]string {
	g.t.Helper()
	var hosts infrav1.PhysicalHostList
	require.NoError(g.t, g.Client.List(g.t.Context(), &hosts))
	consumers := map[string]string{}
	for _, host := range hosts.Items {
		consumers[host.Name] = host.ConsumerName()
	}
	return consumers
}

func TestALaggingCacheNeitherDoublesNorLeaksAClaim(t *testing.T) {
	g := newLagging(t)
	g.pass()
	g.pass()
	assert.Equal(t, map[string]string{"h": "m", "other": ""}, g.consumers())

	g.annotateMachine(infrav1.ForceReleaseAnnotation, "true")
	g.Delete(g.Machine)
	g.pass()
	assert.Equal(t, map[string]string{"h": "", "other": ""}, g.consumers())
}

func TestTheLoserOfARacePicksAgain(t *testing.T) {
	g := newLagging(t)
	g.Edit(g.Host, func() { fixture.Claim(g.Host, fixture.Machine("ns", "winner")) })
	g.pass()
	assert.Equal(t, map[string]string{"h": "winner", "other": "m"}, g.consumers())
}

func TestAMachineWaitsItsTurnToClaimAndThenPassesItOn(t *testing.T) {
	g := newLagging(t)
	g.r.queue = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())
	defer g.r.queue.ShutDown()
	woken := func() string {
		require.Equal(t, 1, g.r.queue.Len())
		request, _ := g.r.queue.Get()
		return request.Name
	}
	first, last := client.ObjectKey{Namespace: "ns", Name: "first"}, client.ObjectKey{Namespace: "ns", Name: "last"}
	require.True(t, g.r.claiming.take(first))
	assert.True(t, g.r.claiming.take(client.ObjectKey{Namespace: "elsewhere", Name: "m"}), "each namespace has its own line")

	version := g.Machine.ResourceVersion
	g.pass()
	g.pass()
	assert.Equal(t, version, g.Machine.ResourceVersion, "waiting costs no write")
	require.False(t, g.r.claiming.take(last))

	// A machine that is gone has no use for its turn.
	_, err := g.r.Reconcile(t.Context(), ctrl.Request{NamespacedName: first})
	require.NoError(t, err)
	assert.Equal(t, "m", woken())
	g.pass()
	assert.Equal(t, map[string]string{"h": "m", "other": ""}, g.consumers())
	assert.Equal(t, "last", woken())
}

func TestAMachineDoesNotInheritTheRunOfItsNamesake(t *testing.T) {
	g := newLagging(t)
	cached, earlier := g.staleHosts[0].(*infrav1.PhysicalHost), fixture.Machine("ns", g.Machine.Name)
	earlier.UID = "earlier"
	fixture.Claim(cached, earlier)
	cached.Status.State = infrav1.StateReady

	g.pass()
	assert.Empty(t, g.Machine.Spec.ProviderID)
}

func TestAClaimIsAWholeReferenceAndNotYetReady(t *testing.T) {
	g := newHarness(t)
	g.free()
	g.pass()
	assert.Equal(t, &corev1.ObjectReference{
		APIVersion: "infrastructure.cluster.x-k8s.io/v1beta2", Kind: "Beskar7Machine", Namespace: "ns", Name: "m", UID: g.Machine.UID,
	}, g.Host.Spec.ConsumerRef)
	assert.Equal(t, "https://127.0.0.1:1/api/v1/bootstrap/ns/h", g.Host.Annotations["infrastructure.cluster.x-k8s.io/bootstrap-url"])
	assert.Equal(t, []string{"beskar7machine.infrastructure.cluster.x-k8s.io"}, g.Machine.Finalizers)
	assert.Equal(t, g.Owner.Name, g.Machine.Labels["cluster.x-k8s.io/machine-name"])
	g.expect(infrav1.PhasePending, infrav1.PhysicalHostNotReadyReason)
	assert.Empty(t, g.asked(), "the host is booted only once it is InUse")
}

func TestHostsThatAreNotClaimed(t *testing.T) {
	g := newHarness(t)
	g.Delete(g.Host)
	for _, state := range []infrav1.HostState{infrav1.StateNone, infrav1.StateInUse, infrav1.StateReady, infrav1.StateError} {
		g.addHost("in-state"+string(state), state)
	}
	for name, change := range map[string]func(*infrav1.PhysicalHost){
		"paused":    func(h *infrav1.PhysicalHost) { h.Annotations = map[string]string{clusterv1.PausedAnnotation: ""} },
		"elsewhere": func(h *infrav1.PhysicalHost) { h.Namespace = "other" },
		"of-a-kind": func(h *infrav1.PhysicalHost) { h.Spec.ConsumerRef = &corev1.ObjectReference{Kind: "Pod", Name: "m"} },
	} {
		g.addHost(name, infrav1.StateAvailable, change)
	}
	g.Delete(g.addHost("deleting", infrav1.StateAvailable, func(h *infrav1.PhysicalHost) { h.Finalizers = []string{infrav1.PhysicalHostFinalizer} }))
	noBMC := g.addHost("no-bmc", infrav1.StateAvailable)
	g.EditStatus(noBMC, func() {
		noBMC.Status.Conditions = []metav1.Condition{{Type: infrav1.RedfishConnectionReadyCondition, Status: metav1.ConditionFalse}}
	})
	g.addHost("resident", infrav1.StateAvailable)
	resident := fixture.Machine("ns", "live")
	resident.Spec.ProviderID = "b7://ns/resident"
	require.NoError(t, g.Client.Create(t.Context(), resident))

	assert.Equal(t, time.Minute, g.pass())
	message := g.expect(infrav1.PhasePending, infrav1.WaitingForPhysicalHostReason)
	for _, said := range []string{
		"Host resident still runs the node of machine live", "Host paused is paused", "Host deleting is being deleted",
		"Host no-bmc has the BMC fault", "Host of-a-kind is claimed by Pod m", "Host in-state is not Available yet; likewise in-stateError",
	} {
		assert.Contains(t, message, said)
	}
	assert.NotContains(t, message, "elsewhere")
	for name, consumer := range g.consumers() {
		assert.Empty(t, consumer, name)
	}
}

func TestWhyThereIsNoCandidate(t *testing.T) {
	for name, tc := range map[string]struct {
		selector     *metav1.LabelSelector
		zone, reason string
	}{
		"an empty selector": {&metav1.LabelSelector{}, "", infrav1.WaitingForPhysicalHostReason},
		"a selector":        {&metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}, "", infrav1.NoMatchingPhysicalHostReason},
		"a zone":            {nil, "rack-1", infrav1.NoMatchingPhysicalHostReason},
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t)
			g.Delete(g.Host)
			g.Edit(g.Machine, func() { g.Machine.Spec.HostSelector = tc.selector })
			g.Edit(g.Owner, func() { g.Owner.Spec.FailureDomain = tc.zone })
			g.pass()
			g.expect(infrav1.PhasePending, tc.reason)
		})
	}
}

func TestAClaimThatKubernetesRefusesIsReportedAndTriedAgain(t *testing.T) {
	g := newHarness(t)
	g.free()
	g.r.client = interceptor.NewClient(g.Client, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if _, ok := obj.(*infrav1.PhysicalHost); ok {
				return errors.New("etcd is down")
			}
			return c.Patch(ctx, obj, patch, opts...)
		},
	})
	_, err := g.try()
	require.Error(t, err)
	g.expect(infrav1.PhasePending, infrav1.PhysicalHostAssociationFailedReason)

	g.r.client = g.Client
	g.pass()
	assert.Equal(t, "m", g.Host.ConsumerName())
}

func TestAHeldHostIsKeptWhateverTheSelector(t *testing.T) {
	g := newHarness(t)
	g.addHost("a-match", infrav1.StateAvailable, func(h *infrav1.PhysicalHost) { h.Labels = map[string]string{infrav1.ZoneLabel: "rack-1"} })
	g.Edit(g.Host, func() { g.Host.Spec.ConsumerRef.UID, g.Host.Spec.ConsumerRef.Namespace = "", "" })
	g.Edit(g.Owner, func() { g.Owner.Spec.FailureDomain = "rack-1" })
	g.Edit(g.Machine, func() { g.Machine.Spec.HostSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"!": "!"}} })
	g.pass()
	assert.Equal(t, map[string]string{"h": "m", "a-match": ""}, g.consumers())
	assert.Equal(t, "boot", g.asked())
}

func TestASecondHostForALiveServerIsNeitherClaimedNorBootedNorPoweredOff(t *testing.T) {
	for addresses, same := range map[[2]string]bool{
		{"https://bmc.localhost", "https://BMC.localhost:443/"}:                                       true,
		{"https://bmc.localhost/redfish/v1/", "http://bmc.localhost"}:                                 true,
		{"https://bmc.localhost", "https://bmc.localhost/redfish/v1/Systems/1"}:                       true,
		{"https://bmc.localhost/redfish/v1/Systems/1/", "https://bmc.localhost/redfish/v1/Systems/1"}: true,
		{"https://bmc.localhost/redfish/v1/Systems/2", "https://bmc.localhost/redfish/v1/Systems/1"}:  false,
		{"https://bmc.localhost:8001", "https://bmc.localhost:8002"}:                                  false,
		{"https://proxy.localhost/rack-1/redfish/v1", "https://proxy.localhost/rack-2/redfish/v1"}:    false,
	} {
		g := newHarness(t)
		g.Edit(g.Host, func() { g.Host.Spec.RedfishConnection.Address = addresses[0] })
		g.addHost("live", infrav1.StateReady, func(h *infrav1.PhysicalHost) {
			h.Spec.RedfishConnection.Address = addresses[1]
			fixture.Claim(h, fixture.Machine("ns", "node"))
		})
		g.pass()
		if !same {
			assert.Equal(t, "boot", g.asked(), addresses)
			continue
		}
		assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.DuplicateHostReason), "as host live, which is in use")
		assert.Empty(t, g.asked(), addresses)

		g.free()
		g.pass()
		assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForPhysicalHostReason), "as host live, which is in use")

		g.Edit(g.Host, func() { fixture.Claim(g.Host, g.Machine) })
		g.Delete(g.Machine)
		g.pass()
		assert.True(t, g.machineGone())
		assert.Empty(t, g.asked(), addresses)
	}
}

func TestAShardClaimsAndCommandsOnlyItsOwnHosts(t *testing.T) {
	g := newHarness(t)
	g.r.Shard = "east"
	east := map[string]string{clusterv1.WatchLabel: "east"}
	g.pass()
	assert.Empty(t, g.Machine.Finalizers, "the machine is not this shard's")

	g.Edit(g.Machine, func() { g.Machine.Labels = east })
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.PhysicalHostNotReadyReason), "Label it cluster.x-k8s.io/watch-filter=east")
	assert.Empty(t, g.asked())

	g.free()
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForPhysicalHostReason), "watch-filter=east")
	g.Edit(g.Host, func() { g.Host.Labels = east })
	g.pass()
	assert.Equal(t, "m", g.Host.ConsumerName())
}

func TestAClaimOnTheHostOfAnotherMachinesNodeIsNotActedOn(t *testing.T) {
	g := newHarness(t)
	resident := fixture.Machine("ns", "live")
	resident.Spec.ProviderID = "b7://ns/h"
	require.NoError(t, g.Client.Create(t.Context(), resident))
	for _, state := range []infrav1.HostState{infrav1.StateInUse, infrav1.StateReady} {
		g.SetState(state)
		g.pass()
		assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.PhysicalHostAssociationFailedReason), "node of machine live")
		assert.Empty(t, g.asked())
		assert.Empty(t, g.Machine.Spec.ProviderID)
	}

	g.Delete(g.Machine)
	g.pass()
	assert.True(t, g.machineGone())
	assert.Empty(t, g.asked())
}

func TestAHostWhoseNameIsTooLongForItsConfigMapIsNotUsed(t *testing.T) {
	g := newHarness(t)
	g.Delete(g.Host)
	tooLong := g.addHost(strings.Repeat("a", 236), infrav1.StateAvailable)
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForPhysicalHostReason), "at most 235 characters")

	g.Edit(tooLong, func() { fixture.Claim(tooLong, g.Machine) })
	g.EditStatus(tooLong, func() { tooLong.Status.State = infrav1.StateInUse })
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.PhysicalHostAssociationFailedReason), "at most 235 characters")
	assert.Empty(t, g.asked())

	g.Delete(tooLong)
	longest := g.addHost(strings.Repeat("a", 235), infrav1.StateAvailable)
	g.pass()
	assert.Equal(t, "m", g.consumers()[longest.Name])
}
