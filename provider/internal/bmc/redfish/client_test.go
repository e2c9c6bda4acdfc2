package redfish

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func TestProbe(t *testing.T) {
	r := newFixture(t, fakebmc.Config{SerialNumber: " SN\x1b1 ", PoweredOn: true, NICs: []fakebmc.NIC{
		{MAC: "52-54-00-00-00-0B", IPv4: "127.0.0.7"}, {MAC: "00:00:00:00:00:00"}, {MAC: "52:54:00:00:00:0a"},
	}}, nil)
	system := r.probe()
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
	r := newFixture(t, fakebmc.Config{}, serving(map[string]string{
		"/redfish/v1/":        `{"Systems":{"@odata.id":"/redfish/v1/Systems"},"Links":7}`,
		"/redfish/v1/Systems": `{"Members":[null,{"@odata.id":"/redfish/v1/Systems/1"}],"Members@odata.nextLink":"/redfish/v1/Systems"}`,
		fakebmc.SystemPath: `{"SerialNumber":17,"OperatingSystem":{"@odata.id":"/x"},"MemorySummary":{"TotalSystemMemoryGiB":"N/A"},
			"EthernetInterfaces":{"@odata.id":"/gone"},"PowerState":"Off","Model":"` + strings.Repeat("é", 500) + `"}`,
	}))
	system := r.probe()
	assert.Equal(t, "Off", system.PowerState)
	assert.Len(t, system.Details.Model, maxTextSize)
	assert.True(t, system.NICsUnknown)
}

// mistyped returns JSON values that put a string and a number at each place in a type.
func mistyped(t reflect.Type) []string {
	values := []string{`"N/A?"`, `7`}
	switch t.Kind() {
	case reflect.Slice:
		for _, value := range mistyped(t.Elem()) {
			values = append(values, "["+value+"]")
		}
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			for _, value := range mistyped(field.Type) {
				values = append(values, fmt.Sprintf("{%q:%s}", cmp.Or(name, field.Name), value))
			}
		}
	}
	return values
}

// A new version of gofish may add a field whose decoder stops at a mistyped value.
func TestNoMistypedPropertyStopsDecoding(t *testing.T) {
	for _, resource := range []reflect.Type{reflect.TypeFor[computerSystem](), reflect.TypeFor[ethernetInterface]()} {
		objects := mistyped(resource)[2:]
		require.NotEmpty(t, objects)
		for _, object := range objects {
			into := reflect.New(resource)
			assert.True(t, decode([]byte(strings.TrimSuffix(object, "}")+`,"Name":"last"}`), into.Interface()), object)
			assert.Equal(t, "last", into.Elem().FieldByName("Name").String(), object)
		}
	}
}

func TestFaultsAreClassified(t *testing.T) {
	const (
		network    = infrav1.BMCUnreachableReason
		connection = infrav1.RedfishConnectionFailedReason
		query      = infrav1.RedfishQueryFailedReason
	)
	fault := func(f fakebmc.Fault) func(*fixture) { return func(r *fixture) { r.SetFault(f) } }
	body := func(path, body string) func(*fixture) { return fault(serving(map[string]string{path: body})) }
	for name, tc := range map[string]struct {
		change func(*fixture)
		reason string
	}{
		"refused":         {func(r *fixture) { r.listener.Close() }, network},
		"early EOF":       {fault(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }), network},
		"502":             {fault(fakebmc.Status(http.StatusBadGateway)), network},
		"504":             {fault(fakebmc.Status(http.StatusGatewayTimeout)), network},
		"no such name":    {func(r *fixture) { r.dial = failingDial(&net.DNSError{Err: "no such host", IsNotFound: true}) }, network},
		"no route":        {func(r *fixture) { r.dial = failingDial(syscall.EHOSTUNREACH) }, network},
		"reset":           {func(r *fixture) { r.dial = failingDial(syscall.ECONNRESET) }, network},
		"half a reply":    {fault(raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")), network},
		"half a 401":      {fault(raw("HTTP/1.1 401 Unauthorized\r\nContent-Length: 99\r\n\r\n{")), connection},
		"not HTTP":        {fault(raw("SSH-2.0-dropbear\r\n")), query},
		"protocol switch": {fault(raw("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")), query},
		"huge header":     {fault(raw("HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2*maxHeaderSize) + "\r\n\r\n")), query},
		"gzip bomb":       {body(fakebmc.SystemPath, gzipped(`{"PowerState":"On"}`+strings.Repeat(" ", maxResponseSize))), query},
		"bad link":        {body("/redfish/v1/Systems", `{"Members":["/%zz"]}`), query},
		"503":             {fault(fakebmc.Status(http.StatusServiceUnavailable)), network},
		"401":             {fault(fakebmc.Status(http.StatusUnauthorized)), connection},
		"403":             {fault(fakebmc.Status(http.StatusForbidden)), connection},
		"untrusted":       {func(r *fixture) { r.conn.InsecureSkipVerify = false }, connection},
		"404":             {fault(fakebmc.Status(http.StatusNotFound)), query},
		"HTML":            {body("/redfish/v1/", "<html>"+password), query},
		"null":            {body(fakebmc.SystemPath, "null"), query},
		"no system":       {body("/redfish/v1/Systems", `{"Members":[]}`), query},
		"too large":       {body(fakebmc.SystemPath, `{"PowerState":"On"}`+strings.Repeat(" ", maxResponseSize)), query},
		"too deep":        {body(fakebmc.SystemPath, strings.Repeat("[", maxResponseSize)), query},
		"redirect loop":   {fault(located("/", answering(http.StatusFound, ""))), query},
		"not TLS": {func(r *fixture) {
			plain := httptest.NewServer(nil)
			r.t.Cleanup(plain.Close)
			r.conn.Address = strings.Replace(plain.URL, "http:", "https:", 1)
		}, connection},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, fakebmc.Config{}, nil)
			tc.change(r)
			first := r.probeFails(tc.reason)
			assert.Equal(t, first, r.probeFails(tc.reason))
		})
	}
}

func TestARedirectKeepsMethodAndBody(t *testing.T) {
	r := newFixture(t, fakebmc.Config{}, func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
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

func failingDial(err error) dialFunc {
	return func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: err}
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	_ = w.Close() // A buffer takes everything.
	return packed.String()
}

func TestTheDeadlineCoversTheBody(t *testing.T) {
	simulate(t, fakebmc.Config{}, func(t *testing.T, r *fixture) {
		r.SetFault(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			fmt.Fprint(w, "{")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		start := time.Now()
		r.probeFails(infrav1.BMCUnreachableReason)
		assert.Equal(t, 30*time.Second, time.Since(start))
	})
}

func TestAmongSeveralSystemsTheAddressMustPickOne(t *testing.T) {
	r := newFixture(t, quirky(fakebmc.GPUBoard), nil)
	for _, path := range []string{"", "/redfish/v1/Systems/", "/redfish/v1/Systems/typo"} {
		r.conn.Address = r.listener.URL + path
		message := requireReason(t, r.client().PowerOn(t.Context()), infrav1.RedfishQueryFailedReason)
		assert.Contains(t, message, "/redfish/v1/Systems/1, /redfish/v1/Systems/GPU")
	}
	assert.Empty(t, r.Writes())

	r.conn.Address = r.listener.URL + "/redfish/v1/systems/gpu"
	assert.Equal(t, "GPU baseboard", r.probe().Details.Model)
}

func TestAWrongSystemIsNotReplacedByTheOnlyOne(t *testing.T) {
	r := newFixture(t, fakebmc.Config{}, nil)
	r.conn.Address += "/redfish/v1/Systems/2"
	assert.Contains(t, requireReason(t, r.client().PowerOn(t.Context()), infrav1.RedfishQueryFailedReason), "has no system 2")
	assert.Empty(t, r.Writes())
}

func TestAddressesAsPeopleWriteThem(t *testing.T) {
	for _, prefix := range []string{"", "/rack-1"} {
		r := newFixture(t, fakebmc.Config{}, func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
			http.StripPrefix(prefix, bmc).ServeHTTP(w, r)
		})
		for _, path := range []string{
			"", "/", "/redfish", "/redfish/v1/", "//redfish/v1", "/redfish/v1/Systems", "/Redfish/V1/systems/1", fakebmc.SystemPath + "/",
		} {
			r.CutPower()
			r.conn.Address = r.listener.URL + prefix + path
			require.NoError(t, r.client().PowerOn(t.Context()), r.conn.Address)
			assert.True(t, r.PoweredOn())
		}
	}
}

func TestASystemThatIsListedTwiceIsOne(t *testing.T) {
	r := newFixture(t, fakebmc.Config{}, nil)
	r.SetFault(serving(map[string]string{
		"/redfish/v1/":        `{}`,
		"/redfish/v1/Systems": `{"Members":["redfish/v1/Systems/1",{"@odata.id":"` + r.listener.URL + `/redfish/v1/Systems/1/"}]}`,
	}))
	require.NoError(t, r.client().PowerOn(t.Context()))
}

func TestADraftOfRedfishWithUnescapedText(t *testing.T) {
	r := newFixture(t, fakebmc.Config{NICs: []fakebmc.NIC{{MAC: mac}}}, serving(map[string]string{
		fakebmc.SystemPath: "{\"SerialNumber\":\"SN1\xff\n\x00\"," +
			`"Power":"OFF","Links":{},"links":{"EthernetInterfaces":{"href":"/redfish/v1/Systems/1/EthernetInterfaces"}}}`,
	}))
	system := r.probe()
	assert.Equal(t, "Off", system.PowerState)
	assert.Equal(t, infrav1.HardwareDetails{SerialNumber: "SN1", MACAddresses: []string{mac}}, system.Details)
}

func TestAnEndlessCollectionIsCutOff(t *testing.T) {
	simulate(t, fakebmc.Config{}, func(t *testing.T, r *fixture) {
		r.SetFault(under(systemsPath, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			fmt.Fprintf(w, `{"Members":["/%d"],"Members@odata.nextLink":"%s"}`, len(r.Requests()), systemsPath)
		}))
		c := r.client()
		_, err := c.probe(t.Context())
		assert.Contains(t, requireReason(t, err, infrav1.RedfishQueryFailedReason), "64 systems")
		for range 10 {
			_, err = c.probe(t.Context())
		}
		assert.Contains(t, requireReason(t, err, infrav1.RedfishQueryFailedReason), "more than 500 requests")
		assert.Len(t, r.Requests(), maxRequests)
	})
}
