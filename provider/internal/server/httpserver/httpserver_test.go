package httpserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

func TestClientAddr(t *testing.T) {
	proxies, err := ParseNetworks([]string{"127.0.1.0/24", "::ffff:127.0.2.1", "::ffff:127.0.3.0/120"})
	require.NoError(t, err)
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"127.0.0.9:1", []string{"127.0.0.5"}, "127.0.0.9"},
		{"[::ffff:127.0.0.9]:1", nil, "127.0.0.9"},
		{"[::1%lo]:1", nil, "::1"},
		{"127.0.1.1:1", nil, "127.0.1.1"},
		{"127.0.1.1:1", []string{"127.0.0.4, 127.0.0.5 ,127.0.2.1"}, "127.0.0.5"},
		{"127.0.1.1:1", []string{"127.0.0.4", "127.0.0.5:4711"}, "127.0.0.5"},
		{"127.0.1.1:1", []string{"127.0.0.4, unknown"}, "127.0.1.1"},
		{"127.0.1.1:1", []string{"127.0.1.2"}, "127.0.1.1"},
		{"127.0.3.1:1", []string{"127.0.0.4"}, "127.0.0.4"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		assert.Equal(t, c.want, ClientAddr(r, proxies).String(), "%+v", c)
	}
}

func TestLimiterAllowsABurstAndThenOneASecond(t *testing.T) {
	var limiter Limiter
	now, client := time.Now(), netip.MustParseAddr("127.0.0.2")
	for range 5 {
		assert.True(t, limiter.Allow(client, now))
	}
	assert.False(t, limiter.Allow(client, now))
	assert.True(t, limiter.Allow(client.Next(), now))
	assert.True(t, limiter.Allow(client, now.Add(time.Second)))
	assert.False(t, limiter.Allow(client, now.Add(time.Second)))
}

func TestLimiterIsBoundedAndForgetsIdleClients(t *testing.T) {
	var limiter Limiter
	now, client := time.Now(), netip.MustParseAddr("127.0.0.1")
	for range maxClients {
		limiter.Allow(client, now)
		client = client.Next()
	}
	assert.False(t, limiter.Allow(client, now))
	assert.True(t, limiter.Allow(client, now.Add(time.Minute)))
	assert.Len(t, limiter.buckets, 1)
}

func TestAClosedConnectionMakesRoomAndThenAnIdleOne(t *testing.T) {
	open := newConnections(2)
	admit := func(state http.ConnState) context.Context {
		conn, _ := net.Pipe()
		ctx := open.admit(t.Context(), conn)
		open.track(conn, state)
		return ctx
	}
	oldest := admit(http.StateActive)
	admit(http.StateClosed)
	idle := admit(http.StateIdle)
	require.NoError(t, errors.Join(oldest.Err(), idle.Err()))

	admit(http.StateActive)
	assert.NoError(t, oldest.Err())
	assert.Error(t, idle.Err())
}

func TestTheDefaultTimeouts(t *testing.T) {
	s := new(Server).httpServer()
	assert.Equal(t, []time.Duration{5 * time.Second, 15 * time.Second, 15 * time.Second, time.Minute},
		[]time.Duration{s.ReadHeaderTimeout, s.ReadTimeout, s.WriteTimeout, s.IdleTimeout})
	assert.Less(t, DefaultLimits().Handler, s.WriteTimeout)
}

func TestServerFinishesARequestInFlight(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server := &Server{
		Address:        testenv.FreeAddress(t),
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certified.TLS.Certificates[0], nil },
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop()
		assert.Eventually(t, func() bool {
			conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", server.Address)
			return err != nil || conn.Close() != nil
		}, time.Minute, time.Millisecond, "the listener closes")
		assert.NoError(t, r.Context().Err())
		WriteSecret(w, "text/plain", []byte(r.Proto))
	})
	require.Error(t, server.Ready(nil))
	ended := make(chan error, 1)
	go func() { ended <- server.Start(ctx) }()
	require.Eventually(t, func() bool { return server.Ready(nil) == nil }, time.Minute, time.Millisecond)

	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}}
	_, body := testenv.Call(t, &http.Client{Transport: transport, Timeout: time.Minute}, http.MethodGet, "https://"+server.Address, "", "")
	assert.Equal(t, "HTTP/1.1", body)
	require.NoError(t, <-ended)
	assert.Error(t, server.Ready(nil))
}
