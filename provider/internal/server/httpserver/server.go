// Package httpserver holds what the manager's listeners for servers share:
// the HTTPS settings, the client's address, and the bounds on what a client can cost.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
)

const (
	drainTimeout  = 5 * time.Second
	maxHeaderSize = 16 << 10
)

// Limits bound what clients can hold on to.
type Limits struct {
	// Header is the time for the TLS handshake, and again for a request's headers.
	Header time.Duration
	// Body is the time to read a request, and the time to answer it.
	Body time.Duration
	// Handler is shorter than Body, which leaves time to answer 503 when Kubernetes hangs.
	Handler time.Duration
	Idle    time.Duration
	// Connections is how many may be open at once.
	Connections int
}

// DefaultLimits returns the timeouts that inspectors expect.
func DefaultLimits() Limits {
	return Limits{Header: 5 * time.Second, Body: 15 * time.Second, Handler: 13 * time.Second, Idle: time.Minute, Connections: 1024}
}

// Server is an HTTPS listener that runs on every replica, leader or not. It
// speaks only HTTP/1.1, as its clients do.
type Server struct {
	Address string
	Handler http.Handler
	// GetCertificate is nil for the one listener without TLS, which serves virtual media.
	GetCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Log            logr.Logger
	// Limits are DefaultLimits if they are zero.
	Limits Limits

	serving atomic.Bool
}

// Start serves until ctx ends, and then lets the requests in flight finish.
func (s *Server) Start(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return fmt.Errorf("%w; free that port or choose another", err)
	}
	server := s.httpServer()
	failed := make(chan error, 1)
	go func() {
		if s.GetCertificate == nil {
			failed <- server.Serve(listener)
		} else {
			failed <- server.ServeTLS(listener, "", "")
		}
	}()
	s.serving.Store(true)
	defer s.serving.Store(false)
	s.Log.Info("Serving", "address", listener.Addr().String())

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		return server.Close()
	}
	return nil
}

func (s *Server) httpServer() *http.Server {
	limits := cmp.Or(s.Limits, DefaultLimits())
	open := newConnections(limits.Connections)
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), limits.Handler)
			defer cancel()
			r = r.WithContext(ctx)
			if r.ContentLength != 0 {
				w.Header().Set("Connection", "close")
				r.Body = keepAliveAtEnd{r.Body, w.Header()}
			}
			s.Handler.ServeHTTP(w, r)
		}),
		DisableGeneralOptionsHandler: true,
		Protocols:                    &protocols,
		TLSConfig:                    &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.GetCertificate},
		ReadHeaderTimeout:            limits.Header,
		ReadTimeout:                  limits.Body,
		WriteTimeout:                 limits.Body,
		IdleTimeout:                  limits.Idle,
		MaxHeaderBytes:               maxHeaderSize,
		ConnContext:                  open.admit,
		ConnState:                    open.track,
		// A failed handshake is the only trace of a server that distrusts our CA.
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(s.Log), slog.LevelInfo),
	}
}

// keepAliveAtEnd is a body whose connection is used again only if it is read to
// its end. Otherwise net/http would wait for the rest before it sent a refusal.
type keepAliveAtEnd struct {
	io.ReadCloser

	answer http.Header
}

func (b keepAliveAtEnd) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.answer.Del("Connection")
	}
	return n, err
}

// NeedLeaderElection tells the manager to start the server on every replica.
func (*Server) NeedLeaderElection() bool { return false }

// Ready is a readiness check that passes while the server accepts connections.
func (s *Server) Ready(*http.Request) error {
	if !s.serving.Load() {
		return errors.New("not listening yet")
	}
	return nil
}

// Routes returns a handler for ServeMux patterns. Unlike a ServeMux it never
// redirects to a cleaner path: an inspector would not follow, and the answer
// would repeat a nonce.
func Routes(routes map[string]http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { NotFound(w) })
	for pattern, route := range routes {
		mux.Handle(pattern, route)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path.Clean("/"+r.URL.Path) {
			NotFound(w)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// NotFound answers 404, in the same words whatever the cause.
func NotFound(w http.ResponseWriter) { http.Error(w, "not found", http.StatusNotFound) }

// Only passes requests with one method to next. A method in a ServeMux pattern
// would let HEAD pass as GET, and a HEAD request must not spend a nonce.
func Only(method string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method {
			w.Header().Set("Allow", method)
			http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
			return
		}
		next(w, r)
	}
}

// WriteSecret answers 200 with a body that no proxy may keep.
func WriteSecret(w http.ResponseWriter, contentType string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", fmt.Sprint(len(body)))
	header.Set("Cache-Control", "no-store")
	header.Set("Pragma", "no-cache")
	_, _ = w.Write(body) // A client that has gone away will ask again.
}
