package redfish

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/accesstest"
)

const (
	password = "hunter2"
	mac      = "52:54:00:00:00:0a"
)

// fixture is a fake BMC, and a Secret that may be sent to it.
type fixture struct {
	*fakebmc.BMC
	route
	t        testing.TB
	listener *httptest.Server
	login    *corev1.Secret
	secrets  client.Reader
	conn     infrav1.RedfishConnection
}

func newUnservedFixture(t testing.TB, config fakebmc.Config) *fixture {
	config.Username, config.Password = "admin", password
	r := &fixture{t: t, BMC: fakebmc.New(config), login: &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "login", Annotations: map[string]string{
			infrav1.BMCAddressesAnnotation:         "127.0.0.1 ::1 localhost bmc1 bmc1.lab example.com",
			infrav1.BMCInsecureTransportAnnotation: "true",
		}},
		Data: map[string][]byte{"username": []byte("admin"), "password": []byte(password)},
	}}
	r.secrets, r.conn.CredentialsSecretRef = accesstest.Secrets(r.login), "login"
	return r
}

// newFixture serves the BMC on loopback, with TLS.
func newFixture(t *testing.T, config fakebmc.Config, fault fakebmc.Fault, prepare ...func(*httptest.Server)) *fixture {
	t.Helper()
	r := newUnservedFixture(t, config)
	r.SetFault(fault)
	r.listener = httptest.NewUnstartedServer(r.BMC)
	r.listener.Config.ErrorLog = log.New(io.Discard, "", 0)
	for _, prepare := range prepare {
		prepare(r.listener)
	}
	r.listener.StartTLS()
	t.Cleanup(r.listener.Close)
	r.dial, r.conn.Address, r.conn.InsecureSkipVerify = new(net.Dialer).DialContext, r.listener.URL, true
	return r
}

// simulate serves the BMC in memory and on a simulated clock, so that its
// quirks and the client's waits have their real lengths and cost nothing.
func simulate(t *testing.T, config fakebmc.Config, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r, network := newUnservedFixture(t, config), &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := &http.Server{Handler: r.BMC}
		go func() { assert.ErrorIs(t, server.Serve(network), http.ErrServerClosed) }()
		t.Cleanup(func() { assert.NoError(t, server.Close()) })
		r.dial, r.conn.Address = network.dial, "http://bmc1.lab"
		test(t, r)
	})
}

// simulateCase is simulate as a subtest, for a BMC with a fault.
func simulateCase(t *testing.T, name string, config fakebmc.Config, fault fakebmc.Fault, test func(*testing.T, *fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		simulate(t, config, func(t *testing.T, r *fixture) {
			r.SetFault(fault)
			test(t, r)
		})
	})
}

// simulateEachQuirk gives each quirk a subtest, in which the address picks the system.
func simulateEachQuirk(t *testing.T, test func(*testing.T, *fixture, fakebmc.Quirk)) {
	t.Helper()
	for _, quirk := range fakebmc.Quirks() {
		simulateCase(t, string(quirk), quirky(quirk), nil, func(t *testing.T, r *fixture) {
			r.conn.Address += fakebmc.SystemPath
			test(t, r, quirk)
		})
	}
}

// pipes is a network in memory, with one listener.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	count  atomic.Int32
}

type pipe struct {
	net.Conn
	peer net.Addr
}

func (p pipe) RemoteAddr() net.Addr { return p.peer }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- pipe{far, &net.TCPAddr{Port: int(p.count.Add(1))}}:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Close() error {
	close(p.closed)
	return nil
}

func quirky(quirks ...fakebmc.Quirk) fakebmc.Config {
	return fakebmc.Config{SerialNumber: "SN1", NICs: []fakebmc.NIC{{MAC: mac}}, Quirks: quirks}
}

func running(config fakebmc.Config) fakebmc.Config {
	config.PoweredOn = true
	return config
}

func (r *fixture) client() *Client {
	r.t.Helper()
	grant, err := access.Authorize(r.t.Context(), r.secrets, "ns", r.conn)
	require.NoError(r.t, err)
	c, err := newClient(r.t.Context(), grant, r.route, func(ctx context.Context) (context.Context, func(), error) {
		return ctx, func() {}, nil
	})
	require.NoError(r.t, err)
	c.guard = anyServer
	r.t.Cleanup(c.close)
	return c
}

// probe returns what a new client finds.
func (r *fixture) probe() System {
	r.t.Helper()
	system, err := r.client().probe(r.t.Context())
	require.NoError(r.t, err)
	return system
}

// logins counts the requests that had the password.
func (r *fixture) logins() (count int) {
	for _, request := range r.Requests() {
		if request.HadCredentials || strings.Contains(request.Body, "Password") {
			count++
		}
	}
	return count
}

// probeFails returns the message.
func (r *fixture) probeFails(reason string) string {
	r.t.Helper()
	_, err := r.client().probe(r.t.Context())
	return requireReason(r.t, err, reason)
}

// requireReason returns the message.
func requireReason(t testing.TB, err error, reason string) string {
	t.Helper()
	var failure *Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, reason, failure.Reason, failure.Message)
	assert.NotContains(t, failure.Message, password)
	return failure.Message
}

// serving answers GETs of the given paths with fixed bodies.
func serving(bodies map[string]string) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if body, ok := bodies[r.URL.Path]; ok && r.Method == http.MethodGet {
			fmt.Fprint(w, body)
			return
		}
		bmc.ServeHTTP(w, r)
	}
}

// rejectingWrites answers a write with the status that statusFor gives for its body, unless that is zero.
func rejectingWrites(statusFor func(body string) int) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if r.Method != http.MethodGet {
			if status := statusFor(string(body)); status != 0 {
				w.WriteHeader(status)
				return
			}
		}
		bmc.ServeHTTP(w, r)
	}
}

// editing changes the text of the system as it is served.
func editing(oldnew ...string) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if r.Method != http.MethodGet || r.URL.Path != fakebmc.SystemPath {
			bmc.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		bmc.ServeHTTP(answer, r)
		fmt.Fprint(w, strings.NewReplacer(oldnew...).Replace(answer.Body.String()))
	}
}

// both passes a request through outer and then inner.
func both(outer, inner fakebmc.Fault) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		outer(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { inner(w, r, bmc) }))
	}
}

// when applies fault to the requests that match.
func when(match func(*http.Request) bool, fault fakebmc.Fault) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if match(r) {
			fault(w, r, bmc)
			return
		}
		bmc.ServeHTTP(w, r)
	}
}

// under applies fault to the paths that contain part.
func under(part string, fault fakebmc.Fault) fakebmc.Fault {
	return when(func(r *http.Request) bool { return strings.Contains(r.URL.Path, part) }, fault)
}

// withHeader adds a header to the answers of fault.
func withHeader(name, value string, fault fakebmc.Fault) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		w.Header().Set(name, value)
		fault(w, r, bmc)
	}
}

func located(target string, fault fakebmc.Fault) fakebmc.Fault {
	return withHeader("Location", target, fault)
}

// raw answers every request with these bytes, and hangs up.
func raw(answer string) fakebmc.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, answer)
		}
	}
}

func anyServer(context.Context, *Client, bool) error { return nil }
