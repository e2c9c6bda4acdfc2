package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// pack takes objects off the API server as clusterctl move does on its source,
// and leaves in each what would travel. The manager must be stopped.
func (s *testEnv) pack(objects ...client.Object) {
	s.t.Helper()
	for _, obj := range objects {
		require.NoError(s.t, s.reread(obj))
		doomed := obj.DeepCopyObject().(client.Object)
		s.edit(doomed, func() { doomed.SetFinalizers(nil) })
		s.delete(doomed)
		obj.SetResourceVersion("")
		obj.SetUID("")
	}
}

// unpack creates a packed object, under its owner's new UID if it has an owner.
func (s *testEnv) unpack(obj, owner client.Object) {
	s.t.Helper()
	if owner != nil {
		obj.GetOwnerReferences()[0].UID = owner.GetUID()
	}
	s.create(obj)
}

func (v *server) tokenSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: v.named(v.host.Name + token.SecretSuffix)}
}

// awaitKeptReport returns the report once the token Secret holds it too.
func (v *server) awaitKeptReport() *infrav1.InspectionReport {
	v.t.Helper()
	v.await(v.host, func(c *assert.CollectT) {
		credentials, err := token.Store{Client: env.Client}.Get(v.t.Context(), v.host)
		require.NoError(c, err)
		require.NotNil(c, v.host.Status.InspectionReport)
		assert.Equal(c, v.host.Status.InspectionReport, credentials.KeptReport())
	})
	return v.host.Status.InspectionReport.DeepCopy()
}

func TestAMoveLosesNothingInAnyOrderOfArrival(t *testing.T) {
	for _, order := range []string{
		"credentials host token machine",
		"machine credentials host token",
		"host machine token",
	} {
		t.Run(order, func(t *testing.T) {
			s := newTestEnv(t)
			v, n := s.addLiveServer("host-0")
			report, tokenSecret, writes := v.awaitKeptReport(), v.tokenSecret(), v.bmc.Writes()
			tokenHash, addresses := v.host.Status.Bootstrap.TokenHash, n.machine.Status.Addresses

			s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(true) })
			s.manager.Stop()
			s.pack(n.machine, tokenSecret, v.host, v.secret)
			s.start()
			for name := range strings.FieldsSeq(order) {
				switch name {
				case "credentials":
					s.unpack(v.secret, nil)
				case "host":
					s.unpack(v.host, nil)
					v.await(v.host, func(c *assert.CollectT) { assert.NotEmpty(c, v.host.Status.State) })
				case "token":
					s.unpack(tokenSecret, v.host)
				case "machine":
					s.unpack(n.machine, nil)
				}
			}

			v.awaitState(ready)
			s.awaitReason(v.host, infrav1.HostInspectedCondition, infrav1.HostInspectedReason)
			assert.Equal(t, report, v.host.Status.InspectionReport)
			assert.Equal(t, tokenHash, v.host.Status.Bootstrap.TokenHash)
			s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(false) })
			n.awaitReady(clusterv1.ReadyReason)
			assert.Equal(t, addresses, n.machine.Status.Addresses)

			if !strings.Contains(order, "credentials") {
				assert.Contains(t, v.awaitConnection(infrav1.MissingCredentialsReason), v.secret.Name)
				s.unpack(v.secret, nil)
			}
			v.awaitConnection(infrav1.RedfishConnectedReason)
			assert.Equal(t, "SN-host-0", v.host.Status.HardwareDetails.SerialNumber)
			assert.Equal(t, writes, v.bmc.Writes())

			n.remove()
			assert.False(t, v.bmc.PoweredOn())
		})
	}
}

func TestAFreeHostKeepsItsReportThroughAMoveButIsInspectedAgain(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	tooBig := s.addNode("first", func(n *node) { n.machine.Spec.HardwareRequirements = &infrav1.HardwareRequirements{MinCPUCores: 64} })
	v.inspect()
	tooBig.awaitFailure(infrav1.HardwareRequirementsNotMetReason)
	tooBig.remove()
	report, tokenSecret := v.awaitKeptReport(), v.tokenSecret()

	s.manager.Stop()
	s.pack(tokenSecret, v.host)
	s.unpack(v.host, nil)
	s.unpack(tokenSecret, v.host)
	s.start()
	v.awaitState(available)
	assert.Equal(t, report, v.host.Status.InspectionReport)
	s.awaitReason(v.host, infrav1.HostInspectedCondition, infrav1.HostReleasedReason)

	n := s.addNode("second")
	v.awaitState(inspecting)
	assert.Equal(t, infrav1.InspectionPhaseBooting, v.host.Status.InspectionPhase)
	v.report.Model = "upgraded"
	n.provision()
	assert.Equal(t, "upgraded", v.awaitKeptReport().Model)
}
