package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestRacingMachinesGetAHostEachAndTheLastWaits(t *testing.T) {
	const hosts = 3
	s := newTestEnv(t)
	for i := range hosts {
		s.addServer(fmt.Sprint("host-", i))
	}
	// A manager that starts finds them all at once.
	s.manager.Stop()
	var nodes []*node
	for i := range hosts + 1 {
		nodes = append(nodes, s.addNode(fmt.Sprint("m", i)))
	}
	s.start()

	var winners, waiting []*node
	s.eventually(func(c *assert.CollectT) {
		winners, waiting = nil, nil
		for _, n := range nodes {
			require.NoError(c, s.reread(n.machine))
			if meta.IsStatusConditionTrue(n.machine.Status.Conditions, infrav1.PhysicalHostAssociatedCondition) {
				winners = append(winners, n)
			} else {
				waiting = append(waiting, n)
			}
		}
		assert.Len(c, winners, hosts)
	})
	for _, n := range winners {
		v := n.claimed()
		v.awaitState(inspecting)
		assert.Equal(t, n.machine.UID, v.host.Spec.ConsumerRef.UID)
		assert.Len(t, v.bmc.Boots(), 1)
	}
	waiting[0].awaitReady(infrav1.WaitingForPhysicalHostReason)

	freed := winners[1].provision()
	winners[1].remove()
	assert.Same(t, freed, waiting[0].provision())
}

func TestAClaimObeysSelectorZoneAndPause(t *testing.T) {
	s := newTestEnv(t)
	labelled := func(role, zone string) func(*server) {
		return func(v *server) { v.host.Labels = map[string]string{"role": role, infrav1.ZoneLabel: zone} }
	}
	s.addServer("host-0", labelled("worker", "rack-1"))
	s.addServer("host-1", labelled("storage", "rack-2"))
	match := s.addServer("host-2", labelled("worker", "rack-2"))
	s.annotate(match.host, clusterv1.PausedAnnotation, "true")

	n := s.addNode("m", func(n *node) {
		n.machine.Spec.HostSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "worker"}}
		n.owner.Spec.FailureDomain = "rack-2"
	})
	assert.Contains(t, n.awaitReady(infrav1.NoMatchingPhysicalHostReason), "role=worker,topology.kubernetes.io/zone=rack-2")
	s.annotate(match.host, clusterv1.PausedAnnotation, "")
	assert.Same(t, match, n.claimed())

	s.addNode("bad", func(n *node) {
		n.machine.Spec.HostSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "role", Operator: "Like"}}}
	}).awaitFailure(infrav1.InvalidHostSelectorReason)
}

func TestAHostThatIsAppliedAgainStillBelongsToItsNode(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	live := s.addNode("live")
	live.provision()
	writes := v.bmc.Writes()

	s.delete(v.host)
	s.awaitGone(v.host)
	s.awaitEvent(v.host, infrav1.DeletingClaimedHostEvent)
	live.awaitReady(infrav1.PhysicalHostNotFoundReason)

	v.host = &infrav1.PhysicalHost{ObjectMeta: s.named("host-0"), Spec: infrav1.PhysicalHostSpec{RedfishConnection: v.host.Spec.RedfishConnection}}
	s.create(v.host)
	v.awaitState(available)
	other := s.addNode("other")
	other.awaitReady(infrav1.WaitingForPhysicalHostReason)
	assert.Equal(t, writes, v.bmc.Writes())
	live.awaitPhase(infrav1.PhaseProvisioned)

	// With no host to release, the deletion has not powered the server off.
	live.remove()
	other.awaitConsentAsked("host-0")
	s.annotate(v.host, infrav1.AllowPowerOffAnnotation, "true")
	assert.Same(t, v, other.claimed())
}

// A move brings spec and metadata, with new UIDs and without status. The host
// lands first, and the Cluster is paused.
func TestAMovedNodeIsAdoptedAndLeftAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		allowed string
		landsIn infrav1.HostState
	}{
		"with its credentials":    {"127.0.0.1", inUse},
		"without its credentials": {"", failed},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestEnv(t)
			s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(true) })
			v := s.register("host-0", func(v *server) {
				v.config.PoweredOn = true
				v.secret.Annotations[infrav1.BMCAddressesAnnotation] = tc.allowed
				before := fixture.Machine(s.namespace, "m")
				before.UID = "uid-on-the-source"
				fixture.Claim(v.host, before)
			})
			v.awaitState(tc.landsIn)

			n := s.addNode("m", func(n *node) { n.machine.Spec.ProviderID = "b7://" + s.namespace + "/host-0" })
			v.awaitHistory(tc.landsIn, ready)
			s.awaitEvent(v.host, infrav1.AdoptedProvisionedClaimEvent)
			s.awaitReason(n.machine, clusterv1.PausedCondition, clusterv1.PausedReason)
			s.delete(n.data)
			s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(false) })
			n.awaitProvisioned()
			n.awaitReady(clusterv1.ReadyReason)

			s.annotate(n.machine, infrav1.DeleteForMoveAnnotation, "true")
			n.remove()
			require.NoError(t, s.reread(v.host))
			assert.Equal(t, "m", v.host.ConsumerName())
			assert.Empty(t, v.bmc.Writes())
		})
	}
}
