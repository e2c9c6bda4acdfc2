package integration

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/bootmedium/bootmediumtest"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

var baseImage = bootmediumtest.Base(100 << 10)

// inspectorDirectory serves a base image, and counts how often it has sent it.
type inspectorDirectory struct {
	url  string
	sent atomic.Int32
}

func serveInspector(t *testing.T) *inspectorDirectory {
	d := &inspectorDirectory{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/inspector/"+bootmedium.BaseFile {
			http.Error(w, "what only the manager may read", http.StatusNotFound)
			return
		}
		if w.Header().Set("ETag", `"1"`); r.Header.Get("If-None-Match") == "" {
			d.sent.Add(1)
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(baseImage))
	}))
	t.Cleanup(server.Close)
	d.url = server.URL + "/inspector"
	return d
}

func (d *inspectorDirectory) forNode(n *node) { n.machine.Spec.InspectionImageURL = d.url }

func usesMedia(v *server) {
	v.config.Media, v.host.Spec.BootMethod = &fakebmc.Media{}, infrav1.BootMethodVirtualMedia
}

// startFromMedia returns a node whose simulated server has booted its medium, and waits before its report.
func (s *testEnv) startFromMedia(configure ...func(*server)) (v *simulated, n *node, resume func()) {
	s.t.Helper()
	v = s.simulate("host-0", append([]func(*server){usesMedia}, configure...)...)
	resume = v.holdInspector(func() { n = s.addNode("first", serveInspector(s.t).forNode) })
	v.awaitState(infrav1.StateInspecting)
	return v, n, resume
}

func (v *server) awaitEjected() {
	v.t.Helper()
	v.await(v.host, func(c *assert.CollectT) { assert.NotContains(c, v.host.Annotations, infrav1.MediumAnnotation) })
	assert.Empty(v.t, v.bmc.Medium())
}

// mediaWrites returns the last word of each action that was sent to a drive.
func (v *server) mediaWrites() (actions []string) {
	for _, write := range v.bmc.Writes() {
		if _, action, ok := strings.Cut(write.Path, "/Actions/VirtualMedia."); ok {
			actions = append(actions, action)
		}
	}
	return actions
}

// expectNoKey searches all that an operator can read for the key of a medium.
func (s *testEnv) expectNoKey() {
	s.t.Helper()
	assert.NotRegexp(s.t, wire.MediaKeyPattern, s.manager.Log())
	for _, list := range []client.ObjectList{&infrav1.PhysicalHostList{}, &infrav1.Beskar7MachineList{}, &eventsv1.EventList{}} {
		require.NoError(s.t, env.Client.List(s.t.Context(), list, client.InNamespace(s.namespace)))
		text, err := json.Marshal(list)
		require.NoError(s.t, err)
		assert.NotRegexp(s.t, wire.MediaKeyPattern, string(text))
	}
}

func TestEveryKindOfRunBootsFromItsMedium(t *testing.T) {
	inspector := serveInspector(t)
	s := newTestEnv(t, func(o *manager.Options) { o.Inspectors.General = inspector.url })
	v := s.simulate("host-0", usesMedia, func(v *server) {
		v.config.SecureBoot, v.config.Quirks = new(true), []fakebmc.Quirk{fakebmc.CDNeedsMedium, fakebmc.ModeResetsSecureBoot}
	})
	v.awaitState(available)
	v.askInspection("1")
	v.awaitInspection("1")
	v.awaitEjected()
	assert.Equal(t, new(true), v.host.Status.SecureBoot)

	n := v.runNode("first", inspector.forNode, func(n *node) { n.machine.Spec.StaticIP = "127.0.0.9::127.0.0.1:8" })
	assert.Equal(t, "127.0.0.9::127.0.0.1:8", v.lastRun().StaticIP)
	v.awaitEjected()
	writes := len(v.bmc.Writes())
	s.restart()
	v.bmc.SetMedium("https://127.0.0.1:1/tools.iso")
	v.bmc.SetSecureBoot(false)
	v.lookAgain()
	v.await(v.host, func(c *assert.CollectT) { assert.Equal(c, new(false), v.host.Status.SecureBoot) })
	v.awaitConnection(infrav1.RedfishConnectedReason)
	assert.Len(t, v.bmc.Writes(), writes, "a node is left alone, and so is the medium that its operator has given it")
	v.bmc.SetMedium("")

	n.remove()
	v.awaitErased()
	v.awaitEjected()
	v.expectRuns(wire.ModeInspect, machineRun, wire.ModeErase)
	v.expectDisks(blank, foreign)
	assert.Equal(t, []string{fakebmc.BootMedium, fakebmc.BootMedium, fakebmc.BootDisk, fakebmc.BootMedium}, v.bmc.Boots())
	assert.Equal(t, slices.Repeat([]string{"InsertMedia", "EjectMedia"}, 3), v.mediaWrites())
	assert.EqualValues(t, 2, inspector.sent.Load(), "each manager fetches the base image once")
	s.expectNoKey()
}

func TestOnlyTheKeyOpensAMediumAndOnlyUntilTheReport(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.Media.HTTPBindAddress = testenv.FreeAddress(t) })
	v, n, resume := s.startFromMedia()
	url := v.bmc.Medium()
	status, whole := s.get(url, "")
	require.Equal(t, http.StatusOK, status)
	settings, err := bootmedium.Read(strings.NewReader(whole))
	require.NoError(t, err)
	assert.Equal(t, v.lastRun(), settings.Params)

	other := managertest.Options(t, s.namespace)
	other.BootstrapURLBase, other.Controllers = s.opts.BootstrapURLBase, manager.ControllersNone
	managertest.SupplyCertificate(t, &other)
	managertest.Start(t, s.api, other)
	_, again := s.get(strings.Replace(url, s.opts.CallbackBindAddress, other.CallbackBindAddress, 1), "")
	assert.True(t, whole == again, "another replica serves the same bytes")

	nonce := string(v.tokenSecret().Data["plaintext-boot-nonce"])
	for name, closed := range map[string]string{
		"another key":    wire.MediaURL(s.opts.BootstrapURLBase, s.namespace, "host-0", wire.MediaKeyPrefix+strings.Repeat("0", 32)),
		"the nonce":      wire.MediaURL(s.opts.BootstrapURLBase, s.namespace, "host-0", nonce),
		"without TLS":    strings.Replace(url, s.opts.BootstrapURLBase, "http://"+s.opts.Media.HTTPBindAddress, 1),
		"the boot route": wire.BootURL(s.opts.BootstrapURLBase, s.namespace, "host-0", nonce),
	} {
		status, _ := s.get(closed, "")
		assert.Equal(t, http.StatusNotFound, status, name)
	}
	_, first := s.get("https://"+s.opts.NetbootBindAddress+wire.NetbootPath+"?mac="+v.config.NICs[0].MAC, "")
	assert.Contains(t, first, "nothing to install")
	assert.Contains(t, s.manager.Log(), "another boot method")

	resume()
	n.awaitProvisioned()
	status, _ = s.get(url, "")
	assert.Equal(t, http.StatusNotFound, status)
	s.expectNoKey()
}

func TestAMediumOverHTTPNeedsConsent(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) {
		o.Media.HTTPBindAddress = testenv.FreeAddress(t)
		o.Media.HTTPURLBase = "http://" + o.Media.HTTPBindAddress
		o.Media.ImageURL = serveInspector(t).url + "/" + bootmedium.BaseFile
	})
	v := s.simulate("host-0", usesMedia, func(v *server) {
		v.host.Spec.VirtualMedia.Transport = infrav1.MediaOverHTTP
		v.secret.Annotations[infrav1.BMCInsecureTransportAnnotation] = "true"
	})
	assert.Contains(t, v.awaitConnection(infrav1.CredentialsNotAuthorizedReason), infrav1.BMCInsecureMediaAnnotation)
	assert.Empty(t, v.bmc.Writes())

	v.annotate(v.secret, infrav1.BMCInsecureMediaAnnotation, "true")
	v.runNode("first")
	assert.Contains(t, v.bmc.Writes()[0].Body, `"`+s.opts.Media.HTTPURLBase+"/media/")
}

func TestAForeignMediumIsEjectedOnlyWithConsent(t *testing.T) {
	s := newTestEnv(t)
	v := s.simulate("host-0", usesMedia)
	v.awaitState(available)
	// The manager has not seen it when it claims the host.
	v.bmc.SetMedium("https://user:theirs@127.0.0.1:1/tools.iso")
	n := s.addNode("first", serveInspector(t).forNode)
	message := v.awaitConnection(infrav1.VirtualMediaInUseReason)
	assert.Contains(t, message, infrav1.AllowEjectAnnotation)
	assert.NotContains(t, message, "theirs")
	n.awaitReady(infrav1.WaitingForBMCReason)
	assert.Empty(t, v.bmc.Writes())

	v.annotate(v.host, infrav1.AllowEjectAnnotation, "true")
	n.awaitProvisioned()
	v.awaitEjected()
	assert.Equal(t, []string{"EjectMedia", "InsertMedia", "EjectMedia"}, v.mediaWrites())
	assert.NotContains(t, v.host.Annotations, infrav1.AllowEjectAnnotation, "consent is spent")
}

func TestAnEjectThatCannotBeSentIsOwed(t *testing.T) {
	for name, end := range map[string]func(*simulated, *node){
		"the machine is provisioned": func(_ *simulated, n *node) { n.awaitPhase(infrav1.PhaseProvisioned) },
		"the host is released by force, and set to PXE": func(v *simulated, n *node) {
			n.awaitPhase(infrav1.PhaseProvisioned)
			n.forceRelease()
			v.edit(v.host, func() { v.host.Spec.BootMethod = "" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestEnv(t)
			v, n, resume := s.startFromMedia()
			v.breakBMC()
			resume()
			end(v, n)
			s.restart()
			require.NotEmpty(t, v.bmc.Medium())

			v.setFault(nil)
			v.awaitEjected()
			v.awaitEvent(v.host, infrav1.MediumEjectedEvent)
			assert.Equal(t, []string{"On"}, v.bmc.Resets())
		})
	}
}

func TestAFailedRunLosesItsMedium(t *testing.T) {
	s := newTestEnv(t)
	v := s.simulate("host-0", usesMedia)
	n := s.addNode("first", serveInspector(t).forNode, func(n *node) {
		n.machine.Spec.HardwareRequirements = &infrav1.HardwareRequirements{MinCPUCores: 1000}
	})
	n.awaitFailure(infrav1.HardwareRequirementsNotMetReason)
	v.awaitEjected()
	assert.True(t, v.bmc.PoweredOn(), "its console keeps the evidence")
}

func TestWithALastingOverrideTheMediumGoesBeforeTheOSIsWritten(t *testing.T) {
	s := newTestEnv(t)
	v, n, resume := s.startFromMedia(keepsItsOverride)
	v.breakBMC()
	resume()
	assert.Contains(t, n.awaitReady(infrav1.WaitingForBMCReason), "eject the medium")
	v.awaitState(infrav1.StateInspecting)

	v.setFault(nil)
	n.awaitProvisioned()
	v.sim.Wait()
	assert.Equal(t, []string{fakebmc.BootMedium, fakebmc.BootDisk}, v.bmc.Boots())
}

func TestTheMediumHasTheRunsNetwork(t *testing.T) {
	s := newTestEnv(t)
	s.startIPAM(firstIP)
	v := s.simulate("host-0", usesMedia)
	n := v.runNode("first", serveInspector(t).forNode, fromPool)
	network := string(v.sim.MediumNetwork())
	assert.Contains(t, network, firstIP+"/24")
	assert.Contains(t, network, "id: 7")

	v.holdErases()
	n.remove()
	v.nextErase()
	assert.Contains(t, string(v.sim.MediumNetwork()), firstIP+"/24", "the erase needs no DHCP either")
}

func TestAMissingBaseImageStopsTheBootBeforeAnyWrite(t *testing.T) {
	inspector := serveInspector(t)
	s := newTestEnv(t, func(o *manager.Options) { o.Inspectors.General = inspector.url + "/old" })
	v := s.addServer("host-0", usesMedia)
	v.askInspection("1")
	assert.Contains(t, v.awaitEvent(v.host, infrav1.BootMediumUnavailableReason), "HTTP 404")
	v.askInspection("")
	v.awaitRest()

	n := s.addNode("first", func(n *node) { n.machine.Spec.InspectionImageURL = inspector.url + "/private" })
	message := n.awaitReady(infrav1.BootMediumUnavailableReason)
	assert.Contains(t, message, "inspector.iso beside the inspector")
	assert.NotContains(t, message, "only the manager")
	assert.Empty(t, v.bmc.Writes())
}

func TestABMCThatQuotesTheMediumDoesNotRevealIt(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.Media.URLBase = "https://127.0.0.1:1" })
	v := s.simulate("host-0", usesMedia)
	n := s.addNode("first", serveInspector(t).forNode)
	assert.Contains(t, v.awaitConnection(infrav1.RedfishQueryFailedReason), "Failed fetching image from URL https://127.0.0.1:1/media/")
	n.awaitReady(infrav1.WaitingForBMCReason)
	s.expectNoKey()
	assert.Empty(t, v.bmc.Boots())
}

func TestAServerThatIsSwitchedOnWhileItsInsertFailsIsNotTakenForOurs(t *testing.T) {
	s := newTestEnv(t)
	v := s.simulate("host-0", usesMedia)
	v.reject(http.StatusBadRequest, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "InsertMedia") })
	n := s.addNode("first", serveInspector(t).forNode)
	assert.Contains(t, v.awaitConnection(infrav1.RedfishQueryFailedReason), "refused to insert")
	v.bmc.PowerOn()
	v.setFault(nil)
	n.awaitReady(infrav1.PowerOffNotAllowedReason)
	assert.Empty(t, v.bmc.Resets())

	v.bmc.CutPower()
	v.lookAgain()
	n.awaitProvisioned()
}

func TestAPXEHostWithSecureBootIsToldToUseMedia(t *testing.T) {
	s := newTestEnv(t)
	v := s.register("host-0", func(v *server) { v.config.SecureBoot = new(true) })
	assert.Contains(t, v.awaitConnection(infrav1.SecureBootNeedsVirtualMediaReason), "spec.bootMethod")
	assert.Equal(t, failed, v.host.Status.State)
	assert.Equal(t, new(true), v.host.Status.SecureBoot)

	v.edit(v.host, func() { v.host.Spec.BootMethod = infrav1.BootMethodVirtualMedia })
	v.awaitConnection(infrav1.VirtualMediaUnavailableReason)
	assert.Empty(t, v.bmc.Writes())

	v.edit(v.host, func() { v.host.Spec.BootMethod = infrav1.BootMethodPXE })
	v.annotate(v.host, infrav1.SignedNetworkBootAnnotation, "true")
	s.addNode("first").provision()
}
