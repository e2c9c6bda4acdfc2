// Package managertest runs the real manager inside a test, on loopback.
package managertest

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/server/certs"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

const startTimeout = time.Minute

// Options returns options for a manager that serves only the given namespaces,
// on free loopback addresses, with the first boot stage and with no leader election.
func Options(t testing.TB, namespaces ...string) manager.Options {
	t.Helper()
	opts := manager.DefaultOptions()
	opts.WatchNamespaces = namespaces
	opts.CallbackBindAddress = testenv.FreeAddress(t)
	opts.BootstrapURLBase = "https://" + opts.CallbackBindAddress
	// The certificate names one host, so both listeners share it.
	callback := netip.MustParseAddrPort(opts.CallbackBindAddress)
	opts.NetbootBindAddress = netip.AddrPortFrom(callback.Addr(), callback.Port()^1).String()
	opts.NetbootAllowedCIDRs = httpserver.Networks{netip.MustParsePrefix("127.0.0.0/8")}
	opts.HealthProbeBindAddress = testenv.FreeAddress(t)
	opts.MetricsBindAddress = "0"
	opts.CertDir, opts.Namespace, opts.LeaderElect = "", testenv.ManagerNamespace, false
	return opts
}

// Manager is a running manager.
type Manager struct {
	// Stop ends it and waits. The end of the test does too.
	Stop func()

	mu  sync.Mutex
	log strings.Builder
}

// Start runs a manager and returns when it is ready. The same options start it
// again after Stop. Its log is printed if the test fails.
func Start(t testing.TB, config *rest.Config, opts manager.Options) *Manager {
	t.Helper()
	m := &Manager{}
	opts.Log = funcr.New(func(prefix, line string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		fmt.Fprintln(&m.log, prefix, line)
	}, funcr.Options{LogTimestamp: true, Verbosity: 1})

	ctx, cancel := context.WithCancel(context.Background())
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return manager.Run(ctx, config, opts) })
	m.Stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, group.Wait(), "the manager failed")
	})
	t.Cleanup(func() {
		m.Stop()
		if t.Failed() {
			t.Logf("manager log:\n%s", m.Log())
		}
	})

	// The manager looks at its caches every 100 ms, so asking much more often gains nothing.
	err := wait.PollUntilContextTimeout(running, 40*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		return Ready(ctx, opts.HealthProbeBindAddress), nil
	})
	require.NoError(t, err, "the manager did not become ready: %v", context.Cause(running))
	return m
}

// Log returns all that the manager has logged.
func (m *Manager) Log() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.String()
}

// Ready reports whether the manager with this health probe address is ready.
func Ready(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/readyz", nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// IPXEClient returns a client that, like iPXE, speaks at most TLS 1.2 and trusts
// only the CA that DHCP would pin: that of SupplyCertificate, or the one that
// the managers have made for themselves by now.
func IPXEClient(t testing.TB, env *testenv.Env) *http.Client {
	t.Helper()
	secret := &corev1.Secret{}
	err := env.Client.Get(t.Context(), client.ObjectKey{Namespace: testenv.ManagerNamespace, Name: certs.SecretName}, secret)
	require.NoError(t, client.IgnoreNotFound(err))
	roots := authority().Pool()
	roots.AppendCertsFromPEM(secret.Data[certs.IPXECAKey])
	return &http.Client{Timeout: startTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS12},
	}}
}

// authority signs the certificates that tests supply.
var authority = sync.OnceValue(func() *ca.Authority {
	signer, err := ca.New("Test CA")
	utilruntime.Must(err)
	return signer
})

// CA returns the PEM of the CA behind ServeBMC and SupplyCertificate.
func CA() []byte { return authority().PEM() }

// ServeBMC serves a BMC over HTTPS at a loopback IP address, until the test ends, and returns its URL.
func ServeBMC(t testing.TB, bmc http.Handler, ip string) string {
	t.Helper()
	certificate, err := authority().Certificate(ip)
	require.NoError(t, err)
	listener, err := tls.Listen("tcp", net.JoinHostPort(ip, "0"), &tls.Config{Certificates: []tls.Certificate{certificate}})
	require.NoError(t, err)
	// A manager that stops hangs up in the middle of a handshake, which would be logged.
	server := &http.Server{Handler: bmc, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "https://" + listener.Addr().String()
}

// SupplyCertificate gives a manager certificate files, so that it does not make
// an RSA key at each start. An empty CertDir undoes that.
func SupplyCertificate(t testing.TB, opts *manager.Options) {
	t.Helper()
	certPEM, keyPEM, err := authority().Issue(netip.MustParseAddrPort(opts.CallbackBindAddress).Addr().String())
	require.NoError(t, err)
	opts.CertDir = t.TempDir()
	for name, content := range map[string][]byte{"tls.crt": certPEM, "tls.key": keyPEM, "ca.crt": CA()} {
		require.NoError(t, os.WriteFile(filepath.Join(opts.CertDir, name), content, 0o600))
	}
}
