package callbackclient_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
)

// server is a callback server on in-memory connections, so that it runs on the
// clock of a synctest bubble.
type server struct {
	params   wire.Params
	listener *bufconn.Listener

	mu       sync.Mutex
	requests []string
	times    []float64
	// console holds what the client has logged, each line behind its time.
	console []string
}

// serve answers each request with the next handler, and then always with the last.
func serve(t *testing.T, script ...http.HandlerFunc) *server {
	t.Helper()
	certificate, ca := newCertificate(t)
	s := &server{
		params:   wire.Params{API: "https://manager.test/", Namespace: "ns", Host: "h", Token: "s3cret", CA: ca},
		listener: bufconn.Listen(64 << 10),
	}
	started := time.Now()
	web := http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		handler := script[min(len(s.requests), len(script)-1)]
		s.requests = append(s.requests, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization")+" "+string(body))
		s.times = append(s.times, time.Since(started).Seconds())
		s.mu.Unlock()
		handler(w, r)
	})}
	go func() {
		_ = web.Serve(tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	}()
	t.Cleanup(func() { require.NoError(t, web.Close()) })
	return s
}

func (s *server) client(t *testing.T) *callbackclient.Client {
	t.Helper()
	started := time.Now()
	client, err := callbackclient.New(s.params, callbackclient.Options{
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.listener.DialContext(ctx) },
		Logf: func(format string, args ...any) {
			line := fmt.Sprintf(format, args...)
			require.NotContains(t, line, s.params.Token)
			s.console = append(s.console, fmt.Sprint(time.Since(started), " ", line))
		},
	})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// seconds returns when each request came.
func (s *server) seconds() []float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.times
}

func newCertificate(t *testing.T) (certificate tls.Certificate, caPEM []byte) {
	t.Helper()
	authority, err := ca.New("test")
	require.NoError(t, err)
	certificate, err = authority.Certificate("manager.test")
	require.NoError(t, err)
	return certificate, authority.PEM()
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
	}
}

func data(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func disconnect(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
