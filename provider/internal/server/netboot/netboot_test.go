package netboot_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootclient"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/server/netboot"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/httpservertest"
)

const peer, proxy = "127.0.0.2", "127.0.2.1"

// stage returns a first boot stage whose cache stays at the given hosts.
func stage(live client.Client, cached ...client.Object) http.Handler {
	return loggingStage(logr.Discard(), live, cached...)
}

func loggingStage(log logr.Logger, live client.Client, cached ...client.Object) http.Handler {
	return netboot.NewHandler(netboot.Config{
		Cache: fake.NewClientBuilder().WithScheme(fixture.Scheme()).WithObjects(cached...).
			WithIndex(&infrav1.PhysicalHost{}, netboot.MACIndex, netboot.MACs).
			WithIndex(&infrav1.PhysicalHost{}, bootclient.AddressIndex, bootclient.Addresses).
			WithIndex(&infrav1.Beskar7Machine{}, bootclient.AddressIndex, bootclient.Addresses).Build(),
		Client:         live,
		API:            "https://127.0.0.1:8082",
		Allowed:        httpserver.Networks{netip.MustParsePrefix("127.0.0.0/24")},
		TrustedProxies: httpserver.Networks{netip.MustParsePrefix(proxy + "/32")},
		Log:            log,
	})
}

func ask(t *testing.T, h http.Handler, from, mac string) *httptest.ResponseRecorder {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/netboot?mac="+mac, nil)
	r.RemoteAddr = from + ":1"
	r.Header.Set("X-Forwarded-For", peer)
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func assertLocalDisk(t *testing.T, w *httptest.ResponseRecorder) {
	t.Helper()
	assert.Equal(t, http.StatusOK, w.Code)
	assert.Contains(t, w.Body.String(), "sanboot --no-describe --drive 0x80")
	assert.Contains(t, w.Body.String(), "sanboot --no-describe --drive 0 --uuid ${efi/Beskar7Partition:string} ||")
	assert.True(t, strings.HasSuffix(w.Body.String(), "\nexit 1\n"), "UEFI goes on only after a failure")
	assert.NotContains(t, w.Body.String(), "chain")
}

func TestAHostThatWasJustClaimedGetsTheInspector(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	unclaimed := f.Host.DeepCopy()
	unclaimed.Spec.ConsumerRef, unclaimed.Status.State = nil, infrav1.StateAvailable

	var log strings.Builder
	h := loggingStage(funcr.New(func(_, line string) { log.WriteString(line) }, funcr.Options{Verbosity: 9}), f.Client, unclaimed)
	w := ask(t, h, peer, "52%3A54%3A00%3A00%3A00%3A0A")
	assert.True(t, strings.HasPrefix(w.Body.String(), "#!ipxe\n"))
	assert.Contains(t, w.Body.String(), "\nchain https://127.0.0.1:8082/api/v1/boot/ns/h/script?mac="+fixture.MAC+"&nonce="+f.Credentials().Nonce()+"\n")
	assert.Equal(t, "no-store", w.Header().Get("Cache-Control"))
	assert.False(t, f.Credentials().Consumed())
	assert.Contains(t, log.String(), fixture.MAC)
	assert.NotContains(t, log.String(), f.Credentials().Nonce())
}

func TestAForgedReportDoesNotKeepTheInspectorAway(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	f.Annotate(infrav1.InspectionResultRefAnnotation, f.Host.Name+infrav1.InspectionResultSuffix)
	assert.Contains(t, ask(t, stage(f.Client, f.Host), peer, fixture.MAC).Body.String(), "chain")
}

func TestAClientBehindATrustedProxyIsKnownByItsOwnAddress(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	require.NoError(t, token.Store{Client: f.Client}.Consume(t.Context(), f.Credentials(), peer, nil, time.Now()))
	assert.Contains(t, ask(t, stage(f.Client, f.Host), proxy, fixture.MAC).Body.String(), "chain")
}

func TestOtherRequestsAreRefusedWithoutARedirect(t *testing.T) {
	h := stage(nil)
	for request, want := range map[string]int{
		"GET //netboot": http.StatusNotFound, "GET /netboot/": http.StatusNotFound, "GET /": http.StatusNotFound,
		"POST /netboot": http.StatusMethodNotAllowed, "HEAD /netboot": http.StatusMethodNotAllowed,
	} {
		method, path, _ := strings.Cut(request, " ")
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), method, path, nil))
		assert.Equal(t, want, w.Code, request)
	}
}

func TestMACsHaveOneSpelling(t *testing.T) {
	host := fixture.Host("ns", "h")
	host.Spec.BootMACAddress = "52-54-00-00-00-0A"
	host.Status.HardwareDetails.MACAddresses = []string{"52:54:00:00:00:0a", "", "52:54:00:00:00:0b"}
	assert.Equal(t, []string{"52:54:00:00:00:0a", "52:54:00:00:00:0b"}, netboot.MACs(host))
}

// In each case the cache still shows a host that is waiting for the inspector.
func TestAnyOtherHostStartsItsDisk(t *testing.T) {
	for name, change := range map[string]func(*fixture.Run){
		"reported":     func(r *fixture.Run) { r.SignalReport([]byte("{}")) },
		"deploying":    func(r *fixture.Run) { r.SetState(infrav1.StateDeploying) },
		"provisioned":  func(r *fixture.Run) { r.SetState(infrav1.StateReady) },
		"released":     (*fixture.Run).Release,
		"deleted":      func(r *fixture.Run) { r.Delete(r.Host) },
		"machine gone": func(r *fixture.Run) { r.Delete(r.Machine) },
		"MAC changed":  func(r *fixture.Run) { r.Edit(r.Host, func() { r.Host.Spec.BootMACAddress = "" }) },
		"no nonce yet": func(r *fixture.Run) {
			r.Delete(&corev1.Secret{ObjectMeta: token.OwnedMeta(r.Host, token.SecretSuffix)})
		},
		"nonce used by another": func(r *fixture.Run) {
			require.NoError(t, token.Store{Client: r.Client}.Consume(t.Context(), r.Credentials(), "127.0.0.3", nil, time.Now()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.NewRun(t, fixture.FakeClient(), "ns")
			h := stage(f.Client, f.Host.DeepCopy())
			change(f)
			assertLocalDisk(t, ask(t, h, peer, fixture.MAC))
		})
	}
}

func TestAClientThatIsNotOneHostStartsItsDisk(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	for _, mac := range []string{"", "nonsense", "52:54:00:00:00:ff"} {
		assertLocalDisk(t, ask(t, stage(f.Client, f.Host), peer, mac))
	}
	duplicate := fixture.Host("other", "duplicate")
	duplicate.Status.HardwareDetails.MACAddresses = []string{fixture.MAC}
	assertLocalDisk(t, ask(t, stage(f.Client, f.Host, duplicate), peer, fixture.MAC))
}

func TestInAnOutageOnlyAProvisionedHostIsSentToItsDisk(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	down := fixture.Unreadable[*infrav1.PhysicalHost](f.Client)
	assert.Equal(t, http.StatusServiceUnavailable, ask(t, stage(down, f.Host), peer, fixture.MAC).Code)

	f.SetState(infrav1.StateReady)
	assertLocalDisk(t, ask(t, stage(down, f.Host), peer, fixture.MAC))
}

func TestClientsAreRestrictedAndLimited(t *testing.T) {
	f := fixture.NewRun(t, fixture.FakeClient(), "ns")
	h := stage(f.Client, f.Host)
	assert.Equal(t, http.StatusForbidden, ask(t, h, "127.0.1.2", fixture.MAC).Code)

	limited := false
	for range 100 {
		limited = limited || ask(t, h, peer, fixture.MAC).Code == http.StatusTooManyRequests
	}
	assert.True(t, limited)
}

// None of these requests is ever finished.
func TestTheListenerWaitsForNoBodyAndNoEndlessQuery(t *testing.T) {
	l := httpservertest.Start(t, stage(nil), httpservertest.LongLimits())
	for sent, want := range map[string]int{
		"GET /netboot?mac=" + strings.Repeat("[", 24<<10):                            http.StatusRequestHeaderFieldsTooLarge,
		"POST /netboot HTTP/1.1\r\nHost: h\r\nContent-Length: 1000000000000\r\n\r\n": http.StatusMethodNotAllowed,
		"GET /netboot HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{":             http.StatusOK,
	} {
		assert.Equal(t, want, l.Dial(peer).Send(sent).Status(), "%.40s", sent)
	}
}
