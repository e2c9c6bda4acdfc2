package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

func TestDeletingAForeignTokenSecretWakesTheMachine(t *testing.T) {
	s := newSite(t)
	v := s.addServer("host-0")
	foreign := v.tokenSecret()
	s.create(foreign)
	n := s.addNode("m")
	n.awaitReady(infrav1.BootstrapCredentialsConflictReason)
	// After this the host changes no more, so nothing else wakes the machine.
	v.await(v.host, func(c *assert.CollectT) { assert.Empty(c, v.host.Annotations) })
	s.addServer("host-1")
	s.delete(foreign)
	n.provision()
}

func TestATokenThatKubernetesRefusesToStoreIsReported(t *testing.T) {
	s := newSite(t)
	v := s.addServer("host-0")
	frozen := &corev1.Secret{ObjectMeta: token.OwnedMeta(v.host, token.SecretSuffix), Immutable: new(true)}
	s.create(frozen)
	n := s.addNode("m")
	assert.Contains(t, s.awaitEvent(n.machine, infrav1.CommandStoppedEvent), "immutable")
	assert.Empty(t, v.bmc.Boots())

	s.delete(frozen)
	n.provision()
}
