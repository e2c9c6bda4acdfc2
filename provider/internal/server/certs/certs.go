// Package certs supplies the certificates of the callback server and the first
// boot stage: the operator's files if there are any, else the manager's own.
package certs

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Source gives the certificates in effect. Renewals need no restart.
type Source interface {
	// GetCertificate suits tls.Config.
	GetCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error)
	// InspectorCA returns the PEM that goes on the kernel line.
	InspectorCA() []byte
}

// Config says where certificates come from and what they are for.
type Config struct {
	// Dir may hold tls.crt, tls.key and ca.crt.
	Dir string
	// Client and Namespace locate the Secret that is used when Dir holds none.
	Client    client.Client
	Namespace string
	// Host is the name or IP address under which servers reach the manager.
	Host string
	Log  logr.Logger
	// Now is the clock. Nil means time.Now.
	Now func() time.Time
}

// Open loads the certificates, and creates the Secret if it is the first to need it.
func Open(ctx context.Context, config Config) (Source, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	if hasFiles(config.Dir) {
		return openFiles(config)
	}
	return openGenerated(ctx, config)
}

// logFingerprint tells the operator the value of iPXE's "trust" setting.
func logFingerprint(log logr.Logger, ca *x509.Certificate) {
	sum := sha256.Sum256(ca.Raw)
	log.Info("iPXE must trust this CA; pin its fingerprint with DHCP option 175.90",
		"subject", ca.Subject.String(), "sha256", strings.ReplaceAll(fmt.Sprintf("% x", sum), " ", ":"))
}

const certificateBlock = "CERTIFICATE"

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})
}
