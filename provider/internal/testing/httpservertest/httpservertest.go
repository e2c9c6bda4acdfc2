// Package httpservertest runs a handler behind the real listener, on loopback.
package httpservertest

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

// Timeout bounds every wait.
const Timeout = time.Minute

// Listener is a running server.
type Listener struct {
	Address string
	// TLS is what clients use.
	TLS *tls.Config

	t *testing.T
}

// LongLimits returns limits under which nothing times out during a test. So any
// answer that arrives shows that the server did not wait for a timeout.
func LongLimits() httpserver.Limits {
	limits := httpserver.DefaultLimits()
	limits.Header, limits.Body, limits.Handler, limits.Idle = time.Hour, time.Hour, time.Hour, time.Hour
	return limits
}

// Start serves until the test ends.
func Start(t *testing.T, handler http.Handler, limits httpserver.Limits) *Listener {
	t.Helper()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	server := &httpserver.Server{
		Address: testenv.FreeAddress(t), Handler: handler, Limits: limits,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certified.TLS.Certificates[0], nil },
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Start(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	require.Eventually(t, func() bool { return server.Ready(nil) == nil }, Timeout, time.Millisecond)

	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	return &Listener{Address: server.Address, TLS: &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}, t: t}
}

// Conn is a client's connection.
type Conn struct {
	*tls.Conn

	t       *testing.T
	answers *bufio.Reader
}

// Dial connects from a loopback address. The first use starts the handshake.
func (l *Listener) Dial(from string) *Conn {
	l.t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	raw, err := dialer.DialContext(l.t.Context(), "tcp", l.Address)
	require.NoError(l.t, err)
	l.t.Cleanup(func() { _ = raw.Close() })
	require.NoError(l.t, raw.SetDeadline(time.Now().Add(Timeout)))
	conn := tls.Client(raw, l.TLS)
	return &Conn{Conn: conn, t: l.t, answers: bufio.NewReader(conn)}
}

// Send writes text. A server that has hung up shows in what is read next.
func (c *Conn) Send(text string) *Conn {
	_, _ = io.WriteString(c, text)
	return c
}

// Status reads one whole answer.
func (c *Conn) Status() int {
	c.t.Helper()
	response, err := http.ReadResponse(c.answers, nil)
	require.NoError(c.t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(c.t, err)
	return response.StatusCode
}

// RequireClosed waits for the server to hang up.
func (c *Conn) RequireClosed() {
	c.t.Helper()
	_, err := io.Copy(io.Discard, c.NetConn())
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded, "the server keeps the connection")
}
