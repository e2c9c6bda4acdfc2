package labfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

const sample = `hosts:
  - {cores: 4, memoryMiB: 1024, disks: [{sizeGiB: 16}], zone: rack-9, labels: {pool: big, example.com/rev: 1.10, gpu: no}}
  - {count: 2, cores: 1}
  - {}
  - {firmware: uefi, disks: [{sizeGiB: 9, bus: nvme}, {sizeGiB: 2, bus: sata}], nics: [{model: e1000}, {}]}
`

func TestHostsAsPeopleSaveThem(t *testing.T) {
	disks, nics := []state.Disk{{SizeGiB: 8, Bus: vms.BusVirtio}}, []state.NIC{{Model: vms.ModelVirtio}}
	want := []state.Host{
		{
			Cores: 4, MemoryMiB: 1024, Firmware: state.BIOS, Disks: []state.Disk{{SizeGiB: 16, Bus: vms.BusVirtio}}, NICs: nics,
			Zone: "rack-9", Labels: map[string]string{"pool": "big", "example.com/rev": "1.10", "gpu": "no"},
		},
		{Cores: 1, MemoryMiB: 2048, Firmware: state.BIOS, Disks: disks, NICs: nics, Zone: "rack-2"},
		{Cores: 1, MemoryMiB: 2048, Firmware: state.BIOS, Disks: disks, NICs: nics, Zone: "rack-1"},
		{Cores: 2, MemoryMiB: 2048, Firmware: state.BIOS, Disks: disks, NICs: nics, Zone: "rack-2"},
		{
			Cores: 2, MemoryMiB: 2048, Firmware: state.UEFI, Zone: "rack-1",
			Disks: []state.Disk{{SizeGiB: 9, Bus: vms.BusNVMe}, {SizeGiB: 2, Bus: vms.BusSATA}},
			NICs:  []state.NIC{{Model: vms.ModelE1000}, {Model: vms.ModelVirtio}},
		},
	}
	crlf := strings.ReplaceAll(sample, "\n", " \r\n\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, text := range []string{
		sample, crlf, utf16, "\ufeff---\n" + sample,
		strings.NewReplacer("1024", `"1024"`, "16", "16 GiB", "uefi", "UEFI", "nvme", "NVMe").Replace(sample),
	} {
		file, err := parse("lab.yaml", []byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, file.Hosts, text)
	}
}

func TestACountComesFromTheFileOrTheFlagButNotBoth(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("two.yaml", []byte("hosts: 2"), 0o600))
	require.NoError(t, os.WriteFile("none.yaml", []byte("{}"), 0o600))
	file, err := Load("two.yaml", 0)
	require.NoError(t, err)
	assert.Equal(t, state.DefaultHosts(2), file.HostsOr(3))

	_, err = Load("two.yaml", 2)
	require.ErrorIs(t, err, ErrHostsTwice)
	for _, path := range []string{"", "none.yaml"} {
		file, err = Load(path, 5)
		require.NoError(t, err)
		assert.Equal(t, state.DefaultHosts(5), file.HostsOr(5))
	}
}

var mistakes = map[string]string{
	"host: 3":                             `1: unknown key "host"; did you mean "hosts"?`,
	"hosts: 0":                            "1: hosts cannot be 0; use at least 1",
	"hosts: 101":                          "1: hosts cannot be 101; use at most 100",
	"sim: 1001":                           "1: sim cannot be 1001; use at most 1000",
	"hosts: three":                        `1: hosts cannot be "three"; write a whole number`,
	"hosts:":                              "1: hosts is empty; add a host",
	"hosts: {cores: 2}":                   "1: hosts is not a list",
	"hosts:\n- {}\n-\n":                   "3: this item is empty",
	"hosts:\n- count:\u00a02":             "2: this line has a no-break space",
	"hosts:\n- host-0":                    "2: a host is not a map",
	"hosts:\n- count: 0":                  "2: count cannot be 0",
	"hosts:\n- count: 100\n- {}\n- {}":    "3: this makes 101 hosts; a lab has room for 100",
	"hosts:\n- count: 3\n  cores: 0":      "3: cores cannot be 0",
	"hosts:\n- cores: 256":                "2: cores cannot be 256; use at most 255",
	"hosts:\n- memory: 1024":              `2: unknown key "memory"; did you mean "memoryMiB"?`,
	"hosts:\n- memoryMiB: 255":            "2: memoryMiB cannot be 255; use at least 256",
	"hosts:\n- memoryMiB: 2Gi":            `2: memoryMiB cannot be "2Gi"; write a whole number of MiB`,
	"hosts:\n- disks: []":                 "2: disks is empty; add a disk",
	"hosts:\n- disks: [16]":               `2: a disk cannot be "16" alone; write it like {sizeGiB: 16, bus: nvme}`,
	"hosts:\n- disks: 2":                  `2: disks cannot be "2"; list each one, like [{sizeGiB: 16, bus: nvme}]`,
	"hosts:\n- disks: [{sizeGiB: 1TiB}]":  `2: sizeGiB cannot be "1TiB"; write a whole number of GiB`,
	"hosts:\n- nics: 2":                   `2: nics cannot be "2"; list each one, like [{model: e1000}]`,
	"hosts:\n- disks: [{}]":               "2: a disk has no sizeGiB",
	"hosts:\n- disks: [{sizeGB: 1}]":      `2: unknown key "sizeGB"; did you mean "sizeGiB"?`,
	"hosts:\n- disks: [{sizeGiB: 16384}]": "2: sizeGiB cannot be 16384; use at most 16383",
	"hosts:\n- disks:" + strings.Repeat("\n  - sizeGiB: 1", 18):             "19: a host can have at most 16 disks",
	"hosts:\n- disks:" + strings.Repeat("\n  - {sizeGiB: 1, bus: sata}", 7): "2: a host has ports for 6 SATA disks, not 7",
	"hosts:\n- disks: [{sizeGiB: 1, bus: scsi}]":                            `2: unknown bus "scsi"`,
	"hosts:\n- firmware: efi":                                               `2: unknown firmware "efi"; did you mean "uefi"?`,
	"hosts:\n- nics: [{model: e1000e}]":                                     `2: unknown model "e1000e"; did you mean "e1000"?`,
	"hosts:\n- nics: [e1000]":                                               `2: a NIC cannot be "e1000" alone; write it like {model: e1000}`,
	"hosts:\n- nics:\n  - model:\u00a0e1000":                                "3: this line has a no-break space",
	"hosts:\n- nics: [{network: data}]":                                     "2: a host needs a NIC on the provisioning network",
	"hosts:\n- nics: []":                                                    "2: nics is empty; add a NIC",
	"hosts:\n- nics:\n  -\n":                                                "3: this item is empty",
	"hosts:\n- nics:" + strings.Repeat("\n  - {}", 9):                       "11: a host can have at most 8 nics",
	"inspector: big":                                                        `1: unknown inspector "big"`,
	"inspector: slim\nhosts: [{}, {firmware: uefi}]":                        "1: the slim inspector knows only BIOS and virtio, and host-1 has more",
	"hosts:\n- firmware: uefi\n- {count: 2, memoryMiB: 256}":                "3: memoryMiB cannot be 256 in a lab with the full inspector",
	"osImage:":                                     "1: osImage has no value",
	"osImage: https://example.com/os.raw":          "is a URL, and a lab has no way out",
	"osImage: absent.raw":                          `absent.raw": no such file or directory; check the path`,
	"osImage: .":                                   "it is a directory",
	"osImage: /dev/null":                           "it is not a regular file",
	"preload: example.com/cni:v1":                  "is no file, and a lab pulls no images; make one with `docker save`",
	"preload: absent.tar":                          `absent.tar": no such file or directory; check the path`,
	"preload: []":                                  "1: preload is empty; add an archive",
	"preload:\n- labfile.go":                       "it is not a tar archive",
	"hosts:\n- zone: rack 9":                       `2: zone cannot be "rack 9"; use at most 63 letters`,
	"hosts:\n- labels: {pool: }":                   `2: the label "pool" has no value`,
	"hosts:\n- {firmware: bios, secureBoot: true}": "2: a BIOS has no Secure Boot",
	"hosts:\n- bootMethod: ISO":                    "VirtualMedia",
	"hosts:\n- {bootMethod: VirtualMedia, disks: [" + strings.Repeat("{sizeGiB: 1, bus: sata},", 6) + "]}": "2: the virtual CD drive needs one of the 6 SATA ports",
	"hosts:\n- zone:":                                    "2: zone has no value",
	"hosts:\n- labels: [pool]":                           "2: labels is not a map",
	"hosts:\n- labels: {pool=big}":                       `2: "pool=big" cannot name a label`,
	"hosts:\n- labels: {pool: a/b}":                      `2: pool cannot be "a/b"`,
	"hosts:\n- labels: {b7lab/host: a}":                  "2: the lab sets the label b7lab/host",
	"hosts:\n- labels: {topology.kubernetes.io/zone: a}": "use the host's key zone",
}

func TestEachMistakeIsOneProblem(t *testing.T) {
	for text, want := range mistakes {
		_, err := parse("lab.yaml", []byte(text))
		if assert.ErrorContains(t, err, want, text) {
			assert.Regexp(t, `^lab\.yaml:\d+: .+; .+$`, err.Error(), text)
		}
	}
}

func TestTheFullInspectorIsAskedForOrImplied(t *testing.T) {
	for text, want := range map[string]bool{
		"hosts: 2":        false,
		"inspector: slim": false,
		"inspector: full": true,
		"hosts: [{firmware: bios, disks: [{sizeGiB: 1}, {sizeGiB: 1}], nics: [{}, {}]}]": false,
		"hosts: [{}, {firmware: uefi}]":                             true,
		"hosts: [{disks: [{sizeGiB: 1}, {sizeGiB: 1, bus: sata}]}]": true,
		"hosts: [{nics: [{}, {model: e1000}]}]":                     true,
	} {
		file, err := parse("lab.yaml", []byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, file.FullInspector, text)
	}
}

func TestTheExamplesInTheDocs(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("../../../../docs/lab", "lab-file.md"))
	require.NoError(t, err)
	blocks := strings.Split(string(page), "```yaml\n")[1:]
	require.NotEmpty(t, blocks)
	t.Chdir(t.TempDir())
	write(t, "images/my-os.raw.zst", []byte("an image"))
	write(t, "images/cni.tar", archive(t, 1, "manifest.json"))
	for _, block := range blocks {
		example, _, _ := strings.Cut(block, "```")
		_, err := parse("lab.yaml", []byte(example))
		assert.NoError(t, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse("lab.yaml", []byte(text))
		if err != nil {
			require.Regexp(t, `^lab\.yaml:[1-9]\d*: `, err.Error())
			return
		}
		require.LessOrEqual(t, len(file.Hosts), network.MaxHosts)
		for _, host := range file.Hosts {
			require.Positive(t, host.Cores)
			require.GreaterOrEqual(t, host.MemoryMiB, minMemoryMiB)
			require.Positive(t, host.Disks[0].SizeGiB)
			require.NotEmpty(t, host.Zone)
		}
	})
}

func TestSimCountsTheSimulatedHosts(t *testing.T) {
	file, err := parse("lab.yaml", []byte("\uFEFFsim:  200 \r\n"))
	require.NoError(t, err)
	assert.Equal(t, 200, file.Sim)
}

func TestSecureBootImpliesUEFI(t *testing.T) {
	file, err := parse("lab.yaml", []byte("hosts: [{secureBoot: true, bootMethod: VirtualMedia}, {bootMethod: PXE, secureBoot: false}]"))
	require.NoError(t, err)
	want := state.DefaultHosts(2)
	want[0].Firmware, want[0].SecureBoot, want[0].VirtualMedia = state.UEFI, true, true
	assert.Equal(t, want, file.Hosts)
	assert.True(t, file.FullInspector)
}

func TestNetworksAndTheDebianOS(t *testing.T) {
	file, err := parse("lab.yaml", []byte("dhcp: proxy\ndebianOS: true\nhosts: [nics: [{network: data}, {network: provisioning}]]"))
	require.NoError(t, err)
	assert.True(t, file.ProxyDHCP)
	assert.True(t, file.DebianOS)
	assert.Equal(t, []state.NIC{{Model: vms.ModelVirtio, Data: true}, {Model: vms.ModelVirtio}}, file.Hosts[0].NICs)

	file, err = parse("lab.yaml", []byte("hosts: 1"))
	require.NoError(t, err)
	assert.False(t, file.ProxyDHCP || file.DebianOS || file.Hosts[0].HasDataNetwork())
}
