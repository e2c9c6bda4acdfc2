package callback_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

const peer = "127.0.0.2"

var bearerRoutes = []wire.Route{wire.RouteInspection, wire.RouteBootstrap, wire.RouteProvisioned, wire.RouteProvisionFailed}

// server is a callback server over one run. Change config before the first request.
type server struct {
	*fixture.Run

	t            *testing.T
	config       callback.Config
	handler      http.Handler
	token, nonce string
	now          time.Time
	log          strings.Builder
}

// newServer also checks, at the end of the test, that no secret was logged.
func newServer(t *testing.T) *server {
	t.Helper()
	s := &server{t: t, Run: fixture.NewRun(t, fixture.FakeClient(), "ns"), now: time.Now()}
	s.token, s.nonce = s.Credentials().Token(), s.Credentials().Nonce()
	s.config = callback.Config{
		Client: s.Client, API: "https://127.0.0.1:8082", CA: func() []byte { return []byte("CA") },
		Changes: callback.NewChanges(t.Context()), Now: func() time.Time { return s.now },
		Log: funcr.New(func(_, line string) { s.log.WriteString(line) }, funcr.Options{Verbosity: 9}),
	}
	t.Cleanup(func() {
		for _, secret := range []string{s.token, s.nonce, "cloud-config"} {
			assert.NotContains(t, s.log.String(), secret)
		}
	})
	return s
}

func (s *server) request(method, path, from, authorization, body string) *httptest.ResponseRecorder {
	if s.handler == nil {
		s.handler = callback.NewHandler(s.config)
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	r := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
	r.RemoteAddr = from + ":1"
	r.Header.Set("Authorization", authorization)
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	require.NoError(s.t, ctx.Err(), "the request hung")
	return w
}

func method(route wire.Route) string {
	if route == wire.RouteBootstrap {
		return http.MethodGet
	}
	return http.MethodPost
}

func (s *server) call(route wire.Route, body string) *httptest.ResponseRecorder {
	return s.request(method(route), route.URL("", "ns", "h"), peer, "bearer "+s.token, body)
}

func (s *server) boot(from string) *httptest.ResponseRecorder {
	return s.request(http.MethodGet, wire.BootURL("", "ns", "h", s.nonce)+"?mac="+fixture.MAC, from, "", "")
}

// beforeFirstWrite runs a rival just before the server's first update or patch.
func (s *server) beforeFirstWrite(rival func()) {
	race := func() {
		first := rival
		rival = func() {}
		first()
	}
	s.config.Client = interceptor.NewClient(s.Client, interceptor.Funcs{
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			race()
			return c.Update(ctx, obj, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			race()
			return c.Patch(ctx, obj, patch, opts...)
		},
	})
}

func TestEveryRefusalLooksTheSame(t *testing.T) {
	for name, spoil := range map[string]func(*server){
		"no such host":  func(s *server) { s.Delete(s.Host) },
		"released":      (*server).Release,
		"wrong value":   func(s *server) { s.token, s.nonce = s.nonce, s.token },
		"expired":       func(s *server) { s.now = s.now.Add(2 * time.Hour) },
		"another shard": func(s *server) { s.config.Namespaces = []string{"other"} },
		"no Secret":     func(s *server) { s.Delete(&corev1.Secret{ObjectMeta: token.OwnedMeta(s.Host, token.SecretSuffix)}) },
		"foreign Secret": func(s *server) {
			secret := &corev1.Secret{ObjectMeta: token.OwnedMeta(s.Host, token.SecretSuffix)}
			s.Edit(secret, func() { secret.OwnerReferences = nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			spoil(s)
			w := s.boot(peer)
			assert.Equal(t, http.StatusNotFound, w.Code)
			assert.Equal(t, "not found\n", w.Body.String())
			for _, route := range bearerRoutes {
				w := s.call(route, "{}")
				assert.Equal(t, http.StatusUnauthorized, w.Code, route)
				assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
				assert.JSONEq(t, `{"error":"unauthorized"}`, w.Body.String())
			}
			assert.Contains(t, s.log.String(), `"host"="ns/h" "peer"="127.0.0.2" "status"=401 "cause"=`)
		})
	}
}

func TestAnOutageIsNotARefusal(t *testing.T) {
	for _, outage := range []func(client.WithWatch) client.WithWatch{fixture.Unreadable[*infrav1.PhysicalHost], fixture.Unreadable[*corev1.Secret]} {
		s := newServer(t)
		s.config.Client = outage(s.Client)
		assert.Equal(t, http.StatusServiceUnavailable, s.boot(peer).Code)
		for _, route := range bearerRoutes {
			w := s.call(route, "{}")
			assert.Equal(t, http.StatusServiceUnavailable, w.Code, route)
			assert.NotContains(t, w.Body.String(), "etcd")
		}
	}
}

// Kubernetes is down here, so a lookup would show as 503.
func TestMalformedRequestsCostNoLookup(t *testing.T) {
	s := newServer(t)
	s.config.Client = fixture.Unreadable[client.Object](s.Client)
	bearer := "Bearer " + s.token
	for _, c := range []struct {
		method, path, authorization string
		want                        int
	}{
		{http.MethodGet, "/healthz", "", http.StatusOK},
		{http.MethodGet, "/api/v1/network-data/ns/h", bearer, http.StatusNotFound},
		{http.MethodGet, "/api/v1/provisioned/ns/h", bearer, http.StatusMethodNotAllowed},
		{http.MethodHead, "/api/v1/boot/ns/h/" + s.nonce, "", http.StatusMethodNotAllowed},
		{http.MethodGet, "/api/v1/bootstrap/ns/h", "", http.StatusUnauthorized},
		{http.MethodGet, "/api/v1/bootstrap/ns/h", "Basic " + s.token, http.StatusUnauthorized},
		{http.MethodGet, "/api/v1/bootstrap/ns/a%2Fb", bearer, http.StatusUnauthorized},
	} {
		assert.Equal(t, c.want, s.request(c.method, c.path, peer, c.authorization, "").Code, "%s %s", c.method, c.path)
	}
}

func TestTheBootScriptIsServedToOneClient(t *testing.T) {
	s := newServer(t)
	first := s.boot(peer)
	require.Equal(t, http.StatusOK, first.Code)
	assert.Equal(t, "text/plain", first.Header().Get("Content-Type"))
	params, err := wire.ParseKernelLine(first.Body.String())
	require.NoError(t, err)
	assert.Equal(t, s.token, params.Token)
	assert.Equal(t, fixture.MAC, params.BootMAC.String())

	assert.Equal(t, first.Body.String(), s.boot(peer).Body.String())
	assert.Equal(t, http.StatusNotFound, s.boot("127.0.0.3").Code)
	s.now = s.now.Add(3 * time.Minute)
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
}

func TestOfTwoRacingClientsOneGetsTheBootScript(t *testing.T) {
	s := newServer(t)
	s.beforeFirstWrite(func() { assert.Equal(t, http.StatusOK, s.boot("127.0.0.3").Code) })
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
}

func TestAHostThatHasReportedIsNotBootedAgain(t *testing.T) {
	s := newServer(t)
	require.Equal(t, http.StatusOK, s.boot(peer).Code)
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
}

func TestAScriptThatCannotBeRenderedCostsNoNonce(t *testing.T) {
	s := newServer(t)
	s.Edit(s.Machine, func() { s.Machine.Spec.TargetImageURL += strings.Repeat("x", wire.MaxKernelLine) })
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
	assert.False(t, s.Credentials().Consumed())
	assert.Contains(t, s.log.String(), "too long")
}

func TestTheBootRouteIsRateLimited(t *testing.T) {
	s := newServer(t)
	for range 5 {
		require.Equal(t, http.StatusOK, s.boot(peer).Code)
	}
	assert.Equal(t, http.StatusTooManyRequests, s.boot(peer).Code)
	assert.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
}
