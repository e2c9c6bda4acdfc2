// The manager and the plugin have the same setting.
//go:debug x509negativeserial=1

package redfish

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/accesstest"
)

// issue makes a certificate for name that ends after lifetime. Without an issuer it is self-signed.
func issue(t *testing.T, name string, lifetime time.Duration, issuer *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(0x7eadbeef), Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Now().Add(lifetime), IsCA: true, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: append([][]byte{der}, issuer.Certificate...), PrivateKey: key, Leaf: leaf}
}

// showing returns a BMC at bmc1.lab that shows one certificate, for a host that trusts another.
func showing(t *testing.T, shown, trusted tls.Certificate) *fixture {
	t.Helper()
	r := newFixture(t, fakebmc.Config{}, nil, func(server *httptest.Server) { server.TLS = &tls.Config{Certificates: []tls.Certificate{shown}} })
	r.recordDials()
	r.conn.Address, r.conn.InsecureSkipVerify, r.conn.CABundleSecretRef = "https://bmc1.lab", false, "ca"
	r.login.Annotations[infrav1.BMCCASecretAnnotation] = "ca"
	r.secrets = accesstest.Secrets(r.login, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "ca"},
		Data:       map[string][]byte{"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: trusted.Certificate[0]})},
	})
	return r
}

func TestWhichCertificatesGetThePassword(t *testing.T) {
	ca, factory, lookAlike := issue(t, "ca", time.Hour, nil), issue(t, "idrac", -time.Hour, nil), issue(t, "idrac", -time.Hour, nil)
	intermediate, byVendor := issue(t, "intermediate", time.Hour, &ca), issue(t, "ilo", -time.Hour, &ca)
	negative := issue(t, "ipmi", -time.Hour, nil)
	negative.Certificate[0] = bytes.Replace(negative.Certificate[0], []byte{2, 4, 0x7e, 0xad}, []byte{2, 4, 0xde, 0xad}, 1)

	for name, tc := range map[string]struct {
		shown, trusted tls.Certificate
		works          bool
	}{
		"itself in the bundle, expired and for another name": {factory, factory, true},
		"itself in the bundle, without its issuer":           {byVendor, byVendor, true},
		"itself in the bundle, with a negative serial":       {negative, negative, true},
		"from the CA":                   {issue(t, "bmc1.lab", time.Hour, &ca), ca, true},
		"from the CA's intermediate":    {issue(t, "bmc1.lab", time.Hour, &intermediate), ca, true},
		"from the CA, for another name": {issue(t, "bmc2.lab", time.Hour, &ca), ca, false},
		"from the CA, expired":          {issue(t, "bmc1.lab", -time.Hour, &ca), ca, false},
		"valid, from another CA":        {issue(t, "bmc1.lab", time.Hour, nil), ca, false},
		"a look-alike":                  {lookAlike, factory, false},
		"a look-alike that sends the real one too": {
			tls.Certificate{Certificate: [][]byte{lookAlike.Leaf.Raw, factory.Leaf.Raw}, PrivateKey: lookAlike.PrivateKey}, factory, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := showing(t, tc.shown, tc.trusted)
			if tc.works {
				r.probe()
				return
			}
			message := r.probeFails(infrav1.RedfishConnectionFailedReason)
			assert.Contains(t, strings.ReplaceAll(message, ":", ""), fmt.Sprintf("%X", sha256.Sum256(tc.shown.Certificate[0])))
			assert.Empty(t, r.Requests())
		})
	}

	t.Run("a copy without its key", func(t *testing.T) {
		r := showing(t, tls.Certificate{Certificate: factory.Certificate, PrivateKey: lookAlike.PrivateKey}, factory)
		assert.Contains(t, r.probeFails(infrav1.RedfishConnectionFailedReason), "handshake")
		assert.Empty(t, r.Requests())
	})
	t.Run("a name with a final dot", func(t *testing.T) {
		r := showing(t, issue(t, "bmc1.lab", time.Hour, &ca), ca)
		r.conn.Address += "."
		r.probe()
	})
}

func TestWithNoBundleTheConditionHasTheFingerprintThatAToolFetches(t *testing.T) {
	factory := issue(t, "idrac", time.Hour, nil)
	r := showing(t, factory, factory)
	r.conn.CABundleSecretRef = ""
	fetched, err := r.reader().Certificates(t.Context(), &url.URL{Scheme: "https", Host: "bmc1.lab"})
	require.NoError(t, err)
	assert.Equal(t, factory.Leaf.Raw, fetched[0].Raw)
	assert.Contains(t, r.probeFails(infrav1.RedfishConnectionFailedReason), strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(fetched[0].Raw)), " ", ":"))
	assert.Empty(t, r.Requests())
}

func TestAToolTrustsAChainAsTheManagerDoes(t *testing.T) {
	ca := issue(t, "ca", time.Hour, nil)
	r := showing(t, issue(t, "bmc1.lab", time.Hour, new(issue(t, "intermediate", time.Hour, &ca))), ca)
	chain, err := r.reader().Certificates(t.Context(), &url.URL{Scheme: "https", Host: "bmc1.lab"})
	require.NoError(t, err)
	assert.True(t, access.Trusts(ca.Certificate, "bmc1.lab", chain))
	assert.False(t, access.Trusts(ca.Certificate, "bmc1.lab", chain[:1]))
}

func (r *fixture) reader() *Reader { return &Reader{route: r.route} }
