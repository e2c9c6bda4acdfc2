package callback_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/server/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/httpservertest"
)

// counted adds what is read from a body to a total.
type counted struct {
	io.ReadCloser

	total *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.total.Add(int64(n))
	return n, err
}

func head(route wire.Route, token, framing string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n", route.URL("", "ns", "h"), token, framing)
}

func TestOversizedAndNestedBodiesAreAnsweredAfterABoundedRead(t *testing.T) {
	const huge, chunked = "Content-Length: 1000000000000", "Transfer-Encoding: chunked"
	endless := func(size int) string { return "fffffff\r\n" + strings.Repeat(" ", size) }
	nested := `{"x":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}"
	sized := fmt.Sprint("Content-Length: ", len(nested))
	for name, c := range map[string]struct {
		route         wire.Route
		framing, body string
		stranger      bool
		want, read    int
	}{
		"no token":         {wire.RouteInspection, "Content-Length: 2", "{", true, http.StatusUnauthorized, 0},
		"declared size":    {wire.RouteInspection, huge, "", false, http.StatusRequestEntityTooLarge, 0},
		"endless report":   {wire.RouteInspection, chunked, endless(wire.MaxReportSize + 4096), false, http.StatusRequestEntityTooLarge, wire.MaxReportSize + 4096},
		"nested report":    {wire.RouteInspection, sized, nested, false, http.StatusBadRequest, len(nested)},
		"nested reason":    {wire.RouteProvisionFailed, sized, nested, false, http.StatusAccepted, 64 << 10},
		"endless reason":   {wire.RouteProvisionFailed, huge, endless(80 << 10), false, http.StatusAccepted, 64 << 10},
		"endless farewell": {wire.RouteProvisioned, huge, endless(80 << 10), false, http.StatusAccepted, 64 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			var read atomic.Int64
			h := callback.NewHandler(s.config)
			l := httpservertest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				r.Body = counted{r.Body, &read}
				h.ServeHTTP(w, r)
			}), httpservertest.LongLimits())
			token := s.token
			if c.stranger {
				token = "guess"
			}
			assert.Equal(t, c.want, l.Dial(peer).Send(head(c.route, token, c.framing)+c.body).Status())
			assert.LessOrEqual(t, read.Load(), int64(c.read))
		})
	}
}

// A client that reads no answer until it has sent everything would see only a reset.
func TestAReportJustOverTheLimitIsReadAlthoughRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, body := newServer(t), strings.NewReader(strings.Repeat(" ", wire.MaxReportSize+1))
		assert.Equal(t, http.StatusRequestEntityTooLarge, <-s.flood(1, wire.RouteInspection, peer, s.token, body))
		assert.LessOrEqual(t, body.Len(), 1)
	})
}

func TestASlowReportIsDroppedAndNotStored(t *testing.T) {
	s, limits := newServer(t), httpservertest.LongLimits()
	limits.Body = 200 * time.Millisecond
	conn := httpservertest.Start(t, callback.NewHandler(s.config), limits).Dial(peer)
	conn.Send(head(wire.RouteInspection, s.token, "Content-Length: 3") + "{}").RequireClosed()
	s.Credentials()
	assert.Empty(t, s.Host.Annotations)
}

// flood starts requests inside a synctest bubble, and returns when all have ended or are blocked.
func (s *server) flood(count int, route wire.Route, from, token string, body io.Reader) (statuses chan int) {
	if s.handler == nil {
		s.handler = callback.NewHandler(s.config)
	}
	statuses = make(chan int, count)
	for range count {
		r := httptest.NewRequestWithContext(s.t.Context(), method(route), route.URL("", "ns", "h"), body)
		r.RemoteAddr, r.Header["Authorization"] = from+":1", []string{"Bearer " + token}
		go func() {
			w := httptest.NewRecorder()
			s.handler.ServeHTTP(w, r)
			statuses <- w.Code
		}()
	}
	synctest.Wait()
	return statuses
}

func TestStrangersCanAskLittleOfKubernetesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		var lookups atomic.Int32
		answer := make(chan struct{})
		s.beforeReads(func(context.Context, client.Object) {
			lookups.Add(1)
			<-answer
		})
		refused := s.flood(50, wire.RouteBootstrap, "127.0.1.1", "guess", nil)
		assert.EqualValues(t, 16, lookups.Load())
		honest := s.flood(1, wire.RouteProvisioned, peer, s.token, nil)
		assert.EqualValues(t, 17, lookups.Load(), "another client does not wait")
		for i := range 50 {
			s.flood(1, wire.RouteBootstrap, fmt.Sprint("127.0.2.", i), "guess", nil)
		}
		assert.EqualValues(t, 64, lookups.Load())

		close(answer)
		assert.Equal(t, http.StatusAccepted, <-honest)
		for range cap(refused) {
			require.Equal(t, http.StatusUnauthorized, <-refused)
		}
		synctest.Wait()
	})
}

// Behind a proxy or NAT, a whole fleet is one client.
func TestACrowdAtOneAddressIsAnsweredInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newServer(t), time.Now()
		s.beforeReads(func(context.Context, client.Object) { time.Sleep(100 * time.Millisecond) })
		statuses := s.flood(300, wire.RouteBootstrap, peer, "guess", nil)
		for range cap(statuses) {
			require.Equal(t, http.StatusUnauthorized, <-statuses)
		}
		assert.Less(t, time.Since(start), httpserver.DefaultLimits().Handler)
	})
}

func TestARequestWaitsBehindStrangersOnlyOnce(t *testing.T) {
	for route, want := range map[wire.Route]int{wire.RouteBootstrap: http.StatusOK, wire.RouteProvisioned: http.StatusAccepted} {
		synctest.Test(t, func(t *testing.T) {
			s, body := newServer(t), &stalled{end: make(chan struct{})}
			s.config.Hold = time.Hour
			var jammed atomic.Bool
			clears := make(chan struct{})
			s.beforeReads(func(context.Context, client.Object) {
				if jammed.Load() {
					<-clears
				}
			})
			honest := s.flood(1, route, peer, s.token, body)
			jammed.Store(true)
			s.flood(50, route, peer, "guess", nil)
			jammed.Store(false)

			// This wakes the one request, and makes the other's write conflict.
			s.SetState(infrav1.StateDeploying)
			s.config.Changes.OnUpdate(nil, s.Host)
			close(body.end)
			time.Sleep(time.Second)
			assert.Len(t, honest, 1, route)
			close(clears)
			assert.Equal(t, want, <-honest)
			synctest.Wait()
		})
	}
}

// stalled is a body that never comes. It counts those who wait for it.
type stalled struct {
	readers atomic.Int32
	end     chan struct{}
}

func (b *stalled) Read([]byte) (int, error) {
	b.readers.Add(1)
	<-b.end
	return 0, io.ErrUnexpectedEOF
}

func TestOneTokenHoldsFewBodiesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, body := newServer(t), &stalled{end: make(chan struct{})}
		statuses := s.flood(20, wire.RouteInspection, peer, s.token, body)
		assert.EqualValues(t, 8, body.readers.Load())
		close(body.end)
		for range cap(statuses) {
			require.Equal(t, http.StatusRequestTimeout, <-statuses)
		}
	})
}

func TestFewRequestsAreHeldAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newServer(t), time.Now()
		s.config.Hold = 10 * time.Second
		statuses := s.flood(20, wire.RouteBootstrap, peer, s.token, nil)
		assert.Len(t, statuses, 16)
		assert.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
		assert.Zero(t, time.Since(start), "the report does not wait behind them")
		for range cap(statuses) {
			require.Equal(t, http.StatusNotFound, <-statuses)
		}
		assert.Equal(t, s.config.Hold, time.Since(start))

		s.call(wire.RouteBootstrap, "")
		assert.Equal(t, 2*s.config.Hold, time.Since(start), "their places are free again")
	})
}
