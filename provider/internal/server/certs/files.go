package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
	caFile   = "ca.crt"
	// recheckAfter is the longest that a handshake uses files without rereading them.
	recheckAfter = time.Second
)

// files serves the operator's certificate to every client. It rereads on use,
// which needs no watch and works however a volume swaps its files.
type files struct {
	config Config

	mu      sync.Mutex
	checked time.Time
	content content
	serving *tls.Certificate
	ca      []byte
}

type content struct{ cert, key, ca []byte }

// hasFiles is true for half a pair too, which is a mistake to report and not a
// reason to switch to another CA.
func hasFiles(dir string) bool {
	return dir != "" && slices.ContainsFunc([]string{certFile, keyFile}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return !errors.Is(err, fs.ErrNotExist)
	})
}

func openFiles(config Config) (Source, error) {
	f := &files{config: config}
	if err := f.reload(); err != nil {
		return nil, fmt.Errorf("cannot use the certificate in %s: %w; supply %s and %s as PEM, or neither to have the manager make its own",
			config.Dir, err, certFile, keyFile)
	}
	return f, nil
}

func (f *files) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	serving, _ := f.current()
	return serving, nil
}

func (f *files) InspectorCA() []byte {
	_, ca := f.current()
	return ca
}

func (f *files) current() (*tls.Certificate, []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.config.Now().Sub(f.checked) >= recheckAfter {
		if err := f.reload(); err != nil {
			f.config.Log.Error(err, "Cannot reload the certificate; the last good one stays in use", "dir", f.config.Dir)
		}
	}
	return f.serving, f.ca
}

func (f *files) reload() error {
	f.checked = f.config.Now()
	next, err := readSettled(f.config.Dir)
	if err != nil || reflect.DeepEqual(next, f.content) {
		return err
	}
	f.content = next
	serving, err := tls.X509KeyPair(next.cert, next.key)
	if err != nil {
		return err
	}
	caPEM := next.ca
	if len(bytes.TrimSpace(caPEM)) == 0 {
		caPEM = next.cert
	}
	authorities, err := parseCertificates(caPEM)
	if err != nil {
		return fmt.Errorf("%s: %w", caFile, err)
	}

	// Encoding again keeps comments, and a key in the same file, off the kernel line.
	f.ca = nil
	for _, ca := range authorities {
		f.ca = append(f.ca, encodeCertificate(ca.Raw)...)
	}
	f.config.Log.Info("Using the certificate files", "dir", f.config.Dir, "expires", serving.Leaf.NotAfter)
	f.completeChain(&serving, authorities)
	f.serving = &serving
	return nil
}

// completeChain adds the CA to the chain, as iPXE needs, and warns of what would
// make a server refuse the certificate. None of that stops the manager, because
// a renewal may fix it.
func (f *files) completeChain(serving *tls.Certificate, authorities []*x509.Certificate) {
	log := f.config.Log
	options := x509.VerifyOptions{
		DNSName: f.config.Host, CurrentTime: f.config.Now(),
		Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(),
	}
	for _, ca := range authorities {
		// Where tls.crt stands in for ca.crt, its leaf would verify as a chain of one.
		if len(serving.Certificate) == 1 || !ca.Equal(serving.Leaf) {
			options.Roots.AddCert(ca)
		}
	}
	for _, der := range serving.Certificate[1:] {
		options.Intermediates.AppendCertsFromPEM(encodeCertificate(der))
	}
	chains, err := serving.Leaf.Verify(options)
	if err != nil {
		log.Error(err, "Servers will refuse the certificate; reissue it from the CA in ca.crt, for the host of --bootstrap-url-base")
		return
	}
	chain := slices.MaxFunc(chains, func(a, b []*x509.Certificate) int { return len(a) - len(b) })
	serving.Certificate = nil
	for _, cert := range chain {
		serving.Certificate = append(serving.Certificate, cert.Raw)
	}
	if serving.Leaf.IsCA {
		log.Info("Some inspectors refuse a CA as the serving certificate; issue a separate leaf")
	}
	if slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return c.PublicKeyAlgorithm != x509.RSA }) {
		log.Info("Most builds of iPXE verify only RSA, and will refuse this certificate")
	}
	logFingerprint(log, chain[len(chain)-1])
}

// readSettled reads until two readings agree, so that a renewal in between
// cannot pair the old certificate with the new CA.
func readSettled(dir string) (content, error) {
	last, _ := readContent(dir)
	for range 3 {
		next, err := readContent(dir)
		if reflect.DeepEqual(next, last) {
			return next, err
		}
		last = next
	}
	return content{}, errors.New("the files keep changing")
}

func readContent(dir string) (content, error) {
	read := func(name string) ([]byte, error) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Invalid UTF-16 becomes U+FFFD, not an error.
		return data, err
	}
	cert, certErr := read(certFile)
	key, keyErr := read(keyFile)
	ca, caErr := read(caFile)
	if errors.Is(caErr, fs.ErrNotExist) {
		caErr = nil
	}
	return content{cert, key, ca}, cmp.Or(certErr, keyErr, caErr)
}

func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	var der []byte
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == certificateBlock {
			der = append(der, block.Bytes...)
		}
	}
	if len(der) == 0 {
		return nil, errors.New("no PEM certificate found")
	}
	return x509.ParseCertificates(der)
}
