package bmcproxy

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/recording"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

const vendorsReset = "/redfish/v1/Systems/Self/Actions/ComputerSystem.Reset"

// replayed is a fake BMC with a recording.
type replayed struct {
	*fakebmc.BMC
	listener net.Listener
	address  netip.AddrPort
	replay   *Replay
	log      lines
}

func newReplayed(t *testing.T, password string, certificate tls.Certificate) replayed {
	recorded, err := recording.Read(strings.NewReader(`{"format": "` + recording.Format + `", "resources": {"/redfish/v1": {},
		"/redfish/v1/Systems": {"Members": ["/redfish/v1/Systems/Self"]}, "/redfish/v1/Systems/Self": {"Boot": {"BootSourceOverrideTarget": "None"}}}}`))
	require.NoError(t, err)
	r := replayed{BMC: fakebmc.New(fakebmc.Config{Username: "admin", Password: password}), log: make(lines, 10)}
	r.replay = &Replay{Log: r.log}
	r.replay.Replay, err = recording.NewReplay(recorded)
	require.NoError(t, err)
	r.listener, r.address = listen(t)
	go func() {
		_ = ServeTLS(r.listener, func() *tls.Certificate { return &certificate }, func(w http.ResponseWriter, request *http.Request) {
			assert.Contains(t, request.RemoteAddr, "127.0.0.1:", "the lab's own requests are no evidence")
			r.ServeHTTP(w, request)
		})
	}()
	return r
}

func TestAReplayLogsWhatTheClientSentAndTakesFaults(t *testing.T) {
	var (
		traffic atomic.Pointer[fault.Traffic]
		swap    atomic.Pointer[Swap]
		roots   *x509.CertPool
	)
	traffic.Store(&fault.Traffic{})
	p := &Proxy{Traffic: func() fault.Traffic { return *traffic.Load() }, Swapped: swap.Load}
	p.Trusted, roots = newCertificate(t)
	own, other := newReplayed(t, "sesame", p.Trusted), newReplayed(t, "another", p.Trusted)
	p.BMC, p.TLS, p.Replay, p.Log = own.address, &tls.Config{RootCAs: roots}, own.replay, own.log
	front, _ := listen(t)
	go func() { _ = p.Serve(front) }()
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}}
	powerOn := func() error {
		response, err := client.Post("https://admin:sesame@"+front.Addr().String()+vendorsReset, "", strings.NewReader(`{"ResetType": "On"}`))
		if err != nil {
			return err
		}
		return response.Body.Close()
	}

	traffic.Store(&fault.Traffic{Status: http.StatusInternalServerError})
	require.NoError(t, powerOn())
	assert.Contains(t, <-own.log, `" 500 `)
	traffic.Store(&fault.Traffic{})

	swap.Store(&Swap{BMC: other.address, Password: "sesame", ItsPassword: "another", Replay: other.replay})
	require.NoError(t, powerOn())
	assert.Contains(t, <-other.log, `"POST `+vendorsReset+` HTTP/1.1" 204 `)
	assert.True(t, other.PoweredOn())
	assert.False(t, own.PoweredOn())
	swap.Store(nil)

	require.NoError(t, powerOn())
	assert.Contains(t, <-own.log, `"POST `+vendorsReset+` HTTP/1.1" 204 `)
	assert.True(t, own.PoweredOn())

	require.NoError(t, own.listener.Close())
	require.Error(t, powerOn(), "a dead BMC gives no answer")
	assert.Empty(t, own.log)
}
