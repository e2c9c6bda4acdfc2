package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

const (
	available  = infrav1.StateAvailable
	inUse      = infrav1.StateInUse
	inspecting = infrav1.StateInspecting
	deploying  = infrav1.StateDeploying
	ready      = infrav1.StateReady
	failed     = infrav1.StateError
	cleaning   = infrav1.StateCleaning
)

func TestFullCycleThenReuse(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", running, allowPowerOff, canErase)
	assert.Equal(t, "SN-host-0", v.host.Status.HardwareDetails.SerialNumber)
	assert.Empty(t, v.bmc.Writes(), "registering a host changes nothing on it")

	first := s.addNode("first", func(n *node) {
		n.machine.Spec.HardwareRequirements = &infrav1.HardwareRequirements{MinCPUCores: 4, MinMemoryGB: 8, MinDiskGB: 100}
	})
	old := v.inspect()
	first.install(old.Client)
	first.awaitProvisioned()

	first.awaitReady(clusterv1.ReadyReason)
	assert.Equal(t, "b7://"+s.namespace+"/host-0", first.machine.Spec.ProviderID)
	assert.True(t, first.machine.Status.Ready)
	assert.Equal(t, new(true), first.machine.Status.Initialization.Provisioned)
	assert.Equal(t, []clusterv1.MachineAddress{{Type: clusterv1.MachineInternalIP, Address: "127.0.0.9"}}, first.machine.Status.Addresses)
	assert.Equal(t, []string{fakebmc.BootNetwork}, v.bmc.Boots())
	assert.Equal(t, []string{"ForceOff", "On"}, v.bmc.Resets())
	assert.Equal(t, fakebmc.BootDisk, v.bmc.NextBoot())
	assert.Len(t, v.bmc.Writes(), 3, "off, override and on; the boot has used up the override")

	v.await(v.host, func(c *assert.CollectT) { assert.Empty(c, signals(v.host)) })
	assert.Equal(t, v.report, v.host.Status.InspectionReport.Report)
	assert.True(t, strings.HasSuffix(v.host.Status.Bootstrap.URL, "/api/v1/bootstrap/"+s.namespace+"/host-0"))
	assert.NotNil(t, v.host.Status.Bootstrap.BootNonceConsumedAt)
	assert.True(t, v.host.Status.Bootstrap.ExpiresAt.Time.Before(time.Now().Add(6*time.Minute)), "the token's life is cut")
	s.awaitGone(&corev1.ConfigMap{ObjectMeta: s.named("host-0" + infrav1.InspectionResultSuffix)})
	assert.Equal(t, "Deploying -> Ready", s.awaitEvent(v.host, infrav1.ProvisionedReason))

	visible, err := json.Marshal([]any{v.host, first.machine, s.manager.Log()})
	require.NoError(t, err)
	for _, secret := range []string{old.params.Token, bmcPassword, "join-secret-of-first"} {
		assert.NotContains(t, string(visible), secret)
	}

	first.remove()
	v.awaitCleaned(infrav1.CleaningInProgressReason)
	require.NoError(t, v.chainload().Cleaned(t.Context()))
	v.awaitErased()
	assert.Equal(t, []string{"ForceOff", "On", "GracefulShutdown", "On", "ForceOff"}, v.bmc.Resets())
	assert.Nil(t, v.host.Spec.ConsumerRef)
	s.awaitReason(v.host, infrav1.HostInspectedCondition, infrav1.HostReleasedReason)

	s.addNode("second").provision()
	assert.Equal(t, http.StatusUnauthorized, v.bootstrapStatus(old))
	assert.Equal(t, []string{fakebmc.BootNetwork, fakebmc.BootNetwork, fakebmc.BootNetwork}, v.bmc.Boots())
	v.awaitHistory(available, inUse, inspecting, deploying, ready, cleaning, available, inUse, inspecting, deploying, ready)
}

func TestARunLeavesTheCredentialsAndTheWorkloadClusterAlone(t *testing.T) {
	workload := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the workload cluster was asked for %s", r.URL)
	}))
	t.Cleanup(workload.Close)
	s := newTestEnv(t)
	s.create(&corev1.Secret{ObjectMeta: s.named(s.cluster.Name + "-kubeconfig"), StringData: map[string]string{"value": fmt.Sprintf(
		"{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", workload.URL)}})
	v, n := s.addLiveServer("host-0")
	n.remove()
	// With an owner, a Secret that many hosts share would go with the first of them.
	s.assertUnwritten(v.secret, n.data)
}

func TestAMachineThatIsDeletedAndAppliedAgainStartsAfresh(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	first := s.addNode("m")
	old := v.deploy()

	// As kubectl delete -f does, with no wait in between.
	for _, obj := range []client.Object{s.cluster, first.data, first.machine, first.owner} {
		s.delete(obj)
	}
	s.awaitGone(first.machine)
	assert.False(t, v.bmc.PoweredOn())

	s.create(&clusterv1.Cluster{ObjectMeta: s.named(s.cluster.Name), Spec: s.cluster.Spec})
	second := s.addNode("m")
	second.awaitPhase(infrav1.PhaseInspecting)
	assert.Equal(t, http.StatusUnauthorized, v.bootstrapStatus(old))
	second.provision()
	assert.Equal(t, []string{"On", "ForceOff", "On"}, v.bmc.Resets())
	v.awaitHistory(available, inUse, inspecting, deploying, available, inUse, inspecting, deploying, ready)
}

func TestInspectionTimeout(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.Timeouts.Inspection = time.Second })
	v := s.addServer("host-0")
	n := s.addNode("m")

	n.awaitFailure(infrav1.InspectionTimedOutReason)
	v.awaitState(failed)
	assert.Equal(t, infrav1.InspectionPhaseTimeout, v.host.Status.InspectionPhase)

	v.breakBMC()
	v.setFault(nil)
	v.awaitConnection(infrav1.RedfishConnectedReason)
	assert.Equal(t, infrav1.InspectionTimedOutMessage, v.host.Status.ErrorMessage, "a failed run outlasts a BMC outage")
	v.await(v.host, func(c *assert.CollectT) {
		assert.True(c, v.host.Status.Bootstrap.ExpiresAt.Time.Before(time.Now().Add(6*time.Minute)), "the token's life is cut")
	})

	n.remove()
	assert.Equal(t, []string{"On", "ForceOff"}, v.bmc.Resets())
	v.awaitHistory(available, inUse, inspecting, failed, available)

	s.opts.Timeouts.Inspection = time.Hour
	s.restart()
	spare := s.addServer("host-1")
	assert.Same(t, spare, s.addNode("next").claimed(), "a host whose run failed is claimed last")
	last := s.addNode("last")
	assert.Same(t, v, last.provision())
	last.remove()
	v.awaitState(available)
	assert.NotContains(t, v.host.Annotations, infrav1.LastRunFailedAnnotation)
}

func TestDeploymentTimeout(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.Timeouts.Deployment = time.Second })
	v := s.addServer("host-0")
	n := s.addNode("m")
	i := v.deploy()

	n.awaitFailure(infrav1.DeploymentTimedOutReason)
	assert.Equal(t, http.StatusNotFound, v.bootstrapStatus(i))
	n.remove()
	assert.Equal(t, []string{"On", "ForceOff"}, v.bmc.Resets())
	v.awaitHistory(available, inUse, inspecting, deploying, available)
}

func TestAnEarlyFailureReportIsHeldAndAPausedHostLosesNoCallback(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m")
	i := v.netboot()

	s.annotate(v.host, clusterv1.PausedAnnotation, "true")
	require.NoError(t, i.Report(t.Context(), v.report))
	require.NoError(t, i.Failed(t.Context(), wire.Failure{Reason: "no eligible disk"}))
	require.NoError(t, i.Provisioned(t.Context()))
	s.await(n.machine, func(c *assert.CollectT) {
		assert.Contains(c, conditions.GetMessage(n.machine, clusterv1.ReadyCondition), "paused")
	})
	require.NoError(t, s.reread(v.host))
	assert.Nil(t, v.host.Status.InspectionReport)

	s.annotate(v.host, clusterv1.PausedAnnotation, "")
	assert.Contains(t, n.awaitFailure(infrav1.DeploymentFailedReason), "no eligible disk")
	v.awaitHistory(available, inUse, inspecting, deploying, failed)
}

func TestARejectedServerGetsNoBootstrapData(t *testing.T) {
	for name, tc := range map[string]struct {
		change          func(*server)
		reason, message string
	}{
		"too small": {
			func(v *server) { v.report.Memory[0].Capacity = "4GiB" },
			infrav1.HardwareRequirementsNotMetReason, "4 GB of memory where 8 are required",
		},
		"another server": {
			func(v *server) { v.report.SerialNumber, v.report.NICs[0].MACAddress = "SN-other", "52:54:00:00:00:ff" },
			infrav1.InspectionFailedReason, "SN-host-0, MAC 52:54:00:00:00:01; the report has serial number SN-other",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestEnv(t)
			v := s.addServer("host-0", tc.change)
			n := s.addNode("m", func(n *node) { n.machine.Spec.HardwareRequirements = &infrav1.HardwareRequirements{MinMemoryGB: 8} })
			i := v.inspect()

			assert.Contains(t, n.awaitFailure(tc.reason), tc.message)
			assert.Equal(t, http.StatusNotFound, v.bootstrapStatus(i))
			n.remove()
			v.awaitHistory(available, inUse, inspecting, available)
		})
	}
}

func TestAHostIsNotBootedUntilNothingStandsInTheWay(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.InspectorKernelArgs = []string{strings.Repeat("x", 500)} })
	v := s.addServer("host-0")
	squatter := v.tokenSecret()
	s.create(squatter)
	n := s.addNode("m", withoutData, func(n *node) {
		n.machine.Spec.TargetImageURL += strings.Repeat("x", 600) // Too long only with the manager's words.
	})

	n.awaitReady(infrav1.WaitingForBootstrapDataReason)
	v.awaitState(inUse)
	s.edit(n.owner, func() { n.owner.Spec.Bootstrap.DataSecretName = &n.data.Name })

	assert.Contains(t, n.awaitReady(infrav1.BootScriptInvalidReason), "too long")
	s.edit(n.machine, func() { n.machine.Spec.TargetImageURL = "http://127.0.0.1:1/os.raw" })

	n.awaitReady(infrav1.BootstrapCredentialsConflictReason)
	s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(true) })
	s.awaitReason(n.machine, clusterv1.PausedCondition, clusterv1.PausedReason)
	s.delete(squatter)
	assert.Empty(t, v.bmc.Writes())

	s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(false) })
	n.provision()
}

func TestAMissingBootstrapSecretFailsTheMachineUnbooted(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m", func(n *node) { n.owner.Spec.Bootstrap.DataSecretName = new("absent") })
	n.awaitFailure(infrav1.BootstrapDataUnavailableReason)
	v.awaitState(inUse)
	assert.Empty(t, v.bmc.Writes())
}

func TestForgedSignalsChangeNothing(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m")
	i := v.netboot()
	forge := func(annotations map[string]string) {
		t.Helper()
		v.await(v.host, func(c *assert.CollectT) { assert.Empty(c, signals(v.host)) })
		s.edit(v.host, func() { v.host.Annotations = annotations })
		v.await(v.host, func(c *assert.CollectT) { assert.Empty(c, signals(v.host)) })
	}
	// signed returns a genuine signal.
	signed := func(key, value string, report []byte) map[string]string {
		host := v.host.DeepCopy()
		credentials, err := token.Store{Client: env.Client}.Get(t.Context(), host)
		require.NoError(t, err)
		credentials.Sign(host, key, value, report)
		return host.Annotations
	}

	forge(map[string]string{infrav1.InspectionRequestAnnotation: infrav1.RequestInspectComplete})
	edited := signed(infrav1.InspectionRequestAnnotation, infrav1.RequestInspect, nil)
	edited[infrav1.InspectionRequestAnnotation] = infrav1.RequestTimeout
	forge(edited)
	forge(map[string]string{infrav1.BootstrapTokenAnnotation: "mine", infrav1.BootNonceAnnotation: "mine"})

	rewritten := &corev1.ConfigMap{
		ObjectMeta: token.OwnedMeta(v.host, infrav1.InspectionResultSuffix),
		Data:       map[string]string{infrav1.InspectionResultKey: `{"timestamp":"2026-01-01T00:00:00Z","model":"forged"}`},
	}
	s.create(rewritten)
	forge(signed(infrav1.InspectionResultRefAnnotation, rewritten.Name, []byte(`{"timestamp":"2026-01-01T00:00:00Z"}`)))
	assert.NoError(t, s.reread(rewritten), "the ConfigMap is left alone")
	assert.Nil(t, v.host.Status.InspectionReport)
	assert.Equal(t, inspecting, v.host.Status.State)

	require.NoError(t, i.Report(t.Context(), v.report))
	v.awaitState(deploying)
	stale := signed(infrav1.ProvisionedRequestAnnotation, infrav1.RequestProvisioned, nil)
	for key, value := range map[string]string{
		infrav1.ProvisionedRequestAnnotation: infrav1.RequestProvisioned, infrav1.ProvisionFailedRequestAnnotation: "forged",
	} {
		forge(map[string]string{key: value, key + infrav1.BindingSuffix: strings.Repeat("0", 64)})
	}

	n.remove()
	s.addNode("next")
	v.deploy()
	forge(stale)
	assert.Equal(t, deploying, v.host.Status.State)
	v.awaitHistory(available, inUse, inspecting, deploying, available, inUse, inspecting, deploying)
}

func TestAnUnreadableChecksumFileClaimsNothing(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	digest := ""
	n := s.addNode("m", func(n *node) {
		digest, n.machine.Spec.TargetImageDigest = n.machine.Spec.TargetImageDigest, ""
		n.machine.Spec.TargetImageDigestURL = "https://127.0.0.1:1/SHA256SUMS"
	})
	n.awaitReady(infrav1.WaitingForTargetImageDigestReason)
	require.NoError(t, s.reread(v.host))
	assert.Nil(t, v.host.Spec.ConsumerRef)
	assert.False(t, metav1.HasAnnotation(n.machine.ObjectMeta, infrav1.ClaimedHostAnnotation))

	s.edit(n.machine, func() { n.machine.Spec.TargetImageDigest, n.machine.Spec.TargetImageDigestURL = digest, "" })
	assert.Same(t, v, n.claimed())
}
