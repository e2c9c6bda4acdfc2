package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// No garbage collector runs here, which is what a host meets when that misses a deletion.
func TestARestoredHostIsErasedThoughItsOldTokenSecretStayed(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addSimulatedNode()
	old := v.tokenSecret()
	require.NoError(t, s.reread(old))

	s.manager.Stop()
	s.pack(v.host)
	s.unpack(v.host, nil)
	s.start()
	v.awaitState(infrav1.StateReady)
	n.remove()
	v.awaitErased()
	v.expectDisks(blank, foreign)

	secret := v.tokenSecret()
	require.NoError(t, s.reread(secret))
	assert.NotEqual(t, old.UID, secret.UID)
	v.runNode("next")
}

func TestAFreeHostNamesTheForeignSecretThatHoldsUpItsErase(t *testing.T) {
	s := newTestEnv(t, withInspector)
	v := s.simulate("host-0")
	inTheWay := v.tokenSecret()
	s.create(inTheWay)
	v.awaitRest()
	v.askCleaning("now")
	assert.Contains(t, s.awaitEvent(v.host, infrav1.BootstrapCredentialsConflictReason), inTheWay.Name)
	s.delete(inTheWay)
	v.awaitErased()
}
