package certs

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SecretName is the Secret that holds the manager's own authorities.
const SecretName = "capb7-certificates"

// The keys of that Secret which hold the authorities' certificates.
const (
	IPXECAKey      = "ipxe-ca.crt"
	InspectorCAKey = "inspector-ca.crt"
)

const (
	// caYears is long because the DHCP server pins the CA's fingerprint.
	caYears     = 20
	leafLife    = 365 * 24 * time.Hour
	renewBefore = leafLife / 3
)

// notBefore is early enough for a server whose clock has been reset.
var notBefore = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A profile is the authority for one kind of client. There are two because iPXE
// verifies only RSA, and an RSA CA would take most of the kernel line.
type profile struct {
	name            string
	certKey, keyKey string
	newKey          func() (crypto.Signer, error)
}

var (
	ipxeProfile = profile{
		name: "Beskar7 iPXE CA", certKey: IPXECAKey, keyKey: "ipxe-ca.key",
		newKey: func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 2048) },
	}
	inspectorProfile = profile{
		name: "Beskar7 inspector CA", certKey: InspectorCAKey, keyKey: "inspector-ca.key",
		newKey: func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) },
	}
)

// generated serves leaves that each replica issues for itself, in memory. The
// Secret holds only the authorities and never changes, so replicas have nothing
// to agree on after its creation, even while their Host differs in a rollout.
type generated struct {
	config              Config
	ipxeCA, inspectorCA tls.Certificate

	mu              sync.Mutex
	ipxe, inspector *tls.Certificate
}

func openGenerated(ctx context.Context, config Config) (Source, error) {
	key := client.ObjectKey{Namespace: config.Namespace, Name: SecretName}
	secret, err := ensureSecret(ctx, config, key)
	if err != nil {
		return nil, fmt.Errorf("keeping certificates in Secret %s: %w; check that the namespace exists and that the manager may get and create Secrets in it", key, err)
	}
	g := &generated{config: config}
	var ipxeErr, inspectorErr error
	g.ipxeCA, ipxeErr = ipxeProfile.load(secret, config.Now())
	g.inspectorCA, inspectorErr = inspectorProfile.load(secret, config.Now())
	if err := errors.Join(ipxeErr, inspectorErr); err != nil {
		return nil, fmt.Errorf("cannot use Secret %s: %w; restore it, or delete it and pin the new fingerprint in DHCP", key, err)
	}
	if err := g.renew(); err != nil {
		return nil, err
	}
	config.Log.Info("Using the manager's own certificates", "secret", key.String(), "host", config.Host)
	logFingerprint(config.Log, g.ipxeCA.Leaf)
	return g, nil
}

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;create

func ensureSecret(ctx context.Context, config Config, key client.ObjectKey) (*corev1.Secret, error) {
	stored := &corev1.Secret{}
	if err := config.Client.Get(ctx, key, stored); !apierrors.IsNotFound(err) {
		return stored, err
	}
	fresh := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Data:       map[string][]byte{},
	}
	if err := errors.Join(ipxeProfile.create(fresh, config.Now()), inspectorProfile.create(fresh, config.Now())); err != nil {
		return nil, err
	}
	if err := config.Client.Create(ctx, fresh); !apierrors.IsAlreadyExists(err) {
		return fresh, err
	}
	// Another replica was faster.
	return stored, config.Client.Get(ctx, key, stored)
}

func (p profile) create(secret *corev1.Secret, now time.Time) error {
	key, err := p.newKey()
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: p.name},
		NotBefore:             notBefore,
		NotAfter:              now.AddDate(caYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	secret.Data[p.certKey] = encodeCertificate(certDER)
	secret.Data[p.keyKey] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return nil
}

func (p profile) load(secret *corev1.Secret, now time.Time) (tls.Certificate, error) {
	ca, err := tls.X509KeyPair(secret.Data[p.certKey], secret.Data[p.keyKey])
	switch {
	case err != nil:
		return ca, fmt.Errorf("%s and %s: %w", p.certKey, p.keyKey, err)
	case !ca.Leaf.IsCA || now.After(ca.Leaf.NotAfter):
		return ca, fmt.Errorf("%s is not a CA or has expired", p.certKey)
	}
	return ca, nil
}

// issue returns a new leaf for host, followed by the certificate next.
func (p profile) issue(ca tls.Certificate, next []byte, host string, now time.Time) (*tls.Certificate, error) {
	key, err := p.newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Beskar7 manager"},
		NotBefore:             notBefore,
		NotAfter:              now.Add(leafLife),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der, next}, PrivateKey: key, Leaf: leaf}, nil
}

// renew replaces both leaves. iPXE knows its CA only by fingerprint, so its
// chain includes that CA. The inspector's chain ends in its own CA as signed by
// iPXE's, so that any other client, such as curl, needs only ipxe-ca.crt.
func (g *generated) renew() error {
	now := g.config.Now()
	cross := *g.inspectorCA.Leaf
	cross.SignatureAlgorithm, cross.SerialNumber = x509.UnknownSignatureAlgorithm, nil
	crossDER, crossErr := x509.CreateCertificate(rand.Reader, &cross, g.ipxeCA.Leaf, cross.PublicKey, g.ipxeCA.PrivateKey)
	ipxe, ipxeErr := ipxeProfile.issue(g.ipxeCA, g.ipxeCA.Leaf.Raw, g.config.Host, now)
	inspector, inspectorErr := inspectorProfile.issue(g.inspectorCA, crossDER, g.config.Host, now)
	if err := errors.Join(crossErr, ipxeErr, inspectorErr); err != nil {
		return fmt.Errorf("issuing certificates for %s: %w", g.config.Host, err)
	}
	g.ipxe, g.inspector = ipxe, inspector
	return nil
}

// GetCertificate tells the clients apart by TLS version: inspectors offer 1.3
// and iPXE does not. Its cipher suites and curves would say less, because it
// offers elliptic curves for key exchange yet cannot verify a signature with them.
func (g *generated) GetCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ipxe.Leaf.NotAfter.Sub(g.config.Now()) < renewBefore {
		if err := g.renew(); err != nil {
			return nil, err
		}
	}
	if slices.Contains(hello.SupportedVersions, tls.VersionTLS13) && hello.SupportsCertificate(g.inspector) == nil {
		return g.inspector, nil
	}
	return g.ipxe, nil
}

func (g *generated) InspectorCA() []byte { return encodeCertificate(g.inspectorCA.Leaf.Raw) }
