package ca

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync"
	"time"
)

// NewFactory creates an authority that signs nothing. It gives each host one certificate such as a
// BMC leaves its factory with: self-signed, expired, and for a name that is not the host's.
func NewFactory(name string) (*Authority, error) {
	a, err := New(name)
	if err == nil {
		a.factory = &factory{issued: map[string]pair{}}
	}
	return a, err
}

type factory struct {
	mu     sync.Mutex
	issued map[string]pair
}

// pair is PEM.
type pair struct{ certificate, key []byte }

func (f *factory) issue(host string) (certificatePEM, keyPEM []byte, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p, ok := f.issued[host]; ok {
		return p.certificate, p.key, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := newCertificate("BMC-" + rand.Text()[:7])
	template.DNSNames, template.KeyUsage = []string{template.Subject.CommonName}, x509.KeyUsageDigitalSignature
	template.NotBefore, template.NotAfter = time.Now().AddDate(-2, 0, 0), time.Now().AddDate(-1, 0, 0)
	if certificatePEM, keyPEM, err = sign(template, key, template, key); err == nil {
		f.issued[host] = pair{certificatePEM, keyPEM}
	}
	return certificatePEM, keyPEM, err
}

func (f *factory) verify(state tls.ConnectionState) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	shown := encode("CERTIFICATE", state.PeerCertificates[0].Raw)
	for _, p := range f.issued {
		if bytes.Equal(p.certificate, shown) {
			return nil
		}
	}
	return errors.New("the certificate is none of this factory's")
}
