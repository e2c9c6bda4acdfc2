package checksum

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// site is a name in the certificate of httptest. It is never looked up.
	site  = "https://example.com"
	image = "http://127.0.0.1:1/images/os.raw?signature=x"
)

func serveFiles(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.URL.RawQuery)
	switch r.URL.Path {
	case "/sums":
		fmt.Fprintln(w, right+"  os.raw")
	case "/mirrored":
		fmt.Fprint(w, r.Referer()+right)
	case "/size":
		fmt.Fprint(w, right+strings.Repeat("\n", number-len(right)))
	case "/hops":
		if number == 0 {
			fmt.Fprint(w, right)
			return
		}
		http.Redirect(w, r, fmt.Sprint("/hops?", number-1), http.StatusFound)
	case "/to":
		http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
	case "/status":
		http.Error(w, "private", number)
	case "/text":
		fmt.Fprint(w, "private")
	case "/cut":
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, right)
	case "/header":
		w.Header().Set("Private", strings.Repeat("x", 2*maxFileSize))
		fmt.Fprint(w, right)
	case "/stall":
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // A return would end the body properly.
	}
}

// testResolver reaches a file server at the site's address, and dials nothing
// else outside loopback. It counts its connections.
func testResolver(t *testing.T, serverTLS *tls.Config) (*Resolver, *httptest.Server, *atomic.Int32) {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(serveFiles))
	server.TLS, server.Config.ErrorLog = serverTLS, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	r, dials := NewResolver(t.Context()), new(atomic.Int32)
	transport := r.client.Transport.(*http.Transport)
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	transport.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		if strings.EqualFold(address, "example.com:443") {
			address = server.Listener.Addr().String()
		}
		if !strings.HasPrefix(address, "127.0.0.1:") {
			t.Errorf("dialled %s", address)
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return r, server, dials
}

func setProxy(t *testing.T, proxy, except string) {
	t.Helper()
	for name, value := range map[string]string{"HTTPS_PROXY": proxy, "NO_PROXY": except} {
		t.Setenv(name, value)
		t.Setenv(strings.ToLower(name), value)
	}
}

func TestResolve(t *testing.T) {
	setProxy(t, "", "")
	r, mirror, _ := testResolver(t, nil)
	for _, path := range []string{"/sums", "/size?65536", "/hops?10", "/to?" + mirror.URL + "/mirrored", "/to?https://EXAMPLE.com:443/sums", ":443/to?https://example.com/sums"} {
		digest, _, err := r.await(t, site+path, image)
		assert.NoError(t, err, path)
		assert.Equal(t, "sha256:"+right, digest, path)
	}
	for url, want := range map[string]string{
		site + "/size?65537":                          "larger than 64 KiB",
		site + "/hops?11":                             "redirects",
		site + "/to?http://example.com:443/private":   "redirects",
		site + "/to?https://private@example.com/sums": "redirects",
		site + "/status?403":                          "HTTP 403",
		site + "/status?206":                          "HTTP 206",
		site + "/text":                                "not a list of checksums",
		site + "/cut":                                 "broke off",
		site + "/header":                              "cannot be reached",
		"https://me:private@example.com/sums":         "no user",
		"http://example.com/sums":                     "must be an https URL",
	} {
		_, _, err := r.await(t, url, image)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, strings.ToLower(err.Error()), "private")
	}
}

func TestTheServerMustBeTrustedAndModern(t *testing.T) {
	setProxy(t, "", "")
	r, server, _ := testResolver(t, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11})
	_, _, err := r.await(t, server.URL+"/sums", image)
	require.ErrorContains(t, err, "TLS 1.2")

	_, server, _ = testResolver(t, nil)
	_, _, err = NewResolver(t.Context()).await(t, server.URL+"/sums", image)
	assert.ErrorContains(t, err, "not trusted")
}

func TestAStalledDownloadIsGivenUp(t *testing.T) {
	setProxy(t, "", "")
	r, _, _ := testResolver(t, nil)
	require.Equal(t, 10*time.Second, r.client.Timeout)
	r.client.Timeout = 50 * time.Millisecond
	_, _, err := r.await(t, site+"/stall", image)
	assert.ErrorContains(t, err, "did not send the file within 50ms")
}

func TestAFailingServerIsSparedLongerEachTime(t *testing.T) {
	setProxy(t, "", "")
	r, _, dials := testResolver(t, nil)
	key := [2]string{site + "/status?404", image}
	for i, seconds := range []float64{30, 60, 120, 240, 300, 300} {
		_, retryAfter, _ := r.await(t, key[0], image)
		assert.Equal(t, seconds, retryAfter.Seconds())
		_, _, err := r.await(t, key[0], image)
		require.ErrorContains(t, err, "HTTP 404")
		require.EqualValues(t, i+1, dials.Load())

		over := r.failures[key]
		over.until = time.Now()
		r.failures[key] = over
	}
}

func TestProxyVariablesApply(t *testing.T) {
	var tunnels atomic.Int32
	var target atomic.Pointer[httptest.Server]
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnels.Add(1)
		assert.Equal(t, "CONNECT example.com:443", r.Method+" "+r.Host)
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", target.Load().Listener.Addr().String())
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	defer proxy.Close()

	for except, want := range map[string]int32{"": 1, "example.com": 0} {
		setProxy(t, proxy.URL, except)
		r, server, _ := testResolver(t, nil)
		target.Store(server)
		_, _, err := r.await(t, site+"/sums", image)
		require.NoError(t, err)
		assert.Equal(t, want, tunnels.Swap(0), "NO_PROXY=%s", except)
	}
}
