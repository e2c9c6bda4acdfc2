package redfish

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

const proxyPassword = "s3same"

// recordingProxy takes every request to one BMC, whatever name it is for.
type recordingProxy struct {
	*httptest.Server
	// status, unless zero, is the one with which it answers.
	status int

	mu   sync.Mutex
	seen []*http.Request
}

// behindProxy gives the fixture a proxy, and its BMC a name that only the proxy knows.
func (r *fixture) behindProxy(scheme string) *recordingProxy {
	p := &recordingProxy{}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		p.mu.Lock()
		p.seen = append(p.seen, req)
		p.mu.Unlock()
		switch {
		case p.status != 0:
			w.WriteHeader(p.status)
		case req.Method == http.MethodConnect:
			tunnel(r.t, w, r.listener.Listener.Addr().String())
		default:
			r.ServeHTTP(w, req)
		}
	}))
	p.Config.ErrorLog = log.New(io.Discard, "", 0)
	if scheme == "https" {
		p.StartTLS()
	} else {
		p.Start()
	}
	r.t.Cleanup(p.Close)

	var err error
	r.proxy, err = ParseProxy(strings.Replace(p.URL, "//", "//agent:"+proxyPassword+"@", 1))
	require.NoError(r.t, err)
	if scheme == "https" {
		r.proxy.roots = x509.NewCertPool()
		r.proxy.roots.AddCert(p.Certificate())
	}
	r.conn.Address = "https://bmc1.lab"
	return p
}

func (p *recordingProxy) requests() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

func tunnel(t testing.TB, w http.ResponseWriter, address string) {
	far, err := net.Dial("tcp", address)
	if !assert.NoError(t, err) {
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if !assert.NoError(t, err) {
		return
	}
	defer near.Close()
	fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(near, far) }()
	_, _ = io.Copy(far, near)
}

func TestParseProxy(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "",
		"http://proxy":                      "http://proxy:80",
		"HTTPS://proxy.example.com/\r\n":    "https://proxy.example.com:443",
		"http://agent:s3same%2F@[::1]:3128": "http://[::1]:3128",
	} {
		proxy, err := ParseProxy(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, proxy.String())
		assert.Equal(t, want != "", proxy.IsSet())
		assert.NotContains(t, fmt.Sprintf("%#v %+v", proxy, struct{ unexported Proxy }{proxy}), proxyPassword)
	}
	for text, cause := range map[string]string{
		"socks5://agent:s3same@squid":     "neither",
		"agent:s3same@squid:3128":         "neither",
		"http://agent:s3same@":            "no host",
		"http://agent:s3same@:3128":       "no host",
		"http://agent:s3same":             "bad port",
		"http://agent:s3same/x@squid":     "bad port",
		"http://agent:s3same@squid:":      "port that is not",
		"http://agent:s3same@squid:0":     "port that is not",
		"http://agent:s3same@squid:65536": "port that is not",
		"http://agent:s3same@squid/x":     "path",
		"http://agent:s3same@squid?":      "query",
		"http://agent:s3same@squid#":      "fragment",
	} {
		_, err := ParseProxy(text)
		require.ErrorContains(t, err, cause, text)
		assert.NotRegexp(t, "agent|s3same|squid", err.Error())
	}
}

func TestAProxyCarriesAllTraffic(t *testing.T) {
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("agent:"+proxyPassword))
	for _, scheme := range []string{"http", "https"} {
		for address, host := range map[string]string{"https://bmc1.lab": "bmc1.lab:443", "http://bmc1.lab": "bmc1.lab"} {
			t.Run(scheme+" to "+address, func(t *testing.T) {
				r := newFixture(t, fakebmc.Config{}, nil)
				proxy := r.behindProxy(scheme)
				r.conn.Address = address
				require.NoError(t, r.client().PowerOn(t.Context()))
				assert.True(t, r.PoweredOn())

				require.NotEmpty(t, proxy.requests())
				for _, req := range proxy.requests() {
					assert.Equal(t, host, req.Host, "the proxy resolves the name as it is written")
					assert.Equal(t, login, req.Header.Get("Proxy-Authorization"))
					if strings.HasPrefix(address, "https") {
						assert.Equal(t, http.MethodConnect, req.Method)
						assert.Empty(t, req.Header.Get("Authorization"))
					}
				}
			})
		}
	}
}

func TestAHostCannotWeakenTheCheckOfTheProxy(t *testing.T) {
	r := newFixture(t, fakebmc.Config{}, nil)
	proxy := r.behindProxy("https")
	r.proxy.roots = nil
	require.True(t, r.conn.InsecureSkipVerify)
	assert.Contains(t, r.probeFails(infrav1.RedfishConnectionFailedReason), "system roots")
	assert.Empty(t, proxy.requests())
}

func TestAFaultOfTheProxyIsNotTheBMCs(t *testing.T) {
	const network, connection = infrav1.BMCUnreachableReason, infrav1.RedfishConnectionFailedReason
	for name, tc := range map[string]struct {
		scheme          string
		status          int
		reason, message string
	}{
		"wrong login":          {"https", http.StatusProxyAuthRequired, connection, "password in the manager's --bmc-proxy"},
		"wrong login, as 401":  {"https", http.StatusUnauthorized, connection, "password in the manager's --bmc-proxy"},
		"wrong login, for all": {"http", http.StatusProxyAuthRequired, connection, "password in the manager's --bmc-proxy"},
		"forbidden":            {"https", http.StatusForbidden, connection, "Allow CONNECT"},
		"no way on":            {"https", http.StatusBadGateway, network, "The proxy cannot reach"},
		"down":                 {"https", 0, network, "Check the proxy"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, fakebmc.Config{}, nil)
			proxy := r.behindProxy("http")
			r.conn.Address = tc.scheme + "://bmc1.lab"
			if proxy.status = tc.status; tc.status == 0 {
				proxy.Close()
			}
			_, err := r.client().probe(t.Context())
			message := requireReason(t, err, tc.reason)
			assert.Contains(t, message, tc.message)
			assert.NotContains(t, message, proxyPassword)
			assert.False(t, hasStatus(err, http.StatusUnauthorized), "the BMC's account is in no danger")
		})
	}
}
