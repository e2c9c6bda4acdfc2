package agent_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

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

func (links) Add(network.Device) error { return nil }

func (links) Reset(network.Device) error { return nil }

func (links) AwaitLink(context.Context, string) error { return nil }

func (links) Renew(context.Context, network.Config) (time.Duration, error) { return 0, nil }

func (links) Lease(context.Context, string) (network.Config, error) {
	return network.Config{Address: netip.MustParsePrefix("192.0.2.9/24")}, nil
}

// fixture is a host made of files, and the server that it talks to.
type fixture struct {
	agent.Agent
	root string
	// failRoute is a route that answers with failStatus.
	failRoute   string
	failStatus  int
	userData    string
	networkData string
	console     []string
	order       wire.EraseOrder

	mu     sync.Mutex
	calls  []string
	bodies map[string]string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	return newFixtureWith(t, disktest.GPTImage(t, 512))
}

func newFixtureWith(t *testing.T, image []byte) *fixture {
	t.Helper()
	s := &fixture{userData: userData, failStatus: http.StatusUnauthorized, bodies: map[string]string{}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/api/v1/"), "/ns/h")
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.calls, s.bodies[route] = append(s.calls, route), string(body)
		s.mu.Unlock()
		switch route {
		case s.failRoute:
			w.WriteHeader(s.failStatus)
		case "bootstrap":
			fmt.Fprint(w, s.userData)
		case "network-data":
			if s.networkData == "" {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(w, s.networkData)
		case "erase":
			assert.NoError(t, json.NewEncoder(w).Encode(s.order))
		case "/image":
			assert.Empty(t, r.Header.Get("Authorization"), "the image server must not get the token")
			_, _ = w.Write(image)
		}
	}))
	t.Cleanup(server.Close)

	s.root = disktest.Tree(t, map[string]string{
		"sys/class/net/eth0/address":       "52:54:00:00:00:01",
		"sys/class/net/eth0/type":          "1",
		"sys/class/net/eth0/device/uevent": "",
		"sys/block/vda/size":               fmt.Sprint(diskSize / 512),
		"sys/block/vda/device/uevent":      "",
		"dev/vda":                          string(make([]byte, diskSize)),
	})
	s.Agent = agent.Agent{
		Params: wire.Params{
			API: server.URL, Namespace: "ns", Host: "h", Token: "token-s3cret", ProviderID: "b7://ns/h", Debug: true,
			Target: server.URL + "/image?signature=s3cret", TargetDigest: disktest.Digest(image),
			CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
		Host: hardware.Host(s.root),
		Logf: func(format string, args ...any) {
			line := fmt.Sprintf(format, args...)
			assert.NotContains(t, line, "s3cret")
			s.mu.Lock()
			defer s.mu.Unlock()
			s.console = append(s.console, line)
		},
	}
	return s
}

func (s *fixture) deployed(t *testing.T) bool {
	t.Helper()
	disk := string(disktest.Content(t, s.root+"/dev/vda"))
	return strings.HasPrefix(disk, disktest.BootCode) && strings.Contains(disk, userData)
}

func TestProvision(t *testing.T) {
	s := newFixture(t)
	require.NoError(t, s.Provision(t.Context(), links{}))

	assert.Equal(t, []string{"inspection", "bootstrap", "network-data", "/image", "provisioned"}, s.calls)
	assert.JSONEq(t, `{
		"bootModeDetected": "Legacy",
		"bootMACAddress": "52:54:00:00:00:01",
		"contractVersion": "v4.5",
		"disks": [{"name": "vda", "type": "SSD", "contents": "blank"}],
		"features": ["disk-choice", "erase", "os-data"],
		"installID": "`+s.report(t).InstallID+`",
		"secureBoot": false,
		"targetDisk": "vda",
		"nics": [{"name": "eth0", "macAddress": "52:54:00:00:00:01", "ipAddresses": ["192.0.2.9"]}]
	}`, s.bodies["inspection"])
	assert.True(t, s.deployed(t))
	assert.Equal(t, []string{
		"getting an address",
		"using 192.0.2.9/24 on eth0",
		"probing the hardware",
		`found vda (0.0 GB): blank, {deviceName: "/dev/vda"}`,
		"the OS will go to vda (0.0 GB)",
		"reporting the hardware of ns/h",
		"waiting for bootstrap data",
		"got the bootstrap data",
		"writing the image to vda (0.0 GB)",
		"3 MiB written, and the digest matches",
		"writing the bootstrap data and the partition table",
		"telling the manager that the disk is ready",
	}, slices.DeleteFunc(s.console, func(line string) bool { return strings.HasPrefix(line, "report: ") }))
}

func TestInspectDoesNotOutlastAnOutage(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.failRoute, s.failStatus = "inspection", http.StatusServiceUnavailable
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	assert.ErrorContains(t, s.Inspect(ctx), "gave up after 10s: the manager answered 503")
}

func TestInspectStopsAfterTheReport(t *testing.T) {
	s := newFixture(t)
	require.NoError(t, s.Inspect(t.Context()))
	assert.Equal(t, []string{"inspection"}, s.calls)
	assert.False(t, s.deployed(t))
}

func TestTheReportIsShownOnlyForDebugging(t *testing.T) {
	s := newFixture(t)
	for _, debug := range []bool{false, true} {
		var console strings.Builder
		s.Params.Debug = debug
		s.Logf = func(format string, args ...any) { fmt.Fprintf(&console, format, args...) }
		require.NoError(t, s.Inspect(t.Context()))
		assert.Equal(t, debug, strings.Contains(console.String(), "52:54:00:00:00:01"))
	}
}

// brokenHost panics in one of its probes.
type brokenHost struct {
	agent.Hardware
	disks bool
}

func (h brokenHost) Disks() []hardware.Disk {
	if h.disks {
		panic("s3cret")
	}
	return h.Hardware.Disks()
}

func (h brokenHost) Report() wire.Report {
	if !h.disks {
		_ = h.Disks()[7]
	}
	return h.Hardware.Report()
}

// bootWith reads the fixture's kernel line, with words added.
func (s *fixture) bootWith(t *testing.T, words string) error {
	t.Helper()
	line, err := s.Params.KernelLine()
	require.NoError(t, err)
	return s.ReadKernelLine(line + " " + words + "\n")
}

func TestAKernelLineMustLeadToTheManager(t *testing.T) {
	assert.ErrorContains(t, newFixture(t).bootWith(t, "beskar7.token= beskar7.target="), "lacks beskar7.token, beskar7.target;")

	s := newFixture(t)
	require.NoError(t, s.bootWith(t, "quiet"))
	require.NoError(t, s.Provision(t.Context(), links{}))
	assert.True(t, s.deployed(t))
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		spoil       func(*fixture)
		calls, want string
		// report is a part of the last one.
		report   string
		deployed bool
		// cause is the host, if it is empty.
		cause wire.Cause
	}{
		"no network": {
			spoil: func(s *fixture) { s.Params.StaticIP = "none" },
			want:  "beskar7.ip is",
		},
		"report refused": {
			spoil: func(s *fixture) { s.failRoute, s.failStatus = "inspection", http.StatusRequestEntityTooLarge },
			calls: "inspection inspection provision-failed", want: "cannot post the report: the manager answered 413", report: "{}",
		},
		"no target": {
			spoil: func(s *fixture) {
				assert.NoError(t, s.bootWith(t, "beskar7.target= beskar7.target-digest= beskar7.provider-id="))
			},
			calls: "inspection provision-failed", want: "the kernel command line lacks beskar7.target,", report: "vda", cause: wire.CauseConfiguration,
		},
		"bad timeout, and a crash": {
			spoil: func(s *fixture) {
				assert.NoError(t, s.bootWith(t, "beskar7.timeout=5m"))
				s.Host = brokenHost{s.Host, true}
			},
			calls: "inspection provision-failed", want: "beskar7.timeout must be", cause: wire.CauseConfiguration,
		},
		"a hint of a later release": {
			spoil: func(s *fixture) { assert.NoError(t, s.bootWith(t, "beskar7.disk-hints=slot=2")) },
			calls: "inspection provision-failed", want: "beskar7.disk-hints is malformed", report: "targetDiskError", cause: wire.CauseConfiguration,
		},
		"disk probe crashes": {
			spoil: func(s *fixture) { s.Host = brokenHost{s.Host, true} },
			calls: "inspection provision-failed", want: "cannot probe the disks: the inspector crashed at agent_test.go:", report: "192.0.2.9",
		},
		"system probe crashes": {
			spoil: func(s *fixture) { s.Host = brokenHost{s.Host, false} },
			calls: "inspection provision-failed", want: "cannot probe the system: the inspector crashed at agent_test.go:", report: "vda",
		},
		"deploy crashes": {
			spoil: func(s *fixture) {
				logf := s.Logf
				s.Logf = func(format string, args ...any) {
					if strings.Contains(format, "digest matches") {
						panic(s.Params)
					}
					logf(format, args...)
				}
			},
			calls: "inspection bootstrap network-data /image provision-failed", want: "the inspector crashed at agent_test.go:",
		},
		"named disk is missing": {
			spoil: func(s *fixture) { s.Params.Disk = "sdb" },
			calls: "inspection provision-failed", want: "target disk sdb not found", cause: wire.CauseConfiguration,
		},
		"network data refused": {
			spoil: func(s *fixture) { s.failRoute, s.failStatus = "network-data", http.StatusConflict },
			calls: "inspection bootstrap network-data provision-failed", want: "NetworkDataReady", cause: wire.CauseConfiguration,
		},
		"bootstrap data refused": {
			spoil: func(s *fixture) { s.failRoute = "bootstrap" },
			calls: "inspection bootstrap provision-failed", want: "no bootstrap data", cause: wire.CauseBootstrapData,
		},
		"wrong image, and the manager will not hear of it": {
			spoil: func(s *fixture) { s.Params.TargetDigest, s.failRoute = disktest.Digest(nil), "provision-failed" },
			calls: "inspection bootstrap network-data /image provision-failed", want: "image digest mismatch", cause: wire.CauseImage,
		},
		"provisioned refused": {
			spoil: func(s *fixture) { s.failRoute = "provisioned" },
			calls: "inspection bootstrap network-data /image provisioned", want: "the manager was not told", deployed: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			c.spoil(s)
			err := s.Provision(t.Context(), links{})
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "s3cret")
			assert.Contains(t, s.console, "failed: "+err.Error())
			assert.Equal(t, c.calls, strings.Join(s.calls, " "))
			assert.Contains(t, s.bodies["inspection"], c.report)
			if body, posted := s.bodies["provision-failed"]; posted {
				var failure wire.Failure
				require.NoError(t, json.Unmarshal([]byte(body), &failure))
				assert.Contains(t, failure.Reason, c.want)
				assert.NotContains(t, failure.Reason, "\n")
				assert.Equal(t, cmp.Or(c.cause, wire.CauseHost), failure.Cause)
			}
			assert.Equal(t, c.deployed, s.deployed(t))
		})
	}
}

// renumbering gives eth0 another MAC as it is set up, as a bond does.
type renumbering struct {
	links
	root string
}

func (r renumbering) Apply(network.Config) error {
	return os.WriteFile(filepath.Join(r.root, "sys/class/net/eth0/address"), []byte("52:54:00:00:00:99"), 0o600)
}

func TestTheReportHasEachNICsOwnMAC(t *testing.T) {
	s := newFixture(t)
	require.NoError(t, s.Provision(t.Context(), renumbering{root: s.root}))
	assert.Equal(t, "52:54:00:00:00:01", s.report(t).NICs[0].MACAddress)
}
