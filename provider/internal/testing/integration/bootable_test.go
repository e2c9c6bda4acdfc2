package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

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
