// Package httpserver holds what the manager's two listeners for servers share:
// the HTTPS settings, the client's address and the rate limit.
package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
)

const (
	headerTimeout = 5 * time.Second
	bodyTimeout   = 15 * time.Second
	idleTimeout   = 60 * time.Second
	// handlerTimeout leaves time to answer 503 when Kubernetes hangs.
	handlerTimeout = bodyTimeout - 2*time.Second
	drainTimeout   = 5 * time.Second
	maxHeaderSize  = 16 << 10
)

// Server is an HTTPS listener that runs on every replica, leader or not. It
// speaks only HTTP/1.1, as its clients do.
type Server struct {
	Address        string
	Handler        http.Handler
	GetCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Log            logr.Logger

	serving atomic.Bool
}

// Start serves until ctx ends, and then lets the requests in flight finish.
func (s *Server) Start(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return fmt.Errorf("%w; free that port or choose another", err)
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	server := &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		Protocols:         &protocols,
		TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.GetCertificate},
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		WriteTimeout:      bodyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderSize,
		// A failed handshake is the only trace of a server that distrusts our CA.
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(s.Log), slog.LevelInfo),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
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

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), handlerTimeout)
	defer cancel()
	s.Handler.ServeHTTP(w, r.WithContext(ctx))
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
