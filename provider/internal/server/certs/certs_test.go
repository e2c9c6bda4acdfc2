package certs_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/certs"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// testEnv is a manager's surroundings: an API, a directory, a clock and a log.
type testEnv struct {
	certs.Config

	t   *testing.T
	now time.Time
	log strings.Builder
}

func newTestEnv(t *testing.T) *testEnv {
	t.Helper()
	s := &testEnv{t: t, now: time.Now()}
	s.Config = certs.Config{
		Dir: t.TempDir(), Client: fixture.FakeClient(), Namespace: "ns", Host: "127.0.0.2",
		Now: func() time.Time { return s.now },
		Log: funcr.New(func(_, line string) { s.log.WriteString(line) }, funcr.Options{}),
	}
	return s
}

func (s *testEnv) open() certs.Source {
	source, err := certs.Open(s.t.Context(), s.Config)
	require.NoError(s.t, err)
	return source
}

func (s *testEnv) secret() *corev1.Secret {
	secret := &corev1.Secret{}
	require.NoError(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: "ns", Name: "capb7-certificates"}, secret))
	return secret
}

func (s *testEnv) ipxeCA() []byte { return s.secret().Data["ipxe-ca.crt"] }

// handshake returns the chain that a client is sent, which it must trust.
func (s *testEnv) handshake(source certs.Source, ca []byte, version uint16) []*x509.Certificate {
	s.t.Helper()
	roots := x509.NewCertPool()
	require.True(s.t, roots.AppendCertsFromPEM(ca))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: source.GetCertificate})
	require.NoError(s.t, err)
	defer listener.Close()
	served := make(chan struct{})
	go func() {
		defer close(served)
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write([]byte("!"))
			_ = conn.Close()
		}
	}()
	raw, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", listener.Addr().String())
	require.NoError(s.t, err)
	defer raw.Close()
	conn := tls.Client(raw, &tls.Config{RootCAs: roots, ServerName: s.Host, MinVersion: tls.VersionTLS12, MaxVersion: version, Time: s.Now})
	require.NoError(s.t, conn.HandshakeContext(s.t.Context()))
	<-served
	return conn.ConnectionState().PeerCertificates
}

func certPEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestOneListenerSuitsIPXEAndTheInspector(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t)
	source := s.open()

	// This client offers ECDSA as well, so only its TLS version gives it away.
	ipxe := s.handshake(source, s.ipxeCA(), tls.VersionTLS12)
	require.Len(t, ipxe, 2)
	assert.Equal(t, s.ipxeCA(), certPEM(ipxe[1].Raw))
	for _, cert := range ipxe {
		assert.Equal(t, x509.RSA, cert.PublicKeyAlgorithm)
		assert.Equal(t, x509.SHA256WithRSA, cert.SignatureAlgorithm)
	}
	assert.WithinDuration(t, s.now.AddDate(20, 0, 0), ipxe[1].NotAfter, time.Second)
	assert.Contains(t, strings.ReplaceAll(s.log.String(), ":", ""), fmt.Sprintf("%x", sha256.Sum256(ipxe[1].Raw)))

	leaf := s.handshake(source, source.InspectorCA(), tls.VersionTLS13)[0]
	assert.Equal(t, x509.ECDSA, leaf.PublicKeyAlgorithm)
	assert.False(t, leaf.IsCA)
	assert.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, leaf.ExtKeyUsage)

	assert.Equal(t, leaf, s.handshake(source, s.ipxeCA(), tls.VersionTLS13)[0], "curl needs only the CA that iPXE trusts")
}

func TestLongValuesFitTheKernelLine(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t)
	pad := func(prefix string, length int) string { return prefix + strings.Repeat("x", length-len(prefix)) }
	machine := fixture.Machine("", "m")
	machine.Spec.InspectionImageURL, machine.Spec.TargetImageURL = pad("https://localhost/", 200), pad("https://localhost/", 200)
	machine.Spec.TargetDisk = pad("/dev/disk/by-id/nvme-", 140)
	machine.Spec.StaticIP = "127.100.100.100::127.100.100.101:255.255.255.128:127.100.100.102"
	current := run.ForMachine(fixture.Host(pad("", 63), pad("", 63)), machine)
	scripts := bootscript.Renderer{API: pad("https://localhost", 80), CA: s.open().InspectorCA}
	require.NoError(t, scripts.Check(current))

	scripts.CA = s.ipxeCA
	assert.Error(t, scripts.Check(current), "this is why the inspector has a CA of its own")
}

func TestLeavesChangeAndTheAuthoritiesStay(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t)
	first := s.open()
	before, inspectorCA := s.secret(), first.InspectorCA()

	s.now = s.now.AddDate(5, 0, 0)
	s.handshake(first, inspectorCA, tls.VersionTLS13)
	s.handshake(first, s.ipxeCA(), tls.VersionTLS12)

	s.Host = "manager.localhost"
	s.handshake(s.open(), inspectorCA, tls.VersionTLS13)
	assert.Equal(t, before, s.secret())

	s.now = s.now.AddDate(16, 0, 0)
	_, err := certs.Open(t.Context(), s.Config)
	assert.ErrorContains(t, err, "has expired; restore it, or delete it")
}

func TestAReplicaThatLosesTheRaceTakesTheWinnersCA(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t)
	var winner certs.Source
	slow := s.Config
	api := fixture.FakeClient()
	s.Client = api
	slow.Client = interceptor.NewClient(api, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			winner = s.open()
			return c.Create(ctx, obj, opts...)
		},
	})
	loser, err := certs.Open(t.Context(), slow)
	require.NoError(t, err)
	assert.Equal(t, winner.InspectorCA(), loser.InspectorCA())
}
