package agent_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/agent"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/network"
)

const (
	diskSize = 16 * disktest.MiB
	userData = "join-s3cret"
)

// links hands out a lease and configures nothing.
type links struct{}

func (links) Apply(network.Config) error { return nil }

func (links) Lease(context.Context, string) (network.Config, error) {
	return network.Config{Address: netip.MustParsePrefix("192.0.2.9/24")}, nil
}

// site is a host made of files, and the server that it talks to.
type site struct {
	agent.Agent
	// refused is a route that answers 401.
	refused string

	mu     sync.Mutex
	calls  []string
	bodies map[string]string
}

func newSite(t *testing.T) *site {
	t.Helper()
	image := disktest.GPTImage(t, 512)
	s := &site{bodies: map[string]string{}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/api/v1/"), "/ns/h")
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.calls, s.bodies[route] = append(s.calls, route), string(body)
		s.mu.Unlock()
		switch route {
		case s.refused:
			w.WriteHeader(http.StatusUnauthorized)
		case "bootstrap":
			fmt.Fprint(w, userData)
		case "/image":
			assert.Empty(t, r.Header.Get("Authorization"), "the image server must not get the token")
			_, _ = w.Write(image)
		}
	}))
	t.Cleanup(server.Close)

	s.Agent = agent.Agent{
		Params: wire.Params{
			API: server.URL, Namespace: "ns", Host: "h", Token: "token-s3cret", ProviderID: "b7://ns/h", Debug: true,
			Target: server.URL + "/image?signature=s3cret", TargetDigest: disktest.Digest(image),
			CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
		Host: hardware.Host(disktest.Tree(t, map[string]string{
			"sys/class/net/eth0/address":       "52:54:00:00:00:01",
			"sys/class/net/eth0/type":          "1",
			"sys/class/net/eth0/device/uevent": "",
			"sys/block/vda/size":               fmt.Sprint(diskSize / 512),
			"sys/block/vda/device/uevent":      "",
			"dev/vda":                          string(make([]byte, diskSize)),
		})),
		Logf: func(format string, args ...any) { assert.NotContains(t, fmt.Sprintf(format, args...), "s3cret") },
	}
	return s
}

func (s *site) deployed(t *testing.T) bool {
	t.Helper()
	disk := string(disktest.Content(t, string(s.Host)+"/dev/vda"))
	return strings.HasPrefix(disk, disktest.BootCode) && strings.Contains(disk, userData)
}

func TestProvision(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.Provision(t.Context(), links{}))

	assert.Equal(t, []string{"inspection", "bootstrap", "/image", "provisioned"}, s.calls)
	assert.JSONEq(t, `{
		"bootModeDetected": "Legacy",
		"disks": [{"name": "vda", "type": "SSD"}],
		"nics": [{"name": "eth0", "macAddress": "52:54:00:00:00:01", "ipAddresses": ["192.0.2.9"]}]
	}`, s.bodies["inspection"])
	assert.True(t, s.deployed(t))
}

func TestInspectStopsAfterTheReport(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.Inspect(t.Context()))
	assert.Equal(t, []string{"inspection"}, s.calls)
	assert.False(t, s.deployed(t))
}

func TestTheReportIsShownOnlyForDebugging(t *testing.T) {
	s := newSite(t)
	for _, debug := range []bool{false, true} {
		var console strings.Builder
		s.Params.Debug = debug
		s.Logf = func(format string, args ...any) { fmt.Fprintf(&console, format, args...) }
		require.NoError(t, s.Inspect(t.Context()))
		assert.Equal(t, debug, strings.Contains(console.String(), "52:54:00:00:00:01"))
	}
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		spoil       func(*site)
		calls, want string
		deployed    bool
	}{
		"report refused": {
			spoil: func(s *site) { s.refused = "inspection" },
			calls: "inspection", want: "cannot post the report",
		},
		"named disk is missing": {
			spoil: func(s *site) { s.Params.Disk = "sdb" },
			calls: "inspection provision-failed", want: "target disk sdb not found",
		},
		"bootstrap data refused": {
			spoil: func(s *site) { s.refused = "bootstrap" },
			calls: "inspection bootstrap provision-failed", want: "no bootstrap data",
		},
		"wrong image, and the manager will not hear of it": {
			spoil: func(s *site) { s.Params.TargetDigest, s.refused = disktest.Digest(nil), "provision-failed" },
			calls: "inspection bootstrap /image provision-failed", want: "image digest mismatch",
		},
		"provisioned refused": {
			spoil: func(s *site) { s.refused = "provisioned" },
			calls: "inspection bootstrap /image provisioned", want: "the manager was not told", deployed: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			c.spoil(s)
			err := s.Provision(t.Context(), links{})
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "s3cret")
			assert.Equal(t, strings.Fields(c.calls), s.calls)
			if reason, posted := s.bodies["provision-failed"]; posted {
				assert.Contains(t, reason, `{"reason":"`+c.want)
			}
			assert.Equal(t, c.deployed, s.deployed(t))
		})
	}
}
