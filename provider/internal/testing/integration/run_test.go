package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestTheWrittenDiskIsKnownAfterAMoveAndToTheNextRun(t *testing.T) {
	s := newTestEnv(t)
	written := wire.Disk{Name: "sdb", SizeGB: 200, WWN: "0x5000c5", StableNames: []string{"/dev/disk/by-id/wwn-0x5000c5"}}
	v := s.addServer("host-0", func(v *server) {
		v.report.Features, v.report.TargetDiskError = []string{wire.FeatureDiskChoice}, "no disk to write"
		v.report.Disks = append(v.report.Disks, written)
	})

	refused := s.addNode("refused")
	i := v.inspect()
	assert.Contains(t, refused.awaitFailure(infrav1.DeploymentFailedReason), `rootDeviceHints: {wwn: "0x5000c5"}`)
	require.NoError(t, i.Failed(t.Context(), wire.Failure{Reason: "no disk to write"}))
	v.awaitState(failed)
	assert.Equal(t, http.StatusNotFound, v.bootstrapStatus(i))
	s.edit(v.host, func() { v.host.Spec.RootDeviceHints = &wire.DiskHints{WWN: "0x5000c5"} })
	refused.remove()

	v.report.TargetDisk, v.report.TargetDiskError = "sdb", ""
	n := s.addNode("m")
	i = v.deploy()
	assert.Equal(t, v.host.Spec.RootDeviceHints, i.params.DiskHints)
	require.NoError(t, i.Provisioned(t.Context()))
	n.awaitProvisioned()
	assert.Equal(t, &written, n.machine.Status.OSDisk)
	v.await(v.host, func(c *assert.CollectT) { assert.Contains(c, v.host.Annotations, infrav1.OSDiskAnnotation) })

	// A restore brings neither a status nor the token Secret.
	s.manager.Stop()
	s.pack(n.machine, v.tokenSecret(), v.host)
	v.host.Spec.RootDeviceHints = nil
	s.unpack(v.host, nil)
	s.unpack(n.machine, nil)
	s.start()
	n.awaitProvisioned()
	assert.Equal(t, &written, n.machine.Status.OSDisk)
	assert.Equal(t, "host-0", n.machine.Status.Host)

	n.remove()
	s.addNode("next")
	assert.Equal(t, "0x5000c5", v.netboot().params.LastDisk)
}

// The waits of these tests are shorter than a machine's poll, so a watch has to end them.
func TestAChangeOfItsSecretsWakesAMachine(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m", func(n *node) { n.data.Data["format"] = []byte("ignition") })
	assert.Contains(t, n.awaitReady(infrav1.BootstrapDataInvalidReason), "ignition")
	v.awaitState(inUse)
	assert.Empty(t, v.bmc.Writes())

	s.edit(n.data, func() { n.data.Data["format"] = []byte("cloud-config") })
	v.deploy()
	n.awaitPhase(infrav1.PhaseProvisioning)
	v.awaitKeptReport()
	secret := v.tokenSecret()
	s.edit(secret, func() { secret.Data["plaintext-token"] = []byte("other") })
	assert.Contains(t, n.awaitFailure(infrav1.DeploymentFailedReason), secret.Name)
}

func TestAWrongDigestDoesNotCountAgainstTheHost(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m")
	require.NoError(t, v.deploy().Failed(t.Context(), wire.Failure{Reason: "image digest mismatch"}))
	n.awaitFailure(infrav1.DeploymentFailedReason)
	assert.Equal(t, infrav1.CauseImage, n.machine.Status.FailureCause)
	n.remove()
	v.awaitState(available)
	assert.NotContains(t, v.host.Annotations, infrav1.LastRunFailedAnnotation)
}
