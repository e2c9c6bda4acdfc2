package agent_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

// speedyLinks gives a NIC its speed once it has been brought up, as the kernel does.
type speedyLinks struct {
	links
	root string
}

func (l speedyLinks) AwaitLink(_ context.Context, name string) error {
	return os.WriteFile(filepath.Join(l.root, "sys/class/net", name, "speed"), []byte("25000\n"), 0o600)
}

func TestTheOSGetsTheNetworkOfTheNICThatBooted(t *testing.T) {
	const second = "52:54:00:00:00:02"
	for name, c := range map[string]struct {
		staticIP, served string
		want             []string
	}{
		"DHCP":          {want: []string{`macaddress: "` + second + `"`, "dhcp4: true"}},
		"staticIP":      {staticIP: "192.0.2.7::192.0.2.1:24", want: []string{second, "- 192.0.2.7/24", "via: 192.0.2.1"}},
		"the manager's": {staticIP: "192.0.2.7:::24", served: "any: s3cret\n", want: []string{"any: s3cret\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			dir := filepath.Join(s.root, "sys/class/net/eth1")
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(s.root, "sys/class/net/eth0"))))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "address"), []byte(second), 0o600))
			s.Params.BootMAC, _ = net.ParseMAC(second)
			s.Params.StaticIP, s.networkData = c.staticIP, c.served
			require.NoError(t, s.Provision(t.Context(), speedyLinks{root: s.root}))

			report := s.report(t)
			assert.Equal(t, second, report.BootMACAddress)
			assert.Equal(t, "25000Mbps", report.NICs[0].Speed, "the NIC that did not boot")
			disk := string(disktest.Content(t, s.root+"/dev/vda"))
			for _, want := range c.want {
				assert.True(t, strings.Contains(disk, want), "the disk lacks %q", want)
			}
		})
	}
}
