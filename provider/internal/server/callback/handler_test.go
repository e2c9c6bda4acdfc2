package callback_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootclient"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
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
	logMu        sync.Mutex
}

// newServer also checks, at the end of the test, that no secret was logged.
func newServer(t *testing.T) *server {
	t.Helper()
	s := &server{t: t, Run: fixture.NewRun(t, fixture.FakeClient(), "ns"), now: time.Now()}
	s.token, s.nonce = s.Credentials().Token(), s.Credentials().Nonce()
	s.config = callback.Config{
		Client: s.Client, Cache: cacheOf(), Scripts: bootscript.Renderer{API: "https://127.0.0.1:8082", CA: func() []byte { return []byte("CA") }},
		Changes: callback.NewChanges(t.Context()), Now: func() time.Time { return s.now },
		Log: funcr.New(func(_, line string) {
			s.logMu.Lock()
			defer s.logMu.Unlock()
			s.log.WriteString(line)
		}, funcr.Options{Verbosity: 9}),
	}
	t.Cleanup(func() {
		s.logMu.Lock()
		defer s.logMu.Unlock()
		for _, secret := range []string{s.token, s.nonce, "cloud-config"} {
			assert.NotContains(t, s.log.String(), secret)
		}
	})
	return s
}

func cacheOf(objects ...client.Object) client.Reader {
	builder := fake.NewClientBuilder().WithScheme(fixture.FakeClient().Scheme()).WithObjects(objects...)
	for _, index := range ownership.Indexes {
		builder.WithIndex(index.Object, index.Name, index.Values)
	}
	return builder.
		WithIndex(&infrav1.PhysicalHost{}, bootclient.AddressIndex, bootclient.Addresses).
		WithIndex(&infrav1.Beskar7Machine{}, bootclient.AddressIndex, bootclient.Addresses).Build()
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
	if route == wire.RouteBootstrap || route == wire.RouteNetworkData {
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

func (s *server) editSecret(change func(*corev1.Secret)) {
	secret := &corev1.Secret{ObjectMeta: token.OwnedMeta(s.Host, token.SecretSuffix)}
	s.Edit(secret, func() { change(secret) })
}

// beforeWrites runs before each of the server's updates and patches, and may fail it.
func (s *server) beforeWrites(hook func(client.Object) error) {
	s.handler = nil
	s.config.Client = interceptor.NewClient(s.Client, interceptor.Funcs{
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			if err := hook(obj); err != nil {
				return err
			}
			return c.Update(ctx, obj, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if err := hook(obj); err != nil {
				return err
			}
			return c.Patch(ctx, obj, patch, opts...)
		},
	})
}

// beforeFirstWrite runs a rival just before the server's first update or patch.
func (s *server) beforeFirstWrite(rival func()) {
	s.beforeWrites(func(client.Object) error {
		first := rival
		rival = func() {}
		first()
		return nil
	})
}

// beforeReads runs before each of the server's reads.
func (s *server) beforeReads(hook func(context.Context, client.Object)) {
	s.handler = nil
	s.config.Client = interceptor.NewClient(s.Client, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			hook(ctx, obj)
			return c.Get(ctx, key, obj, opts...)
		},
	})
}

func TestEveryRefusalLooksTheSame(t *testing.T) {
	for name, spoil := range map[string]func(*server){
		"no such host":   func(s *server) { s.Delete(s.Host) },
		"released":       (*server).Release,
		"wrong value":    func(s *server) { s.token, s.nonce = s.nonce, s.token },
		"expired":        func(s *server) { s.now = s.now.Add(2 * time.Hour) },
		"another shard":  func(s *server) { s.config.Namespaces = []string{"other"} },
		"no Secret":      func(s *server) { s.Delete(&corev1.Secret{ObjectMeta: token.OwnedMeta(s.Host, token.SecretSuffix)}) },
		"foreign Secret": func(s *server) { s.editSecret(func(secret *corev1.Secret) { secret.OwnerReferences = nil }) },
		"an earlier host's Secret": func(s *server) {
			s.editSecret(func(secret *corev1.Secret) { secret.OwnerReferences[0].UID = "earlier" })
		},
		"another machine's claim": func(s *server) { s.Edit(s.Host, func() { s.Host.Spec.ConsumerRef.Name = "other" }) },
		"unreadable expiry": func(s *server) {
			s.editSecret(func(secret *corev1.Secret) {
				secret.Data["token-expires-at"], secret.Data["boot-nonce-expires-at"] = []byte("never"), nil
			})
		},
		"known only to the status": func(s *server) {
			s.token, s.nonce = "planted", "planted"
			hash, expiry := fmt.Sprintf("%x", sha256.Sum256([]byte("planted"))), new(metav1.NewTime(s.now.Add(time.Hour)))
			s.EditStatus(s.Host, func() {
				s.Host.Status.Bootstrap = &infrav1.BootstrapStatus{TokenHash: hash, ExpiresAt: expiry, BootNonceHash: hash, BootNonceExpiresAt: expiry}
			})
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
				assert.Equal(t, `{"error":"unauthorized"}`, w.Body.String())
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

func TestAWriteThatTimesOutIsNotConfirmed(t *testing.T) {
	s := newServer(t)
	s.beforeWrites(func(client.Object) error { return fmt.Errorf("etcd hangs: %w", context.DeadlineExceeded) })
	assert.Equal(t, http.StatusServiceUnavailable, s.boot(peer).Code)
	for _, route := range []wire.Route{wire.RouteInspection, wire.RouteProvisioned, wire.RouteProvisionFailed} {
		assert.Equal(t, http.StatusServiceUnavailable, s.call(route, "{}").Code, route)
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
		{http.MethodGet, "/api/v1/unknown/ns/h", bearer, http.StatusNotFound},
		{http.MethodGet, "/api/v1/provisioned/ns/h", bearer, http.StatusMethodNotAllowed},
		{http.MethodGet, "/api/v1/inspection/ns/h", bearer, http.StatusMethodNotAllowed},
		{http.MethodPut, "/api/v1/provision-failed/ns/h", bearer, http.StatusMethodNotAllowed},
		{http.MethodPost, "/api/v1/bootstrap/ns/h", bearer, http.StatusMethodNotAllowed},
		{http.MethodGet, "//api/v1/bootstrap/ns/h", bearer, http.StatusNotFound},
		{http.MethodGet, "/api/v1/bootstrap/ns/h/", bearer, http.StatusNotFound},
		{http.MethodGet, "/api/v1/bootstrap/ns", bearer, http.StatusNotFound},
		{http.MethodGet, "/api/v1/boot/ns/./h/" + s.nonce, "", http.StatusNotFound},
		{http.MethodGet, "/api/../healthz", "", http.StatusNotFound},
		{http.MethodOptions, "*", "", http.StatusNotFound},
		{http.MethodGet, "/api/v1/bootstrap/ns/h", "Bearer", http.StatusUnauthorized},
		{http.MethodHead, "/api/v1/boot/ns/h/" + s.nonce, "", http.StatusMethodNotAllowed},
		{http.MethodGet, "/api/v1/bootstrap/ns/h", "", http.StatusUnauthorized},
		{http.MethodGet, "/api/v1/bootstrap/ns/h", "Basic " + s.token, http.StatusUnauthorized},
		{http.MethodGet, "/api/v1/bootstrap/ns/a%2Fb", bearer, http.StatusUnauthorized},
	} {
		assert.Equal(t, c.want, s.request(c.method, c.path, peer, c.authorization, "").Code, "%s %s", c.method, c.path)
	}
}
