package bmcproxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

const (
	delay   = 50 * time.Millisecond
	timeout = 10 * time.Second
)

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// fixture is a BMC proxy before a BMC that echoes each request.
type fixture struct {
	traffic    atomic.Pointer[fault.Traffic]
	swap       atomic.Pointer[Swap]
	trusted    tls.Certificate
	asked      chan fault.Traffic
	bmc, front net.Listener
	client     *http.Client
	log, atBMC lines
}

// newCertificate returns one for the loopback address, and roots that trust no other.
func newCertificate(t *testing.T) (tls.Certificate, *x509.CertPool) {
	authority, err := ca.New("test")
	require.NoError(t, err)
	certificate, err := authority.Certificate("127.0.0.1")
	require.NoError(t, err)
	return certificate, authority.Pool()
}

func listen(t *testing.T) (net.Listener, netip.AddrPort) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, netip.MustParseAddrPort(listener.Addr().String())
}

func newFixture(t *testing.T, traffic fault.Traffic) *fixture {
	b := &fixture{asked: make(chan fault.Traffic, 100), log: make(lines, 10), atBMC: make(lines, 10)}
	b.traffic.Store(&traffic)
	p := &Proxy{Log: b.log, Decoy: netip.MustParseAddrPort("127.0.0.1:1")} // No redirect is followed.
	p.TLS = &tls.Config{}
	p.Trusted, p.TLS.RootCAs = newCertificate(t)
	p.Foreign, _ = newCertificate(t)
	p.Traffic = func() fault.Traffic {
		b.asked <- *b.traffic.Load()
		return *b.traffic.Load()
	}
	p.Swapped, b.trusted = b.swap.Load, p.Trusted
	b.bmc, p.BMC = listen(t)
	b.front, _ = listen(t)
	go func() { _ = p.Serve(b.front) }()
	go func() {
		_ = ServeTLS(b.bmc, func() *tls.Certificate { return &p.Trusted }, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, password, _ := r.BasicAuth()
			client, _, _ := net.SplitHostPort(r.RemoteAddr)
			b.atBMC <- client
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprintln(w, r.Method, r.RequestURI, password, string(body))
		})
	}()
	b.client = &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{
			RootCAs: p.TLS.RootCAs, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1),
		}},
	}
	return b
}

// post returns an answer's status, location and body, or else the error.
func (b *fixture) post(ctx context.Context) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://admin:sesame@"+b.front.Addr().String()+"/a%0Ab?c", strings.NewReader("{}"))
	response, err := b.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", response.Header.Get("Location"), string(body))
}

const (
	passed     = "202 POST /a%0Ab?c sesame {}"
	broken     = `500 {"error": {"code": "Base.1.0.InternalError"`
	redirected = "307 https://127.0.0.1:1/a%0Ab?c"
	untrusted  = "certificate signed by unknown authority"
)

func TestTraffic(t *testing.T) {
	for traffic, want := range map[fault.Traffic]string{
		{}:                             passed,
		{Delay: delay}:                 passed,
		{Status: 500}:                  broken,
		{Redirect: true}:               redirected,
		{ForeignCertificate: true}:     untrusted,
		{Delay: delay, Status: 500}:    broken,
		{Delay: delay, Redirect: true}: redirected,
		{Status: 500, Redirect: true}:  redirected,
		{ForeignCertificate: true, Delay: delay, Status: 500, Redirect: true}: untrusted,
	} {
		t.Run(fmt.Sprintf("%+v", traffic), func(t *testing.T) {
			b := newFixture(t, traffic)
			began := time.Now()
			require.Contains(t, b.post(t.Context()), want)
			if traffic.Delay > 0 && want != untrusted {
				assert.GreaterOrEqual(t, time.Since(began), delay)
			}
			switch want {
			case passed:
				assert.Equal(t, "127.0.0.2", <-b.atBMC, "not from where the lab's own requests come")
			case broken, redirected:
				require.Len(t, b.log, 1)
				assert.Regexp(t, `^\d{4}-\S+Z 127.0.0.1 "POST /a%0Ab HTTP/1.1" `+want[:3]+" -\n$", <-b.log)
			}
			assert.Empty(t, b.log)
			assert.Empty(t, b.atBMC)
		})
	}
}

func TestAChangeAffectsTheNextRequest(t *testing.T) {
	b := newFixture(t, fault.Traffic{})
	for _, step := range []struct {
		traffic fault.Traffic
		want    string
	}{{want: passed}, {fault.Traffic{ForeignCertificate: true}, untrusted}, {fault.Traffic{Status: 500}, broken}, {want: passed}} {
		b.traffic.Store(&step.traffic)
		assert.Contains(t, b.post(t.Context()), step.want)
	}
}

func TestASwappedBMCAnswersAndTakesOnlyThePasswordOfItsAddress(t *testing.T) {
	b := newFixture(t, fault.Traffic{})
	listener, other := listen(t)
	go func() {
		_ = ServeTLS(listener, func() *tls.Certificate { return &b.trusted }, func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			fmt.Fprint(w, "the other got ", password)
		})
	}()
	b.swap.Store(&Swap{BMC: other, Password: "sesame", ItsPassword: "its own"})
	assert.Equal(t, "200 the other got its own", b.post(t.Context()))
	b.swap.Store(&Swap{BMC: other, Password: "rotated", ItsPassword: "its own"})
	assert.Equal(t, "200 the other got sesame", b.post(t.Context()))
	assert.Empty(t, b.atBMC)
	b.swap.Store(nil)
	assert.Contains(t, b.post(t.Context()), passed)
}

func TestADeadBMCGivesNoAnswer(t *testing.T) {
	b := newFixture(t, fault.Traffic{Delay: delay})
	require.NoError(t, b.bmc.Close())
	assert.Regexp(t, "EOF|connection reset", b.post(t.Context()))
}

func TestARequestThatIsGivenUpIsLogged(t *testing.T) {
	b := newFixture(t, fault.Traffic{Delay: time.Hour})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go func() {
		<-b.asked // For the certificate.
		<-b.asked // For the request.
		giveUp()
	}()
	require.Contains(t, b.post(ctx), "canceled")
	select {
	case line := <-b.log:
		assert.Contains(t, line, `"POST /a%0Ab HTTP/1.1" 499 `)
	case <-time.After(timeout):
		t.Fatal("nothing was logged")
	}
	assert.Empty(t, b.atBMC)
}
