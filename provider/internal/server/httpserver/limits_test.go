package httpserver_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/httpservertest"
)

const (
	peer = "127.0.0.2"
	get  = "GET /read HTTP/1.1\r\nHost: h\r\n\r\n"
	soon = 50 * time.Millisecond
)

var routes = httpserver.Routes(map[string]http.HandlerFunc{
	"/read": func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
	"/hang": func(w http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		w.WriteHeader(http.StatusServiceUnavailable)
	},
})

func TestOnlyHTTP1OverModernTLS(t *testing.T) {
	l := httpservertest.Start(t, routes, httpservertest.LongLimits())
	l.TLS.NextProtos, l.TLS.MaxVersion = []string{"h2", "http/1.1"}, tls.VersionTLS12
	conn := l.Dial(peer)
	assert.Equal(t, http.StatusOK, conn.Send(get).Status())
	assert.Equal(t, "http/1.1", conn.ConnectionState().NegotiatedProtocol)

	l.TLS.MinVersion, l.TLS.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	assert.ErrorContains(t, l.Dial(peer).HandshakeContext(t.Context()), "protocol version")
}

func TestSlowClientsAreDropped(t *testing.T) {
	for name, c := range map[string]struct {
		limit func(*httpserver.Limits) *time.Duration
		sent  string
	}{
		"no handshake":    {func(l *httpserver.Limits) *time.Duration { return &l.Header }, ""},
		"half the header": {func(l *httpserver.Limits) *time.Duration { return &l.Header }, "GET /read HTTP/1.1\r\nHo"},
		"half the body":   {func(l *httpserver.Limits) *time.Duration { return &l.Body }, "POST /read HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{"},
		"idle":            {func(l *httpserver.Limits) *time.Duration { return &l.Idle }, get},
	} {
		t.Run(name, func(t *testing.T) {
			limits := httpservertest.LongLimits()
			*c.limit(&limits) = soon
			conn := httpservertest.Start(t, routes, limits).Dial(peer)
			if c.sent != "" {
				conn.Send(c.sent)
			}
			conn.RequireClosed()
		})
	}
}

func TestAHungHandlerStillAnswers(t *testing.T) {
	limits := httpservertest.LongLimits()
	limits.Handler = soon
	conn := httpservertest.Start(t, routes, limits).Dial(peer)
	assert.Equal(t, http.StatusServiceUnavailable, conn.Send("GET /hang HTTP/1.1\r\nHost: h\r\n\r\n").Status())
}

// None of these requests is ever finished.
func TestARefusalDoesNotWaitForTheRestOfTheRequest(t *testing.T) {
	l := httpservertest.Start(t, routes, httpservertest.LongLimits())
	for sent, want := range map[string]int{
		"GET /read HTTP/1.1\r\nX: " + strings.Repeat("x", 24<<10):                 http.StatusRequestHeaderFieldsTooLarge,
		"GET /" + strings.Repeat("x/", 12<<10):                                    http.StatusRequestHeaderFieldsTooLarge,
		"POST /other HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{":           http.StatusNotFound,
		"POST /other HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1":  http.StatusNotFound,
		"OPTIONS * HTTP/1.1\r\nHost: h\r\nContent-Length: 1000000000000\r\n\r\n{": http.StatusNotFound,
	} {
		assert.Equal(t, want, l.Dial(peer).Send(sent).Status(), "%.40s", sent)
	}
}

func TestAConnectionIsKeptAfterAWholeBody(t *testing.T) {
	conn := httpservertest.Start(t, routes, httpservertest.LongLimits()).Dial(peer)
	for range 2 {
		assert.Equal(t, http.StatusOK, conn.Send("POST /read HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{}").Status())
	}
}

func TestAFloodOfConnectionsDisplacesOnlyItsOwn(t *testing.T) {
	const flood = 10
	limits := httpservertest.LongLimits()
	limits.Connections = 4
	started, ended := make(chan struct{}), make(chan struct{}, flood)
	l := httpservertest.Start(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			started <- struct{}{}
			select {
			case <-r.Context().Done():
				ended <- struct{}{}
			case <-t.Context().Done():
			}
		}
	}), limits)
	honest := l.Dial(peer)
	require.Equal(t, http.StatusOK, honest.Send(get).Status())

	var held []*httpservertest.Conn
	for range flood {
		// With a body unread, net/http does not notice that a connection was closed.
		held = append(held, l.Dial("127.0.0.3").Send("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n"))
		<-started
	}
	displaced := flood - (limits.Connections - 1)
	for _, conn := range held[:displaced] {
		conn.RequireClosed()
	}
	require.Eventually(t, func() bool { return len(ended) == displaced }, httpservertest.Timeout, time.Millisecond)
	assert.Equal(t, http.StatusOK, honest.Send(get).Status())
	assert.Equal(t, http.StatusOK, l.Dial("127.0.0.4").Send(get).Status())
}
