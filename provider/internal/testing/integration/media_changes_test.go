package integration

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

const toolsImage = "https://127.0.0.1:1/tools.iso"

func TestAHostThatGoesBackToPXEAfterAFailedInsertOwnsItsBoot(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", usesMedia)
	v.reject(http.StatusBadRequest, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "InsertMedia") })
	n := s.addNode("first", serveInspector(t).forNode)
	assert.Contains(t, v.awaitConnection(infrav1.RedfishQueryFailedReason), "refused to insert")

	v.edit(v.host, func() { v.host.Spec.BootMethod = infrav1.BootMethodPXE })
	v.awaitState(infrav1.StateInspecting)
	require.NoError(t, s.reread(n.machine))
	current := run.ForMachine(v.host, n.machine)
	require.NoError(t, run.NewStore(env.Client).Load(t.Context(), current))
	assert.True(t, current.OwnsBoot(), "after a crash, the server would be taken for somebody else's")
	assert.Contains(t, current.Failure(s.opts.Timeouts).Message, "never asked for its boot script")
	n.provision()
	v.awaitEjected()
}

// recordMediumOnOldBoard gives the host the debt of a server that is no longer at its address.
func (v *server) recordMediumOnOldBoard() {
	v.t.Helper()
	v.annotate(v.host, infrav1.MediumAnnotation, `{"uuid": "5a0c1d2e-3f40-4152-8364-758697a8b9ca", "serialNumber": "SN-old-board"}`)
}

func showsNoName(v *server) { v.config.Quirks = append(v.config.Quirks, fakebmc.ShowsNoName) }

func TestTheDebtOfAnotherServerIsNoConsentToEject(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0", usesMedia, showsNoName)
	v.recordMediumOnOldBoard()
	v.bmc.SetMedium(toolsImage)
	v.lookAgain()
	v.awaitConnection(infrav1.VirtualMediaInUseReason)
	assert.NotNil(t, ownership.MediumOf(v.host), "the address may yet be corrected")
}

func TestARepinKeepsTheEjectOwed(t *testing.T) {
	for name, test := range map[string]struct {
		configure func(*server)
		left      bool
	}{
		"for a medium with the host's name": {func(*server) {}, false},
		"but not for one without a name":    {showsNoName, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestEnv(t)
			v := s.addServer("host-0", usesMedia, test.configure)
			v.recordMediumOnOldBoard()
			v.bmc.SetMedium("https://127.0.0.1:1/" + wire.MediaFile(s.namespace, "host-0"))
			v.annotate(v.host, infrav1.RepinAnnotation, "true")
			v.await(v.host, func(c *assert.CollectT) { assert.Nil(c, ownership.MediumOf(v.host)) })
			assert.Equal(t, test.left, v.bmc.Medium() != "")
		})
	}
}

func TestConsentToEjectCanBeWithdrawnWhileTheBaseImageIsFetched(t *testing.T) {
	asked, withdrawn := make(chan struct{}), make(chan struct{})
	ask := sync.OnceFunc(func() { close(asked) })
	images := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ask()
		select {
		case <-withdrawn:
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(baseImage))
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(images.Close)
	s := newTestEnv(t)
	v := s.addServer("host-0", usesMedia)
	v.annotate(v.host, infrav1.AllowEjectAnnotation, "true")
	v.bmc.SetMedium(toolsImage)
	s.addNode("first", func(n *node) { n.machine.Spec.InspectionImageURL = images.URL })
	s.eventually(func(c *assert.CollectT) {
		select {
		case <-asked:
		default:
			c.Errorf("the base image has not been asked for")
		}
	})
	v.annotate(v.host, infrav1.AllowEjectAnnotation, "")
	close(withdrawn)
	v.awaitConnection(infrav1.VirtualMediaInUseReason)
	assert.Empty(t, v.bmc.Writes())
}
