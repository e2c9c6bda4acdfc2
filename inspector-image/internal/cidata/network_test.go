//go:build e2e && long

package cidata

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestCloudInitAndNetplanTakeABondAndAVLAN(t *testing.T) {
	network, err := os.ReadFile("../../../internal/netconfig/testdata/rack.yaml")
	require.NoError(t, err)
	for source, input := range map[wire.DataSource]string{
		wire.NoCloud:     "-k yaml -p network-config",
		wire.ConfigDrive: "-k network_data.json -p openstack/latest/network_data.json",
	} {
		t.Run(string(source), func(t *testing.T) {
			params := rackHost
			params.DataSource = source
			volume, err := Volume(params, []byte("#cloud-config\n"), network, 512)
			require.NoError(t, err)
			out := firstBoot(t, volume, "/drive", "cloud-init devel net-convert "+input+" -d /out -D debian -O netplan >&2; "+
				"netplan generate --root-dir /out >&2; cat /out/run/systemd/network/*")
			for _, line := range []string{
				"PermanentMACAddress=3c:fd:fe:00:00:03", "Bond=bond0", "Mode=802.3ad", "LACPTransmitRate=fast", "MIIMonitorSec=100ms", "TransmitHashPolicy=layer3+4",
				"MTUBytes=9000", "Id=7", "Address=192.0.2.10/24", "Address=2001:db8::10/64", "Destination=198.51.100.0/24", "Gateway=192.0.2.1",
				"Metric=50", "DNS=192.0.2.53", "Domains=example.com",
			} {
				assert.Contains(t, strings.Fields(out), line)
			}
		})
	}
}
