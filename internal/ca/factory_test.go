package ca

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFactorysCertificatesLastAndAreTrustedOnlyByItsClients(t *testing.T) {
	issue := func(a *Authority, host string) *x509.Certificate {
		certificate, err := a.Certificate(host)
		require.NoError(t, err)
		return certificate.Leaf
	}
	ours, err := NewFactory("ours")
	require.NoError(t, err)
	theirs, err := NewFactory("theirs")
	require.NoError(t, err)

	leaf := issue(ours, "127.0.0.1")
	assert.True(t, leaf.Equal(issue(ours, "127.0.0.1")))
	assert.False(t, leaf.Equal(issue(ours, "127.0.0.2")))
	assert.Error(t, leaf.VerifyHostname("127.0.0.1"))
	assert.True(t, leaf.NotAfter.Before(time.Now()))
	assert.NoError(t, leaf.CheckSignature(leaf.SignatureAlgorithm, leaf.RawTBSCertificate, leaf.Signature))

	shown := tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}}
	assert.NoError(t, ours.ClientConfig().VerifyConnection(shown))
	assert.Error(t, theirs.ClientConfig().VerifyConnection(shown))
}
