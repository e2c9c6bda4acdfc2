package managertest

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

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
