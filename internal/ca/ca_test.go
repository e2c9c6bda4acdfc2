package ca

import (
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACertificateIsGoodForOneHost(t *testing.T) {
	authority, err := New("test")
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(authority.PEM()))
	for host, other := range map[string]string{"127.0.0.2": "127.0.0.3", "a.test": "b.test"} {
		certificate, err := authority.Certificate(host)
		require.NoError(t, err)
		_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
		require.NoError(t, err)
		_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: other})
		assert.ErrorAs(t, err, &x509.HostnameError{})
	}
}
