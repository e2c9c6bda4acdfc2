package bmc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/credentials"
	"github.com/beskar7-lab/beskar7/provider/internal/credentials/credentialstest"
)

const password = "hunter2"

// rig is a fake BMC on loopback, and a Secret that may be sent to it.
type rig struct {
	*fakebmc.BMC
	t        *testing.T
	listener *httptest.Server
	secrets  client.Reader
	conn     infrav1.RedfishConnection
	route
}

func newRig(t *testing.T, config fakebmc.Config, fault fakebmc.Fault) *rig {
	t.Helper()
	config.Username, config.Password = "admin", password
	r := &rig{t: t, BMC: fakebmc.New(config), route: route{dial: new(net.Dialer).DialContext}}
	r.SetFault(fault)
	r.listener = httptest.NewUnstartedServer(r.BMC)
	r.listener.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.listener.StartTLS()
	t.Cleanup(r.listener.Close)

	r.secrets = credentialstest.Secrets(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "login", Annotations: map[string]string{
			infrav1.BMCAddressesAnnotation: "127.0.0.1 bmc1.lab", infrav1.BMCInsecureTransportAnnotation: "true",
		}},
		Data: map[string][]byte{"username": []byte("admin"), "password": []byte(password)},
	})
	r.conn = infrav1.RedfishConnection{Address: r.listener.URL, CredentialsSecretRef: "login", InsecureSkipVerify: true}
	return r
}

func (r *rig) client() *Client {
	r.t.Helper()
	grant, err := credentials.Authorize(r.t.Context(), r.secrets, "ns", r.conn)
	require.NoError(r.t, err)
	c, err := newClient(r.t.Context(), grant, r.route, func(ctx context.Context) (context.Context, func(), error) {
		return ctx, func() {}, nil
	})
	require.NoError(r.t, err)
	r.t.Cleanup(c.close)
	return c
}

// requireReason returns the message.
func requireReason(t *testing.T, err error, reason string) string {
	t.Helper()
	var failure *Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, reason, failure.Reason, failure.Message)
	assert.NotContains(t, failure.Message, password)
	return failure.Message
}

// serving answers GETs of the given paths with fixed bodies.
func serving(bodies map[string]string) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if body, ok := bodies[r.URL.Path]; ok && r.Method == http.MethodGet {
			fmt.Fprint(w, body)
			return
		}
		bmc.ServeHTTP(w, r)
	}
}

// refusingWrites answers a write with the status that judge gives its body, unless that is zero.
func refusingWrites(judge func(body string) int) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if r.Method != http.MethodGet {
			if status := judge(string(body)); status != 0 {
				w.WriteHeader(status)
				return
			}
		}
		bmc.ServeHTTP(w, r)
	}
}

func TestProbe(t *testing.T) {
	r := newRig(t, fakebmc.Config{SerialNumber: " SN\x1b1 ", PoweredOn: true, NICs: []fakebmc.NIC{
		{MAC: "52-54-00-00-00-0B", IPv4: "127.0.0.7"}, {MAC: "00:00:00:00:00:00"}, {MAC: "52:54:00:00:00:0a"},
	}}, nil)
	system, err := r.client().probe(t.Context())
	require.NoError(t, err)
	assert.Equal(t, System{
		PowerState: "On",
		IPs:        []netip.Addr{netip.MustParseAddr("127.0.0.7")},
		Details: infrav1.HardwareDetails{
			Manufacturer: "Beskar7", Model: "Simulated server", SerialNumber: "SN1",
			MACAddresses: []string{"52:54:00:00:00:0a", "52:54:00:00:00:0b"},
			Status:       infrav1.HardwareStatus{Health: "OK", HealthRollup: "OK", State: "Enabled"},
		},
	}, system)
}

func TestProbeReadsOnlyWhatItNeeds(t *testing.T) {
	r := newRig(t, fakebmc.Config{}, serving(map[string]string{
		"/redfish/v1/":        `{"Systems":{"@odata.id":"/redfish/v1/Systems"},"Links":7}`,
		"/redfish/v1/Systems": `{"Members":[null,{"@odata.id":"/redfish/v1/Systems/1"}],"Members@odata.nextLink":"/redfish/v1/Systems"}`,
		fakebmc.SystemPath: `{"SerialNumber":17,"OperatingSystem":{"@odata.id":"/x"},"MemorySummary":{"TotalSystemMemoryGiB":"N/A"},
			"EthernetInterfaces":{"@odata.id":"/gone"},"PowerState":"Off","Model":"` + strings.Repeat("é", 500) + `"}`,
	}))
	system, err := r.client().probe(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "Off", system.PowerState)
	assert.Len(t, system.Details.Model, maxTextSize)
	assert.True(t, system.NICsUnknown)
}

func TestFaultsAreClassified(t *testing.T) {
	const (
		network    = infrav1.BMCUnreachableReason
		connection = infrav1.RedfishConnectionFailedReason
		query      = infrav1.RedfishQueryFailedReason
	)
	fault := func(f fakebmc.Fault) func(*rig) { return func(r *rig) { r.SetFault(f) } }
	body := func(path, body string) func(*rig) { return fault(serving(map[string]string{path: body})) }
	for name, tc := range map[string]struct {
		change func(*rig)
		reason string
	}{
		"refused":   {func(r *rig) { r.listener.Close() }, network},
		"early EOF": {fault(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }), network},
		"503":       {fault(fakebmc.Status(http.StatusServiceUnavailable)), network},
		"401":       {fault(fakebmc.Status(http.StatusUnauthorized)), connection},
		"403":       {fault(fakebmc.Status(http.StatusForbidden)), connection},
		"untrusted": {func(r *rig) { r.conn.InsecureSkipVerify = false }, connection},
		"404":       {fault(fakebmc.Status(http.StatusNotFound)), query},
		"HTML":      {body("/redfish/v1/", "<html>"+password), query},
		"null":      {body(fakebmc.SystemPath, "null"), query},
		"no system": {body("/redfish/v1/Systems", `{"Members":[]}`), query},
		"too large": {body(fakebmc.SystemPath, `{"PowerState":"On"}`+strings.Repeat(" ", maxResponseSize)), query},
		"too deep":  {body(fakebmc.SystemPath, strings.Repeat("[", maxResponseSize)), query},
		"redirect loop": {fault(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, "/", http.StatusFound)
		}), query},
		"not TLS": {func(r *rig) {
			plain := httptest.NewServer(nil)
			r.t.Cleanup(plain.Close)
			r.conn.Address = strings.Replace(plain.URL, "http:", "https:", 1)
		}, connection},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fakebmc.Config{}, nil)
			tc.change(r)
			_, first := r.client().probe(t.Context())
			_, second := r.client().probe(t.Context())
			assert.Equal(t, requireReason(t, first, tc.reason), requireReason(t, second, tc.reason))
		})
	}
}

func TestTheDeadlineCoversTheBody(t *testing.T) {
	c := newRig(t, fakebmc.Config{}, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		fmt.Fprint(w, "{")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}).client()
	c.transport.timeout = 200 * time.Millisecond
	_, err := c.probe(t.Context())
	requireReason(t, err, infrav1.BMCUnreachableReason)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestNothingIsSentOffTheOrigin(t *testing.T) {
	for name, target := range map[string]string{
		"other port":        "https://bmc1.lab:8443/x",
		"other host":        "https://bmc2.lab/x",
		"subdomain":         "https://a.bmc1.lab/x",
		"plain HTTP":        "http://bmc1.lab/x",
		"scheme-relative":   "//bmc2.lab/x",
		"glued to the host": "@bmc2.lab/x",
	} {
		faults := map[string]fakebmc.Fault{
			"system link": serving(map[string]string{"/redfish/v1/": `{"Systems":{"@odata.id":"` + target + `"}}`}),
			"NIC link":    serving(map[string]string{fakebmc.SystemPath: `{"PowerState":"On","EthernetInterfaces":{"@odata.id":"` + target + `"}}`}),
		}
		if strings.Contains(target, "//") {
			faults["redirect"] = func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				w.Header().Set("Location", target)
				w.WriteHeader(http.StatusTemporaryRedirect)
			}
		}
		for kind, fault := range faults {
			t.Run(kind+" to "+name, func(t *testing.T) {
				t.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
				r := newRig(t, fakebmc.Config{}, fault)
				r.conn.Address = "https://bmc1.lab"
				r.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
					if !assert.Equal(t, "bmc1.lab.:443", address, "only the BMC is dialled, by its absolute name") {
						return nil, errors.New("wrong address")
					}
					return new(net.Dialer).DialContext(ctx, network, r.listener.Listener.Addr().String())
				}
				_, err := r.client().probe(t.Context())
				assert.Contains(t, requireReason(t, err, infrav1.RedfishConnectionFailedReason), "another scheme, host or port")
			})
		}
	}
}

func TestARedirectKeepsMethodAndBody(t *testing.T) {
	r := newRig(t, fakebmc.Config{}, func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		path, moved := strings.CutPrefix(r.URL.Path, "/moved")
		if !moved {
			http.Redirect(w, r, "https://"+r.Host+"/moved"+path, http.StatusMovedPermanently)
			return
		}
		r.URL.Path = path
		bmc.ServeHTTP(w, r)
	})
	c := r.client()
	require.NoError(t, c.SetNetworkBoot(t.Context()))
	require.NoError(t, c.PowerOn(t.Context()))
	assert.Equal(t, []string{fakebmc.BootNetwork}, r.Boots())
}

func TestAmongSeveralSystemsTheAddressMustPickOne(t *testing.T) {
	r := newRig(t, fakebmc.Config{}, serving(map[string]string{
		"/redfish/v1/Systems": `{"Members":[{"@odata.id":"/redfish/v1/Systems/GPU"},{"@odata.id":"/redfish/v1/Systems/1"}]}`,
	}))
	message := requireReason(t, r.client().PowerOn(t.Context()), infrav1.RedfishQueryFailedReason)
	assert.Contains(t, message, "/redfish/v1/Systems/1, /redfish/v1/Systems/GPU")
	r.conn.Address = r.listener.URL + "/redfish/v1/Systems/typo"
	requireReason(t, r.client().PowerOn(t.Context()), infrav1.RedfishQueryFailedReason)
	assert.Empty(t, r.Writes())

	r.conn.Address = r.listener.URL + fakebmc.SystemPath + "/"
	require.NoError(t, r.client().PowerOn(t.Context()))
	assert.True(t, r.PoweredOn())
}

func TestABMCBehindAPathPrefix(t *testing.T) {
	r := newRig(t, fakebmc.Config{}, func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		http.StripPrefix("/rack-1", bmc).ServeHTTP(w, r)
	})
	r.conn.Address += "/rack-1/"
	require.NoError(t, r.client().PowerOn(t.Context()))
	assert.True(t, r.PoweredOn())
}

func TestTheOverrideIsSetAndClearedInAFormThatTheBMCTakes(t *testing.T) {
	has := strings.Contains
	unless := func(ok bool, status int) int {
		if ok {
			return 0
		}
		return status
	}
	for name, tc := range map[string]struct {
		fault  fakebmc.Fault
		target string
	}{
		"standard":     {nil, "None"},
		"refuses mode": {refusingWrites(func(b string) int { return unless(!has(b, "Mode"), 400) }), "None"},
		"needs mode":   {refusingWrites(func(b string) int { return unless(has(b, `Mode":"UEFI`), 400) }), "None"},
		"needs a device": {refusingWrites(func(b string) int {
			return max(unless(has(b, "Target"), 400), unless(!has(b, "None"), 500))
		}), "Hdd"},
		"refuses a target when disabling": {refusingWrites(func(b string) int { return unless(has(b, "Once") || !has(b, "Target"), 400) }), "Pxe"},
		"takes only a strong ETag": {func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
			w.Header().Set("ETag", `W/"1"`)
			if r.Method == http.MethodPatch && r.Header.Get("If-Match") != `"1"` {
				w.WriteHeader(http.StatusPreconditionFailed)
				return
			}
			bmc.ServeHTTP(w, r)
		}, "None"},
		"takes it on the settings object": {func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
			switch {
			case r.URL.Path == "/settings":
				r.URL.Path = fakebmc.SystemPath
				bmc.ServeHTTP(w, r)
			case r.Method == http.MethodPatch:
				w.WriteHeader(http.StatusBadRequest)
			default:
				serving(map[string]string{
					fakebmc.SystemPath: `{"PowerState":"Off","@Redfish.Settings":{"SettingsObject":{"@odata.id":"/settings"}}}`,
				})(w, r, bmc)
			}
		}, "None"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fakebmc.Config{}, tc.fault)
			c := r.client()
			require.NoError(t, c.SetNetworkBoot(t.Context()))
			assert.Equal(t, fakebmc.Override{Enabled: "Once", Target: "Pxe"}, r.Override())
			require.NoError(t, c.ClearBootOverride(t.Context()))
			assert.Equal(t, fakebmc.Override{Enabled: "Disabled", Target: tc.target}, r.Override())
		})
	}
}

func TestForceOffWaitsUntilOffIsSeen(t *testing.T) {
	var reads atomic.Int32
	r := newRig(t, fakebmc.Config{PoweredOn: true}, func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if r.URL.Path != fakebmc.SystemPath {
			bmc.ServeHTTP(w, r)
			return
		}
		switch reads.Add(1) {
		case 2:
			w.WriteHeader(http.StatusInternalServerError)
		case 3:
			fmt.Fprint(w, `{"PowerState":"PoweringOff"}`)
		default:
			bmc.ServeHTTP(w, r)
		}
	})
	require.NoError(t, r.client().ForceOff(t.Context()))
	assert.EqualValues(t, 4, reads.Load())
	require.NoError(t, r.client().ForceOff(t.Context()))
	assert.Equal(t, []string{"ForceOff"}, r.Resets(), "a server that is off gets no reset")
}

func TestARefusedPowerOnIsTriedAgain(t *testing.T) {
	var refused atomic.Bool
	r := newRig(t, fakebmc.Config{}, refusingWrites(func(string) int {
		if refused.Swap(true) {
			return 0
		}
		return http.StatusConflict
	}))
	require.NoError(t, r.client().PowerOn(t.Context()))
	assert.Len(t, r.Boots(), 1)
}

func TestShutdown(t *testing.T) {
	noGrace := refusingWrites(func(body string) int {
		if strings.Contains(body, "Graceful") {
			return http.StatusNotImplemented
		}
		return 0
	})
	for name, tc := range map[string]struct {
		deaf   bool
		fault  fakebmc.Fault
		grace  time.Duration
		resets []string
	}{
		"the OS obeys":       {false, nil, time.Hour, []string{"GracefulShutdown"}},
		"the OS hangs":       {true, nil, 300 * time.Millisecond, []string{"GracefulShutdown", "ForceOff"}},
		"the time is up":     {false, nil, -time.Second, []string{"ForceOff"}},
		"the BMC cannot ask": {false, noGrace, time.Hour, []string{"ForceOff"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fakebmc.Config{PoweredOn: true, IgnoresPowerButton: tc.deaf}, tc.fault)
			require.NoError(t, r.client().Shutdown(t.Context(), time.Now().Add(tc.grace)))
			assert.Equal(t, tc.resets, r.Resets())
		})
	}
}
