package managertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

// authority signs the certificates that tests supply. It is ECDSA because
// making and using RSA keys would take half of a short test's time.
var authority = sync.OnceValues(func() (tls.Certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Test CA"}, KeyUsage: x509.KeyUsageCertSign, IsCA: true,
	}, nil)
})

// issue completes template and signs it, with its own key if ca is nil.
func issue(template *x509.Certificate, ca *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	template.BasicConstraintsValid = true
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// Certificate returns a server's certificate for the IP address in a host:port,
// and the PEM of its CA.
func Certificate(t testing.TB, address string) (cert tls.Certificate, caPEM []byte) {
	t.Helper()
	ca, err := authority()
	require.NoError(t, err)
	host, _, err := net.SplitHostPort(address)
	require.NoError(t, err)
	cert, err = issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Test server"}, IPAddresses: []net.IP{net.ParseIP(host)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &ca)
	require.NoError(t, err)
	return cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw})
}

// SupplyCertificate gives a manager certificate files, so that it does not make
// an RSA key at each start. An empty CertDir undoes that.
func SupplyCertificate(t testing.TB, opts *manager.Options) {
	t.Helper()
	cert, caPEM := Certificate(t, opts.CallbackBindAddress)
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	require.NoError(t, err)
	opts.CertDir = t.TempDir()
	for name, content := range map[string][]byte{
		"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Leaf.Raw}),
		"tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"ca.crt":  caPEM,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(opts.CertDir, name), content, 0o600))
	}
}
