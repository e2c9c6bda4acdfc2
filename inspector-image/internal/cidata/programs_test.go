//go:build e2e && long

package cidata

import (
	"embed"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
)

//go:embed testdata/system
var recipe embed.FS

// firstBoot runs commands in a Debian system, once a volume's files are in dir. Other programs
// unpack them, since the kernel may have no driver for either file system.
func firstBoot(t *testing.T, volume []byte, dir, commands string) string {
	t.Helper()
	system := debian.System{
		Suite: debian.Bookworm, Recipe: recipe, Directory: "testdata/system",
		Packages: "cloud-init,ignition,netplan.io,iproute2,libarchive-tools,mtools",
	}
	store, err := cache.Default()
	require.NoError(t, err)
	built, err := store.Get(t.Context(), system.Key("first-boot"), func(dir string) error {
		workspace := debian.Workspace{Scratch: filepath.Join(t.TempDir(), "scratch"), Log: filepath.Join(t.TempDir(), "log")}
		return system.Bootstrap(t.Context(), workspace, filepath.Join(dir, "root"))
	})
	require.NoError(t, err, "this test needs root")

	work := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(work, "volume"), volume, 0o600))
	unpack := "mcopy -s -i /volume :: ."
	if string(volume[0x8001:0x8006]) == "CD001" {
		unpack = "bsdtar -xf /volume"
	}
	return disktest.Run(t, "unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
		"sh", "testdata/first-boot.sh", filepath.Join(built, "root"), work, "mkdir -p "+dir+"; cd "+dir+"; "+unpack+"; "+commands)
}

var rackHost = wire.Params{Namespace: "ns", Host: "a.rack1", ProviderID: "b7://ns/a.rack1"}

func TestCloudInitTakesTheData(t *testing.T) {
	const (
		userData = "## template: jinja\n#cloud-config\n" +
			"write_files: [{path: /seen, content: '{{ v1.platform }} {{ ds.meta_data.provider_id }} {{ ds.meta_data.local_hostname }} {{ local_hostname }}'}]\n"
		network = `{version: 2, ethernets: {boot0: {match: {macaddress: "52:54:00:00:00:02"}, addresses: [192.0.2.7/24]}}}`
	)
	for name, c := range map[string]struct {
		source         wire.DataSource
		sector         int64
		seed, platform string
	}{
		"NoCloud":            {wire.NoCloud, 512, "nocloud", "nocloud"},
		"ConfigDrive on ISO": {wire.ConfigDrive, 512, "config_drive", "configdrive"},
		"ConfigDrive on FAT": {wire.ConfigDrive, 4096, "config_drive", "configdrive"},
	} {
		t.Run(name, func(t *testing.T) {
			params, hostName := rackHost, wire.HostName(rackHost.Host)
			params.DataSource = c.source
			volume, err := Volume(params, []byte(userData), []byte(network), c.sector)
			require.NoError(t, err)
			out := firstBoot(t, volume, "/var/lib/cloud/seed/"+c.seed,
				"cloud-init init --local >&2; cloud-init init >&2; cat /seen; echo; hostname; cat /run/systemd/network/*.network")
			assert.Contains(t, out, c.platform+" b7://ns/a.rack1 "+hostName+" "+hostName+"\n"+hostName+"\n")
			assert.Contains(t, out, "MACAddress=52:54:00:00:00:02")
			assert.Contains(t, out, "Address=192.0.2.7/24")
		})
	}
}

func TestIgnitionTakesTheData(t *testing.T) {
	const ignition = "/usr/lib/dracut/modules.d/30ignition/ignition -platform file -root /new -log-to-stdout -stage "
	hostName := wire.HostName(rackHost.Host)
	for path, want := range map[string]string{"/etc/own": hostName + "\nmine", "/etc/hostname": "mine"} {
		config := `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "` + path + `", "contents": {"source": "data:,mine"}}]}}`
		params := rackHost
		params.DataSource = wire.ConfigDrive
		volume, err := Volume(params, []byte(config), nil, 512)
		require.NoError(t, err)
		out := firstBoot(t, volume, "/drive", "mkdir -p /new/etc/selinux; echo SELINUXTYPE=none >/new/etc/selinux/config; echo image >/new/etc/hostname; "+
			"export IGNITION_CONFIG_FILE=/drive/openstack/latest/user_data; "+
			ignition+"fetch-offline >&2; "+ignition+"files >&2; cd /new/etc; cat beskar7/environment hostname; test ! -e own || cat own")
		assert.Equal(t, "BESKAR7_PROVIDER_ID=b7://ns/a.rack1\nBESKAR7_HOSTNAME="+hostName+"\n"+want, out)
	}
}
