package integration

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func TestABMCThatTakesOnlySessions(t *testing.T) {
	var tokens sync.Map
	s := newTestEnv(t)
	v := s.register("host-0", func(v *server) {
		v.config.Sessions, v.config.Password = &fakebmc.Sessions{Limit: 1}, "not yet changed"
		v.fault = func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
			if token := r.Header.Get("X-Auth-Token"); token != "" {
				tokens.Store(token, nil)
			}
			bmc.ServeHTTP(w, r)
		}
	})
	v.awaitConnection(infrav1.RedfishConnectionFailedReason)

	// Any edit of the Secret earns another login.
	v.bmc.SetPassword(bmcPassword)
	s.annotate(v.secret, "edited", "true")
	v.awaitState(available)
	n := s.addNode("m")
	n.provision()
	s.eventually(func(c *assert.CollectT) { assert.Empty(c, v.bmc.OpenSessions()) })

	log := s.manager.Log()
	require.NotContains(t, log, bmcPassword)
	for token := range tokens.Range {
		assert.NotContains(t, log, token)
	}
}
