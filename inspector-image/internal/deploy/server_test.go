package deploy

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

type script = []http.HandlerFunc

// outcome is what a deploy has done.
type outcome struct {
	err     error
	took    time.Duration
	disk    []byte
	console []string
	// requests holds the Range and If-Range of each.
	requests []string
}

// count returns how many lines of the console hold text.
func (o outcome) count(text string) int {
	return strings.Count(strings.Join(o.console, "\n"), text)
}

// deployScripted deploys image on the clock of a synctest bubble. Each connection gets the
// next handler, and then always the last; nil refuses the connection.
func deployScripted(t *testing.T, image []byte, handlers ...http.HandlerFunc) outcome {
	t.Helper()
	job := newJob(t, "http://images.test", image)
	var (
		o     outcome
		mu    sync.Mutex
		dials int
	)
	job.Logf = func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		o.console = append(o.console, fmt.Sprintf(format, args...))
	}
	job.dial = func(context.Context, string, string) (net.Conn, error) {
		mu.Lock()
		defer mu.Unlock()
		handler := handlers[min(dials, len(handlers)-1)]
		if dials++; handler == nil {
			return nil, syscall.ECONNREFUSED
		}
		near, far := net.Pipe()
		go func() {
			_ = http.Serve(&oneConn{far}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				user, password, _ := r.BasicAuth()
				assert.Equal(t, "user:s3cret", user+":"+password)
				mu.Lock()
				o.requests = append(o.requests, strings.TrimSpace(r.Header.Get("Range")+" "+r.Header.Get("If-Range")))
				mu.Unlock()
				handler(w, r)
			}))
		}()
		return near, nil
	}
	// The limit turns a download that never gives up into a failed test.
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
	defer cancel()
	started := time.Now()
	err := job.Run(ctx)
	require.NoError(t, ctx.Err())

	mu.Lock()
	defer mu.Unlock()
	o.err, o.took, o.disk = err, time.Since(started), disktest.Content(t, job.Disk.Path)
	for _, part := range []string{"s3cret", "os.raw"} {
		assert.NotContains(t, fmt.Sprint(o.err, o.console), part)
	}
	assert.Zero(t, o.count("failed: "), "on a console, that is the end of the run")
	return o
}

// oneConn is a listener for one connection.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.UnixAddr{} }

// file serves ranges, with the given pairs of header name and value.
func file(content []byte, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		modified, _ := http.ParseTime(w.Header().Get("Last-Modified"))
		http.ServeContent(w, r, "", modified, bytes.NewReader(content))
	}
}

// withHeader changes a header of the request before next sees it.
func withHeader(name, value string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(name, value)
		next(w, r)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func disconnect(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// cut closes the connection after n bytes of next's body.
func cut(n int, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { next(&breaker{w, n, func() {}}, r) }
}

// held goes silent after n bytes of next's body.
func held(n int, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { next(&breaker{w, n, func() { hang(w, r) }}, r) }
}

type breaker struct {
	http.ResponseWriter
	left int
	wait func()
}

func (b *breaker) Write(p []byte) (int, error) {
	n, err := b.ResponseWriter.Write(p[:min(len(p), b.left)])
	if b.left -= n; b.left == 0 {
		b.ResponseWriter.(http.Flusher).Flush()
		b.wait()
		panic(http.ErrAbortHandler)
	}
	return n, err
}
