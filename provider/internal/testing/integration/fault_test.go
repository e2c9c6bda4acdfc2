package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestUnauthorisedCredentialsAreNeverSent(t *testing.T) {
	s := newTestEnv(t)
	v := s.register("host-0", func(v *server) { v.secret.Annotations[infrav1.BMCAddressesAnnotation] = "127.0.0.2" })

	message := v.awaitConnection(infrav1.CredentialsNotAuthorizedReason)
	assert.Contains(t, message, infrav1.BMCAddressesAnnotation)
	assert.Contains(t, message, "127.0.0.1")
	assert.Equal(t, failed, v.host.Status.State)
	n := s.addNode("m")
	n.awaitReady(infrav1.WaitingForPhysicalHostReason)
	assert.Empty(t, v.bmc.Requests())

	s.annotate(v.secret, infrav1.BMCAddressesAnnotation, "127.0.0.0/24")
	n.provision()

	// Nor does a release get round the policy.
	s.annotate(v.secret, infrav1.BMCAddressesAnnotation, "")
	v.awaitConnection(infrav1.CredentialsNotAuthorizedReason)
	assert.Equal(t, ready, v.host.Status.State)
	writes := v.bmc.Writes()
	n.remove()
	assert.Contains(t, s.awaitEvent(n.machine, infrav1.ReleaseIncompleteEvent), "may still be running")
	assert.Equal(t, writes, v.bmc.Writes())
	v.awaitHistory(failed, available, inUse, inspecting, deploying, ready, available, failed)
}

func TestAMachineWaitsForItsBMCPasswordToBeCorrected(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	v.bmc.SetFault(fakebmc.Status(http.StatusUnauthorized))
	before := len(v.bmc.Requests())
	n := s.addNode("m")

	v.awaitState(failed)
	assert.Contains(t, n.awaitReady(infrav1.WaitingForBMCReason), "refused the credentials")
	assert.Len(t, v.bmc.Requests(), before+3, "one try by Basic authentication, a read of the root, and one try for a session")

	v.setFault(nil)
	n.provision()
	v.awaitHistory(available, inUse, failed, inUse, inspecting, deploying, ready)
}

func TestAHungBMCDelaysNoHost(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.MaxConcurrentReconciles = 1 })
	stuck := s.addServer("host-0")
	stuck.bmc.SetFault(fakebmc.Hang)
	before := len(stuck.bmc.Requests())
	assert.Same(t, stuck, s.addNode("stuck").claimed())
	s.eventually(func(c *assert.CollectT) { assert.Len(c, stuck.bmc.Requests(), before+1) })

	v := s.addServer("host-1")
	n := s.addNode("m")
	i := v.netboot()

	// Its own BMC may hang too, once the server is running.
	v.setFault(fakebmc.Hang)
	require.NoError(t, i.Report(t.Context(), v.report))
	v.awaitState(deploying)
	require.NoError(t, i.Provisioned(t.Context()))
	n.awaitPhase(infrav1.PhaseProvisioned)
	assert.Len(t, stuck.bmc.Requests(), before+1, "the first request still hangs")
}

// keepsItsOverride leaves something to clear after the boot.
func keepsItsOverride(v *server) { v.config.Quirks = []fakebmc.Quirk{fakebmc.NoOnce} }

func TestARunOutlivesItsBMCAndClearsTheOverrideLater(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", keepsItsOverride)
	n := s.addNode("m")
	i := v.deploy()

	v.breakBMC()
	require.NoError(t, i.Provisioned(t.Context()))
	n.awaitPhase(infrav1.PhaseProvisioned)
	assert.Contains(t, n.machine.Annotations, infrav1.BootOverridePendingAnnotation)

	s.restart()
	v.setFault(nil)
	n.awaitProvisioned()
	assert.Equal(t, "None", v.bmc.Override().Target)
	v.awaitHistory(available, inUse, inspecting, deploying, ready)
}

// holdWrite makes the BMC carry out its nth write and keep the answer back
// until resume is called.
func (v *server) holdWrite(nth int) (resume func()) {
	resumed := make(chan struct{})
	v.bmc.SetFault(func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		held := r.Method != http.MethodGet && len(v.bmc.Writes()) == nth
		bmc.ServeHTTP(w, r)
		if held {
			select {
			case <-resumed:
			case <-r.Context().Done():
			}
		}
	})
	return sync.OnceFunc(func() { close(resumed) })
}

func (v *server) awaitWrites(count int) {
	v.t.Helper()
	v.eventually(func(c *assert.CollectT) { assert.Len(c, v.bmc.Writes(), count) })
}

func TestRestartsAtEveryStageGiveOneBoot(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", running, allowPowerOff)

	// The manager dies without hearing the answer to power-off, override and power-on.
	// The third write repeats the override.
	v.holdWrite(1)
	n := s.addNode("m")
	for _, write := range []struct{ held, next int }{{1, 2}, {2, 4}, {4, 0}} {
		v.awaitWrites(write.held)
		s.manager.Stop()
		v.holdWrite(write.next)
		s.start()
	}
	v.bmc.SetFault(nil)

	i := v.inspect()
	s.restart()
	v.awaitState(deploying)
	require.NoError(t, i.Provisioned(t.Context()))
	n.awaitProvisioned()
	assert.Equal(t, []string{"ForceOff", "On"}, v.bmc.Resets())
	assert.Equal(t, []string{fakebmc.BootNetwork}, v.bmc.Boots())

	// A settled host and its machine are written no more.
	v.await(v.host, func(c *assert.CollectT) {
		assert.Empty(c, signals(v.host))
		assert.Equal(c, "On", v.host.Status.ObservedPowerState)
	})
	writes := v.bmc.Writes()
	s.opts.BMCPollInterval = 10 * time.Millisecond
	s.restart()
	requests := len(v.bmc.Requests())
	s.eventually(func(c *assert.CollectT) { assert.Greater(c, len(v.bmc.Requests()), requests+50) })
	s.assertUnwritten(v.host, n.machine)
	assert.Equal(t, writes, v.bmc.Writes())
}

func TestAServerThatWentOffBeforeItsReportIsStartedAgain(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m")
	v.netboot()

	s.manager.Stop()
	v.bmc.CutPower()
	require.NoError(t, s.reread(v.host))
	v.host.Status.InspectionTimestamp.Time = time.Now().Add(-3 * time.Minute)
	require.NoError(t, env.Client.Status().Update(t.Context(), v.host))
	s.start()

	s.eventually(func(c *assert.CollectT) {
		assert.Equal(c, []string{fakebmc.BootNetwork, fakebmc.BootNetwork}, v.bmc.Boots())
	})
	n.provision()
}

func TestAPauseStopsABootThatIsUnderWay(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	resume := v.holdWrite(1)
	n := s.addNode("m")
	v.awaitWrites(1)

	s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(true) })
	s.awaitReason(n.machine, clusterv1.PausedCondition, clusterv1.PausedReason)
	requests := len(v.bmc.Requests())
	resume()
	// A probe, which ends at the NIC, follows the command.
	s.eventually(func(c *assert.CollectT) {
		since := v.bmc.Requests()[requests:]
		require.NotEmpty(c, since)
		assert.Contains(c, since[len(since)-1].Path, "EthernetInterfaces")
	})
	assert.Empty(t, v.bmc.Boots())

	s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(false) })
	n.provision()
}

func TestReleaseWaitsForPowerOffAndThenForcesIt(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", func(v *server) { v.config.IgnoresPowerButton = true })
	n := s.addNode("m")
	n.provision()

	s.delete(n.owner)
	s.delete(s.cluster)
	s.delete(n.machine)
	n.awaitReady(infrav1.DeletingReason)
	s.eventually(func(c *assert.CollectT) { assert.Equal(c, []string{"On", "GracefulShutdown"}, v.bmc.Resets()) })
	require.NoError(t, s.reread(v.host))
	assert.Equal(t, "m", v.host.ConsumerName())

	// The next manager takes up the wait where this one left it.
	s.manager.Stop()
	s.annotate(n.machine, infrav1.ReleasePowerOffRequestedAtAnnotation, time.Now().Add(-time.Hour).Format(time.RFC3339))
	s.start()
	s.awaitGone(n.machine)
	assert.Equal(t, []string{"On", "GracefulShutdown", "ForceOff"}, v.bmc.Resets())
	v.awaitState(available)
}

func TestReleaseWithTheBMCDown(t *testing.T) {
	for name, tc := range map[string]struct{ key, value, note string }{
		"ends when the time is up": {
			infrav1.ReleasePowerOffRequestedAtAnnotation, time.Now().Add(-time.Hour).Format(time.RFC3339), "does not answer",
		},
		"ends when it is forced": {infrav1.ForceReleaseAnnotation, "true", "was not contacted"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestEnv(t)
			v, n := s.addLiveServer("host-0")
			v.breakBMC()

			s.delete(n.machine)
			n.awaitReady(infrav1.DeletingReason)
			s.annotate(n.machine, tc.key, tc.value)
			s.awaitGone(n.machine)
			assert.Contains(t, s.awaitEvent(v.host, infrav1.ReleaseIncompleteEvent), tc.note)
			s.awaitReason(v.host, infrav1.HostAvailableCondition, infrav1.HostAvailableReason)
			v.awaitHistory(available, inUse, inspecting, deploying, ready, available, failed)
		})
	}
}

func TestAFailedShutdownDoesNotHoldUpTheForcedPowerOff(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")

	v.reject(http.StatusServiceUnavailable, func(r *http.Request) bool {
		writes := v.bmc.Writes()
		return r.Method == http.MethodPost && strings.Contains(writes[len(writes)-1].Body, "GracefulShutdown")
	})
	s.annotate(n.machine, infrav1.ReleasePowerOffRequestedAtAnnotation, time.Now().Add(-87*time.Second).Format(time.RFC3339))
	n.remove()
	assert.Equal(t, []string{"On", "ForceOff"}, v.bmc.Resets())
}

func TestAClaimedHostWhoseAddressIsStruckOffMakesItsMachineWait(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	s.manager.Stop()
	s.annotate(v.secret, infrav1.BMCAddressesAnnotation, "127.0.0.2")
	n := s.addNode("m")
	s.edit(v.host, func() { fixture.Claim(v.host, n.machine) })
	requests := v.bmc.Requests()
	s.start()

	v.awaitConnection(infrav1.CredentialsNotAuthorizedReason)
	assert.Contains(t, n.awaitReady(infrav1.WaitingForBMCReason), infrav1.BMCAddressesAnnotation)
	assert.Equal(t, requests, v.bmc.Requests())
	s.annotate(v.secret, infrav1.BMCAddressesAnnotation, "127.0.0.1")
	n.provision()
}

// The test does the namespace controller's work, in the worst order.
func TestANamespaceCanBeDeleted(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")

	s.delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})
	for _, obj := range []client.Object{v.secret, v.tokenSecret(), n.data, s.cluster, n.owner, n.machine, v.host} {
		s.delete(obj)
		s.awaitGone(obj)
	}
}

func TestAnAccountThatMayNotClearTheOverrideStillPowersOff(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", keepsItsOverride)
	n := s.addNode("m")
	v.netboot()
	v.reject(http.StatusForbidden, func(r *http.Request) bool { return r.Method == http.MethodPatch })
	n.remove()
	assert.False(t, v.bmc.PoweredOn())
	assert.Contains(t, s.awaitEvent(v.host, infrav1.ReleaseIncompleteEvent), "its boot override could not be cleared")
}

func TestDeletingAForeignTokenSecretWakesTheMachine(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	foreign := v.tokenSecret()
	s.create(foreign)
	n := s.addNode("m")
	n.awaitReady(infrav1.BootstrapCredentialsConflictReason)
	// After this the host changes no more, so nothing else wakes the machine.
	v.await(v.host, func(c *assert.CollectT) { assert.Empty(c, signals(v.host)) })
	s.addServer("host-1")
	s.delete(foreign)
	n.provision()
}

func TestATokenThatKubernetesRefusesToStoreIsReported(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	frozen := &corev1.Secret{ObjectMeta: token.OwnedMeta(v.host, token.SecretSuffix), Immutable: new(true)}
	s.create(frozen)
	n := s.addNode("m")
	assert.Contains(t, s.awaitEvent(n.machine, infrav1.CommandStoppedEvent), "immutable")
	assert.Empty(t, v.bmc.Boots())

	s.delete(frozen)
	n.provision()
}

func TestAnOverrideThatCannotBeClearedDoesNotKeepAServerRunning(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", func(v *server) { v.config.Quirks = []fakebmc.Quirk{fakebmc.AlwaysContinuous} })
	v.reject(http.StatusBadRequest, func(r *http.Request) bool { return r.Method == http.MethodPatch && len(v.bmc.Boots()) > 0 })
	n := s.addNode("m")
	v.awaitState(inspecting)
	n.remove()
	assert.Equal(t, []string{"On", "ForceOff"}, v.bmc.Resets())
	assert.Equal(t, http.MethodPatch, v.bmc.Writes()[2].Method, "the override is tried before the power")
	assert.Contains(t, s.awaitEvent(v.host, infrav1.ReleaseIncompleteEvent), "boot override could not be cleared")
}

// withoutPxe takes Pxe from the targets that a BMC lists.
func withoutPxe(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
	answer := httptest.NewRecorder()
	bmc.ServeHTTP(answer, r)
	w.WriteHeader(answer.Code)
	fmt.Fprint(w, strings.ReplaceAll(answer.Body.String(), `"None","Pxe",`, `"None",`))
}

func TestAServerWithNoPxeTargetIsNotBootedButCanBeReleased(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	// The last probe has not seen this, so the host is claimed.
	v.bmc.SetFault(withoutPxe)
	n := s.addNode("m")
	assert.Contains(t, n.awaitReady(infrav1.WaitingForBMCReason), "Pxe")
	assert.Empty(t, v.bmc.Writes())

	v.setFault(nil)
	n.provision()
	v.setFault(withoutPxe)
	assert.Contains(t, v.awaitConnection(infrav1.RedfishQueryFailedReason), "Pxe")
	assert.Equal(t, ready, v.host.Status.State)

	n.remove()
	assert.Equal(t, []fakebmc.Request{{
		Method: http.MethodPost, Path: fakebmc.SystemPath + "/Actions/ComputerSystem.Reset",
		Body: `{"ResetType":"GracefulShutdown"}`, HadCredentials: true,
	}}, v.bmc.Writes()[2:])
	v.awaitState(failed)
}
