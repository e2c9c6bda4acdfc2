package callback_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

const serverUUID = "4c4c4544-0042-3010-8054-b7c04f4e3232"

var everyBearerRoute = append(slices.Clone(bearerRoutes), wire.RouteErase, wire.RouteEraseProgress, wire.RouteCleaned, wire.RouteCleanFailed)

// beginJob frees the host, and gives it a job. An empty mode stands for an inspection.
func (s *server) beginJob(mode infrav1.CleaningMode, request string) {
	s.Release()
	s.Edit(s.Host, func() {
		s.Host.Spec.Cleaning = &infrav1.Cleaning{Mode: mode}
		server := identity.FromBMC(s.Host.Spec.RedfishConnection.Address, infrav1.HardwareDetails{UUID: serverUUID})
		ownership.StoreJob(s.Host, ownership.NewJob(s.Host, server, mode, request))
	})
}

// startJob is beginJob, and takes the job's own credentials.
func (s *server) startJob(mode infrav1.CleaningMode, request string) {
	s.beginJob(mode, request)
	require.NoError(s.t, s.Store().KeepInspector(s.t.Context(), s.Host, "http://127.0.0.1:1/own"))
	credentials, err := s.Store().Issue(s.t.Context(), s.Host, token.Purpose(ownership.JobOf(s.Host).Mode), nil, fixture.Timeouts, s.now)
	require.NoError(s.t, err)
	s.token, s.nonce = credentials.Token(), credentials.Nonce()
}

func (s *server) addInstall(install installs.Install) {
	s.Edit(s.Host, func() { installs.Edit(s.Host, func(r *installs.Record) { r.Add(install) }) })
}

func TestATokenOpensOnlyTheRoutesOfItsOwnRun(t *testing.T) {
	erasing := []wire.Route{wire.RouteErase, wire.RouteEraseProgress, wire.RouteCleaned, wire.RouteCleanFailed}
	for name, tc := range map[string]struct {
		start func(*server)
		open  []wire.Route
	}{
		"a machine's":          {func(s *server) { s.SetState(infrav1.StateDeploying) }, append(slices.Clone(bearerRoutes), wire.RouteErase, wire.RouteEraseProgress)},
		"an erase's":           {func(s *server) { s.startJob(infrav1.CleaningOSDisk, "") }, erasing},
		"a clean's":            {func(s *server) { s.startJob(infrav1.CleaningMetadata, "") }, erasing},
		"an inspection's":      {func(s *server) { s.startJob("", "1") }, []wire.Route{wire.RouteInspection}},
		"the released claim's": {func(s *server) { s.beginJob(infrav1.CleaningOSDisk, "") }, nil},
		"an earlier job's":     {func(s *server) { s.startJob(infrav1.CleaningOSDisk, ""); s.beginJob(infrav1.CleaningOSDisk, "1") }, nil},
		"a job's after a claim": {func(s *server) {
			s.startJob(infrav1.CleaningFull, "")
			s.Edit(s.Host, func() { fixture.Claim(s.Host, s.Machine) })
		}, nil},
	} {
		for _, route := range everyBearerRoute {
			s := newServer(t)
			tc.start(s)
			if code := s.call(route, "{}").Code; slices.Contains(tc.open, route) {
				assert.Less(t, code, http.StatusMultipleChoices, "%s token at %s", name, route)
			} else {
				assert.Equal(t, http.StatusUnauthorized, code, "%s token at %s", name, route)
			}
		}
	}
}

func TestAFreeHostsScriptHasAModeAndNoTarget(t *testing.T) {
	for cleaning, mode := range map[infrav1.CleaningMode]string{
		"": "inspect", infrav1.CleaningOSDisk: "erase", infrav1.CleaningFull: "erase", infrav1.CleaningMetadata: "clean",
	} {
		s := newServer(t)
		s.startJob(cleaning, "1")
		assert.Equal(t, "#!ipxe\nkernel http://127.0.0.1:1/own/vmlinuz beskar7.api=https://127.0.0.1:8082 beskar7.namespace=ns beskar7.host=h"+
			" beskar7.token="+s.token+" beskar7.mode="+mode+" beskar7.ca=Q0E= BOOTIF=01-52-54-00-00-00-0a quiet\n"+
			"initrd http://127.0.0.1:1/own/initrd.img\nboot\n", s.boot(peer).Body.String())
	}
}

// The original's inspector asks for no order, so its script is the last chance to stop it.
func TestANarrowerModeStopsAnEraseBeforeTheControllerHasSeenIt(t *testing.T) {
	for _, mode := range []infrav1.CleaningMode{infrav1.CleaningOSDisk, infrav1.CleaningDisabled} {
		s := newServer(t)
		s.startJob(infrav1.CleaningMetadata, "")
		s.Edit(s.Host, func() { s.Host.Spec.Cleaning.Mode = mode })
		assert.Equal(t, http.StatusNotFound, s.boot(peer).Code, mode)
		assert.Equal(t, http.StatusConflict, s.call(wire.RouteErase, "{}").Code, mode)
	}
}

func TestTheOrderOfAFreeHost(t *testing.T) {
	for _, tc := range []struct {
		mode    infrav1.CleaningMode
		request string
		written bool
		want    string
	}{
		{infrav1.CleaningOSDisk, "", true, `{"scope":"installs","installs":[{"id":"os"}]}`},
		{infrav1.CleaningOSDisk, "", false, `{"scope":"installs"}`},
		{infrav1.CleaningOSDisk, "1", true, `{"scope":"installs","installs":[{"id":"os"}]}`},
		{infrav1.CleaningOSDisk, "1", false, `{"scope":"installs","anyInstall":true}`},
		{infrav1.CleaningMetadata, "", true, `{"scope":"metadata","installs":[{"id":"os"}]}`},
		{infrav1.CleaningFull, "", true, `{"scope":"all","installs":[{"id":"os"}]}`},
		{infrav1.CleaningFull, "1", true, `{"scope":"all"}`},
	} {
		s := newServer(t)
		if s.startJob(tc.mode, tc.request); tc.written {
			s.addInstall(installs.Install{Install: wire.Install{ID: "os"}})
		}
		// Only a release or a request widens an erase.
		s.Edit(s.Host, func() { s.Host.Spec.Cleaning.Mode = infrav1.CleaningFull })
		assert.JSONEq(t, tc.want, s.call(wire.RouteErase, `{"systemUUID":"`+serverUUID+`"}`).Body.String(), tc)
	}
}

func TestAnotherServerGetsNoOrderAndFailsTheErase(t *testing.T) {
	s := newServer(t)
	s.startJob(infrav1.CleaningFull, "")
	assert.Equal(t, http.StatusConflict, s.call(wire.RouteErase, `{"systemUUID":"4c4c4544-0099-3010-8054-b7c04f4e9999"}`).Code)
	assert.Equal(t, http.StatusUnauthorized, s.call(wire.RouteErase, `{"systemUUID":"`+serverUUID+`"}`).Code)

	s.call(wire.RouteCleanFailed, `{"reason":"the manager answered 409"}`)
	assert.Contains(t, s.Open().Host.Annotations[infrav1.ProvisionFailedRequestAnnotation], "came from another server")
}

func TestAMachinesRunErasesOnlyWhatCameBeforeItAndOnlyOnceValidated(t *testing.T) {
	s := newServer(t)
	s.addInstall(installs.Install{Install: wire.Install{ID: "old"}})
	assert.Contains(t, s.boot(peer).Body.String(), " beskar7.erase-owed=1 ")
	s.SetState(infrav1.StateInspecting)
	assert.Equal(t, http.StatusUnauthorized, s.call(wire.RouteErase, "{}").Code)

	s.addInstall(installs.Install{Install: wire.Install{ID: "own"}, Machine: s.Machine.UID})
	s.SetState(infrav1.StateDeploying)
	assert.JSONEq(t, `{"scope":"installs","installs":[{"id":"old"}]}`, s.call(wire.RouteErase, "{}").Body.String())
	s.SetState(infrav1.StateReady)
	assert.Equal(t, http.StatusUnauthorized, s.call(wire.RouteErase, "{}").Code)
}

func TestProgressIsCheckedAndMadeSafeToShow(t *testing.T) {
	s := newServer(t)
	s.startJob(infrav1.CleaningOSDisk, "")
	assert.Equal(t, http.StatusBadRequest, s.call(wire.RouteEraseProgress, `{"done":"half"}`).Code)
	assert.Equal(t, http.StatusAccepted, s.call(wire.RouteEraseProgress, `{"disk":"sda\u001b\n","done":1}`).Code)
	assert.Equal(t, wire.EraseProgress{Disk: "sda", Done: 1}, s.Credentials().Progress().EraseProgress)
}
