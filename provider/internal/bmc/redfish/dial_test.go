package redfish

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// recordDials connects every dial to the fixture's BMC. The function that it
// returns lists the addresses that were asked for.
func (r *fixture) recordDials() func() []string {
	var (
		mu     sync.Mutex
		dialed []string
	)
	r.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(dialed, address) {
			dialed = append(dialed, address)
		}
		return new(net.Dialer).DialContext(ctx, network, r.listener.Listener.Addr().String())
	}
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(dialed)
	}
}

func TestNamesAreDialedAsAbsolute(t *testing.T) {
	for address, want := range map[string]string{
		"https://BMC1.lab":       `^(?i)bmc1\.lab\.:443$`,
		"https://bmc1.lab.:8443": `^bmc1\.lab\.:8443$`,
		"https://bmc1":           `^bmc1\.:443$`,
		"https://127.0.0.1":      `^127\.0\.0\.1:443$`,
		"https://[::1]:8443":     `^\[::1\]:8443$`,
		"https://localhost":      `^(127\.0\.0\.1|\[::1\]):443$`,
		"https://localhost.":     `^(127\.0\.0\.1|\[::1\]):443$`,
	} {
		r := newFixture(t, fakebmc.Config{}, nil)
		dialed := r.recordDials()
		r.conn.Address = address
		_, err := r.client().probe(t.Context())
		require.NoError(t, err, address)
		require.Len(t, dialed(), 1)
		assert.Regexp(t, want, dialed()[0])
	}
}

func TestOldTLS(t *testing.T) {
	for name, tc := range map[string]struct {
		version, suite uint16
		works          bool
	}{
		"RSA key exchange":     {tls.VersionTLS12, tls.TLS_RSA_WITH_AES_256_GCM_SHA384, true},
		"RSA key exchange CBC": {tls.VersionTLS12, tls.TLS_RSA_WITH_AES_256_CBC_SHA, true},
		"3DES":                 {tls.VersionTLS12, tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA, false},
		"TLS 1.1":              {tls.VersionTLS11, tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, false},
	} {
		r := newFixture(t, fakebmc.Config{}, nil, func(server *httptest.Server) {
			server.TLS = &tls.Config{MinVersion: tc.version, MaxVersion: tc.version, CipherSuites: []uint16{tc.suite}}
		})
		if _, err := r.client().probe(t.Context()); tc.works {
			assert.NoError(t, err, name)
		} else {
			assert.Contains(t, requireReason(t, err, infrav1.RedfishConnectionFailedReason), "TLS 1.2", name)
		}
	}
}
