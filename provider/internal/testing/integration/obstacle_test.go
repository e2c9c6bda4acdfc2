package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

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
	v.bmc.SetFault(func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if r.Method == http.MethodPatch && len(v.bmc.Boots()) > 0 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		bmc.ServeHTTP(w, r)
	})
	n := s.addNode("m")
	v.awaitState(inspecting)
	n.remove()
	assert.Equal(t, []string{"On", "ForceOff"}, v.bmc.Resets())
	assert.Equal(t, http.MethodPatch, v.bmc.Writes()[2].Method, "the override is tried before the power")
	assert.Contains(t, s.awaitEvent(v.host, infrav1.ReleaseIncompleteEvent), "boot override could not be cleared")
}
