package access

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Bundle returns the certificates in a CA Secret, in DER.
func Bundle(secret *corev1.Secret) (certificates [][]byte) {
	// A bundle may have been indented, or joined from files that each had a byte order mark.
	var rest []byte
	for line := range strings.Lines(cmp.Or(strings.TrimSpace(text(secret, "ca.crt")), text(secret, corev1.TLSCertKey))) {
		rest = append(append(rest, strings.TrimFunc(line, isBlank)...), '\n')
	}
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return certificates
		}
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
}

// Fingerprint returns the SHA-256 of a certificate, as openssl and browsers show it.
func Fingerprint(certificate *x509.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(certificate.Raw)), " ", ":")
}

// parse returns nil for bytes that are no certificate.
func parse(der []byte) *x509.Certificate {
	certificate, _ := x509.ParseCertificate(der)
	return certificate
}

// trustOnly makes config accept a certificate that is itself in the bundle, whatever
// its names and dates, or a valid one for host that leads to one in the bundle.
//
// crypto/tls cannot skip the names and dates alone, so its check is replaced. The
// handshake still proves that the server has the certificate's key.
func trustOnly(config *tls.Config, bundle [][]byte, host string) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0] // crypto/tls refuses a server that sends none.
		if slices.ContainsFunc(bundle, func(der []byte) bool { return bytes.Equal(der, leaf.Raw) }) {
			return nil
		}
		options := x509.VerifyOptions{DNSName: host, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
		for _, der := range bundle {
			if root := parse(der); root != nil {
				options.Roots.AddCert(root)
			}
		}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := leaf.Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
