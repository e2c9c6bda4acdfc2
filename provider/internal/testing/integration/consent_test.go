package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func running(v *server) { v.config.PoweredOn = true }

func allowPowerOff(v *server) {
	metav1.SetMetaDataAnnotation(&v.host.ObjectMeta, infrav1.AllowPowerOffAnnotation, "true")
}

// awaitConsentAsked waits until the machine names the host and the annotation.
func (n *node) awaitConsentAsked(host string) {
	n.t.Helper()
	n.await(n.machine, func(c *assert.CollectT) {
		assert.Regexp(c, "Host "+host+" is running .*"+infrav1.AllowPowerOffAnnotation, conditions.GetMessage(n.machine, clusterv1.ReadyCondition))
	})
}

// applyAgain deletes the host, and creates it from its first manifest under a name.
func (v *server) applyAgain(name string) {
	v.t.Helper()
	v.delete(v.host)
	v.awaitGone(v.host)
	v.delete(v.tokenSecret()) // The test's API server collects no garbage.
	v.host = &infrav1.PhysicalHost{ObjectMeta: v.named(name), Spec: infrav1.PhysicalHostSpec{RedfishConnection: v.host.Spec.RedfishConnection}}
	v.create(v.host)
	v.servers[name] = v
	v.awaitState(available)
}

// releaseInAnOutage deletes the machine, as if its wait for the BMC had all but run out.
func (n *node) releaseInAnOutage(v *server) {
	n.t.Helper()
	v.breakBMC()
	n.annotate(n.machine, infrav1.ReleasePowerOffRequestedAtAnnotation, time.Now().Add(-time.Hour).Format(time.RFC3339))
	n.remove()
	v.awaitState(failed)
	require.True(n.t, v.bmc.PoweredOn())
}

func TestARunningServerIsClaimedOnlyWithConsentWhichIsThenSpent(t *testing.T) {
	s := newTestEnv(t)
	n := s.addNode("m")
	n.awaitReady(infrav1.WaitingForPhysicalHostReason)
	v := s.register("host-0", running)
	n.awaitConsentAsked("host-0")
	require.NoError(t, s.reread(v.host))
	assert.Nil(t, v.host.Spec.ConsumerRef)
	assert.Empty(t, v.bmc.Writes())

	s.annotate(v.host, infrav1.AllowPowerOffAnnotation, "true")
	n.provision()
	assert.NotContains(t, v.host.Annotations, infrav1.AllowPowerOffAnnotation)
}

func TestThePowerIsReadAgainAtTheBootAndAtTheRelease(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	v.bmc.PowerOn()
	check := v.untouched()
	n := s.addNode("m")
	n.awaitReady(infrav1.PowerOffNotAllowedReason)
	n.awaitConsentAsked("host-0")

	// A claim that started nothing gives nothing up.
	n.remove()
	s.addNode("next").awaitConsentAsked("host-0")
	check()
}

func TestALiveHostAndMachineThatAreReplacedAreNotReimaged(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	check := v.untouched()
	v.applyAgain("host-0")
	n.remove()
	owners := n.machine.OwnerReferences
	n.machine = fixture.Machine(s.namespace, n.machine.Name)
	n.machine.OwnerReferences = owners
	s.create(n.machine)
	n.awaitConsentAsked("host-0")
	check()
}

func TestALiveServerUnderANewNameIsKeptForItsMachine(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	writes := v.bmc.Writes()
	v.bmc.CutPower()
	v.applyAgain("renamed")
	s.annotate(v.host, infrav1.AllowPowerOffAnnotation, "true")
	assert.Contains(t, v.awaitConflict(infrav1.DuplicateHostReason), "machine "+n.machine.Name)
	next := s.addNode("next")
	next.awaitReady(infrav1.WaitingForPhysicalHostReason)
	assert.Equal(t, writes, v.bmc.Writes())

	n.remove()
	assert.Same(t, v, next.provision())
}

func TestAMachineThatLosesItsHostMidDeployTakesNoOther(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m")
	v.deploy()
	spare := s.addServer("spare")
	s.delete(v.host)
	assert.Contains(t, n.awaitFailure(infrav1.PhysicalHostNotFoundReason), "Host host-0 was deleted")
	spare.awaitHistory(available)
	assert.Empty(t, spare.bmc.Writes())
}

func TestAClaimWhoseMachineVanishedSaysSoAndIsNotInherited(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m")
	n.provision()
	check := v.untouched()
	s.annotate(n.machine, clusterv1.PausedAnnotation, "true")
	s.awaitReason(n.machine, clusterv1.PausedCondition, clusterv1.PausedReason)
	s.pack(n.machine, n.owner, n.data)
	v.await(v.host, func(c *assert.CollectT) {
		assert.Regexp(c, "machine m that no longer exists.*remove spec.consumerRef",
			meta.FindStatusCondition(v.host.Status.Conditions, infrav1.HostAvailableCondition).Message)
	})

	namesake := s.addNode("m")
	assert.Contains(t, namesake.awaitReady(infrav1.WaitingForPhysicalHostReason), "Host host-0 was claimed by a machine m that no longer exists")
	// Nor does it help to write the claim over by hand.
	s.edit(v.host, func() { fixture.Claim(v.host, namesake.machine) })
	s.annotate(namesake.machine, "touched", "true")
	s.edit(v.host, func() { v.host.Spec.ConsumerRef = nil })
	namesake.awaitConsentAsked("host-0")
	assert.Empty(t, namesake.machine.Spec.ProviderID)
	check()
}

func TestAPowerOffIsOwedUntilTheBMCReturns(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	n.releaseInAnOutage(v)
	s.restart()
	v.setFault(nil)
	v.awaitOff()
	assert.Equal(t, []string{"On", "GracefulShutdown"}, v.bmc.Resets())
	assert.Same(t, v, s.addNode("next").provision())
}

func TestAForceReleaseOwesNothingAndNeedsNoConsent(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	s.annotate(n.machine, infrav1.ForceReleaseAnnotation, "true")
	n.remove()
	v.awaitState(available)
	s.addNode("next").provision()
	assert.Equal(t, []string{"On", "ForceOff", "On"}, v.bmc.Resets())
}

func TestAnOldBackupReplaysNeitherADebtNorARelease(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	n.releaseInAnOutage(v)
	s.manager.Stop()
	s.pack(v.host)
	require.Contains(t, v.host.Annotations, infrav1.ReleasedAnnotation)
	v.bmc.SetFault(nil)
	check := v.untouched()
	s.unpack(v.host, nil)
	s.start()
	s.addNode("next").awaitConsentAsked("host-0")
	check()
}

func TestADebtIsVoidOnceADuplicateHasTheServer(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	own := v.address()
	v.setAddress("https://127.0.0.1:1")
	n.releaseInAnOutage(v)
	v.bmc.SetFault(nil)
	duplicate, _ := s.addLiveServer("duplicate", duplicateOf(v), allowPowerOff)
	check := duplicate.untouched()

	v.setAddress(own)
	v.awaitState(available)
	v.awaitConflict(infrav1.DuplicateHostReason)
	assert.NotContains(t, v.host.Annotations, infrav1.ReleasedAnnotation)
	check()
}

// A restore brings new UIDs and no status, and leaves out what is labelled for that.
func TestARestoredNamespaceGoesOn(t *testing.T) {
	s := newTestEnv(t)
	live, liveNode := s.addLiveServer("live")
	claimed := s.addServer("claimed")
	waiting := s.addNode("waiting", on("claimed"), withoutData)
	waiting.claimed()
	check, token := live.untouched(), live.tokenSecret()

	s.manager.Stop()
	s.pack(liveNode.machine, waiting.machine, token, live.host, claimed.host)
	require.Equal(t, "true", token.Labels["velero.io/exclude-from-backup"])
	for _, n := range []*node{liveNode, waiting} {
		s.unpack(n.machine, nil)
	}
	s.unpack(live.host, nil)
	s.start()
	// A machine that arrives first does not take the spare.
	s.addServer("spare", func(v *server) { v.host.Labels = claimed.host.Labels })
	assert.Contains(t, waiting.awaitReady(infrav1.PhysicalHostNotFoundReason), "without its host claimed")
	s.unpack(claimed.host, nil)

	liveNode.awaitProvisioned()
	check()
	s.edit(waiting.owner, func() { waiting.owner.Spec.Bootstrap.DataSecretName = &waiting.data.Name })
	assert.Same(t, claimed, waiting.provision())
	liveNode.remove()
	assert.Same(t, live, s.addNode("next", on("live")).provision())
}
