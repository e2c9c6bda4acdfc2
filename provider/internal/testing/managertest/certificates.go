package managertest

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

// authority signs the certificates that tests supply.
var authority = sync.OnceValues(func() (*ca.Authority, error) { return ca.New("Test CA") })

// issue returns, as PEM, a certificate for the IP address in a host:port, its key and its CA.
func issue(t testing.TB, address string) (certPEM, keyPEM, caPEM []byte) {
	t.Helper()
	signer, err := authority()
	require.NoError(t, err)
	host, _, err := net.SplitHostPort(address)
	require.NoError(t, err)
	certPEM, keyPEM, err = signer.Issue(host)
	require.NoError(t, err)
	return certPEM, keyPEM, signer.PEM()
}

// Certificate returns a server's certificate for the IP address in a host:port,
// and the PEM of its CA.
func Certificate(t testing.TB, address string) (cert tls.Certificate, caPEM []byte) {
	t.Helper()
	certPEM, keyPEM, caPEM := issue(t, address)
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	return cert, caPEM
}

// SupplyCertificate gives a manager certificate files, so that it does not make
// an RSA key at each start. An empty CertDir undoes that.
func SupplyCertificate(t testing.TB, opts *manager.Options) {
	t.Helper()
	certPEM, keyPEM, caPEM := issue(t, opts.CallbackBindAddress)
	opts.CertDir = t.TempDir()
	for name, content := range map[string][]byte{"tls.crt": certPEM, "tls.key": keyPEM, "ca.crt": caPEM} {
		require.NoError(t, os.WriteFile(filepath.Join(opts.CertDir, name), content, 0o600))
	}
}
