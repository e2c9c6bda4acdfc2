package agent_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

const mib = disktest.MiB

// testDisk is a disk of a server that is made of files. Its serial number is "S-" and its name.
type testDisk struct {
	name string
	// size is in MiB, and 16 if it is not set.
	size int
	// holds is its start. A disk that is broken cannot be read.
	holds  []byte
	broken bool
	// bus is its place below its controller, and sysfs are further attributes.
	bus   string
	sysfs map[string]string
	// at is its whole place below the PCI root, if it is not on the one SCSI controller.
	at string
}

// setDisks replaces the fixture's disks.
func (s *fixture) setDisks(t *testing.T, testDisks ...testDisk) {
	t.Helper()
	require.NoError(t, os.RemoveAll(s.root+"/sys/block"))
	require.NoError(t, os.Remove(s.root+"/dev/vda"))
	tree := map[string]string{}
	for i, b := range testDisks {
		dir := fmt.Sprintf("devices/pci0000:00/0000:00:05.0/host0%s/target0:0:%d/0:0:%[2]d:0/block/%s", b.bus, i, b.name)
		if b.at != "" {
			dir = "devices/pci0000:00/" + b.at + "/block/" + b.name
		}
		tree["sys/block/"+b.name] = "-> ../" + dir
		attributes := map[string]string{"size": fmt.Sprint(cmp.Or(b.size, 16) * mib / 512), "device/serial": "S-" + b.name}
		maps.Copy(attributes, b.sysfs)
		for name, value := range attributes {
			tree["sys/"+dir+"/"+name] = value
		}
		require.NoError(t, os.WriteFile(s.root+"/dev/"+b.name, b.holds, 0o600))
		if !b.broken {
			require.NoError(t, os.Truncate(s.root+"/dev/"+b.name, int64(cmp.Or(b.size, 16))*mib))
		}
	}
	s.addFiles(t, tree)
}

func (s *fixture) addFiles(t *testing.T, files map[string]string) {
	t.Helper()
	require.NoError(t, os.CopyFS(s.root, os.DirFS(disktest.Tree(t, files))))
}

func (s *fixture) bootByUEFI(t *testing.T) (variables string) {
	t.Helper()
	variables = t.TempDir()
	require.NoError(t, os.MkdirAll(s.root+"/sys/firmware/efi", 0o755))
	s.Firmware = func() (uefi.Variables, error) { return uefi.Variables(variables), nil }
	return variables
}

func (s *fixture) disk(t *testing.T, name string) []byte {
	t.Helper()
	return disktest.Content(t, s.root+"/dev/"+name)
}

func (s *fixture) report(t *testing.T) (report wire.Report) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.bodies["inspection"]), &report))
	return report
}

// changed names the disks that no longer hold what they started with.
func (s *fixture) changed(t *testing.T, testDisks []testDisk) string {
	t.Helper()
	var names []string
	for _, b := range testDisks {
		if rest, kept := bytes.CutPrefix(s.disk(t, b.name), b.holds); !kept || bytes.Count(rest, []byte{0}) < len(rest) {
			names = append(names, b.name)
		}
	}
	return strings.Join(names, " ")
}

// installed returns a disk as a provisioning of the named host leaves it.
func installed(t *testing.T, image []byte, host string) []byte {
	t.Helper()
	s := newFixtureWith(t, image)
	s.Params.ProviderID = "b7://ns/" + host
	require.NoError(t, s.Provision(t.Context(), links{}))
	return s.disk(t, "vda")
}

// withSystem returns a bootable disk with partition IDs of its own, and one file system.
func withSystem(t *testing.T, system []byte) []byte {
	t.Helper()
	image := disktest.GPTImage(t, 512)
	copy(image[mib:], system)
	return image
}

// notBootable takes the boot code off a disk.
func notBootable(disk []byte) []byte { return slices.Concat(make([]byte, 440), disk[440:]) }

func kairosOf(t *testing.T, host string) []byte {
	t.Helper()
	return withSystem(t, disktest.OEM(t, "ext4", map[string]string{"99_beskar7.yaml": userData, "beskar7/provider-id": "b7://ns/" + host}))
}

func TestWhichDiskIsWritten(t *testing.T) {
	t.Parallel()
	var (
		data      = disktest.Ext(t, 2*mib, "-L", "data")
		gfs       = slices.Concat(make([]byte, 64<<10), []byte("\x01\x16\x19\x70"))
		ours      = installed(t, disktest.GPTImage(t, 512), "h")
		removable = map[string]string{"removable": "1"}
		oneVolume = map[string]string{"device/wwid": "naa.600a098038303053", "device/serial": "V"}
	)
	const fibre, iscsi = "/rport-0:0-1", "/session3"
	const firstPort = "/dev/disk/by-path/pci-0000:00:05.0-scsi-0:0:0:0"
	for name, c := range map[string]struct {
		testDisks  []testDisk
		last, disk string
		hints      *wire.DiskHints
		// want is the disk, or fails a part of the cause.
		want, fails string
	}{
		"the smaller disk holds a file system": {testDisks: []testDisk{{name: "sda", holds: data}, {name: "sdb", size: 20}}, want: "sdb"},
		"the smallest blank one":               {testDisks: []testDisk{{name: "sda", size: 20}, {name: "sdb"}, {name: "sdc"}}, want: "sdb"},
		"the smallest blank one that fits":     {testDisks: []testDisk{{name: "sda", size: 8}, {name: "sdb", size: 20}, {name: "sdc"}}, want: "sdc"},
		"the only blank one is too small": {
			testDisks: []testDisk{{name: "sda", size: 8}, {name: "sdb", holds: data}}, want: "sda", fails: "the disk is too small",
		},
		"an unreadable disk is not blank": {testDisks: []testDisk{{name: "sda", broken: true}, {name: "sdb", size: 20}}, want: "sdb"},
		"all hold data": {
			testDisks: []testDisk{{name: "sda", holds: data}, {name: "sdb", holds: []byte("x")}},
			fails:     `name a disk in the host's rootDeviceHints; sda (0.0 GB): ext "data", {serialNumber: "S-sda"}; sdb (0.0 GB): unknown data, {serialNumber: "S-sdb"}`,
		},
		"a hot-swap bay": {testDisks: []testDisk{{name: "sda", sysfs: removable}, {name: "sdb", holds: data}}, want: "sda"},
		"a BMC's media": {
			testDisks: []testDisk{{name: "sda", bus: "/usb1", sysfs: removable}, {name: "sdb", size: 20, holds: data}}, want: "sdb",
		},

		"the only disk holds data":            {testDisks: []testDisk{{name: "sda", holds: data}}, want: "sda"},
		"the only disk is the last one":       {testDisks: []testDisk{{name: "sda", holds: data}}, last: "S-sda", want: "sda"},
		"the last one has been replaced":      {testDisks: []testDisk{{name: "sda"}}, last: "gone", want: "sda"},
		"the last one has died":               {testDisks: []testDisk{{name: "sda", holds: data}}, last: "gone", fails: "last written is missing"},
		"a data disk at the last one's port":  {testDisks: []testDisk{{name: "sda", holds: data}}, last: firstPort, fails: "last written is missing"},
		"a data disk of the last one's name":  {testDisks: []testDisk{{name: "sda", holds: data}}, last: "sda", fails: "last written is missing"},
		"ours at the last one's port":         {testDisks: []testDisk{{name: "sda", holds: ours}}, last: firstPort, want: "sda"},
		"a blank disk at the last one's port": {testDisks: []testDisk{{name: "sda", size: 20}, {name: "sdb"}}, last: firstPort, want: "sda"},
		"ours has moved to another port":      {testDisks: []testDisk{{name: "sda"}, {name: "sdb", holds: ours}}, last: firstPort, want: "sdb"},
		"ours has gone read-only": {
			testDisks: []testDisk{{name: "sda", holds: ours, sysfs: map[string]string{"ro": "1"}}, {name: "sdb", holds: data}}, fails: "last written is missing",
		},
		"the last one, after a failed write":   {testDisks: []testDisk{{name: "sda"}, {name: "sdb", size: 20}}, last: "S-sdb", want: "sdb"},
		"the last one has another use by now":  {testDisks: []testDisk{{name: "sda", holds: data}, {name: "sdb", size: 20}}, last: "S-sda", want: "sdb"},
		"ours by its cidata":                   {testDisks: []testDisk{{name: "sda", size: 15}, {name: "sdb", holds: ours}}, want: "sdb"},
		"ours by its COS_OEM":                  {testDisks: []testDisk{{name: "sda", size: 15}, {name: "sdb", holds: kairosOf(t, "h")}}, want: "sdb"},
		"the COS_OEM of a host of a like name": {testDisks: []testDisk{{name: "sda", size: 20}, {name: "sdb", holds: kairosOf(t, "h2")}}, want: "sda"},

		"Fibre Channel with a shared file system": {testDisks: []testDisk{{name: "sda", bus: fibre, holds: gfs}, {name: "sdb", size: 20}}, want: "sdb"},
		"blank iSCSI": {testDisks: []testDisk{{name: "sda", bus: iscsi}, {name: "sdb", size: 20}}, want: "sdb"},
		"two paths to one volume": {
			testDisks: []testDisk{{name: "sda", sysfs: oneVolume}, {name: "sdb", sysfs: oneVolume}, {name: "sdc", size: 20}}, want: "sdc",
		},
		"only Fibre Channel":         {testDisks: []testDisk{{name: "sda", bus: fibre}}, fails: "is shared storage (Fibre Channel)"},
		"only a cluster file system": {testDisks: []testDisk{{name: "sda", holds: gfs}}, fails: "is shared storage (GFS2)"},

		"targetDisk names a data disk": {testDisks: []testDisk{{name: "sda"}, {name: "sdb", holds: data}}, disk: "sdb", want: "sdb"},
		"hints win over targetDisk": {
			testDisks: []testDisk{{name: "sda"}, {name: "sdb", holds: data}}, disk: "sda", hints: &wire.DiskHints{SerialNumber: "s-SDB"}, want: "sdb",
		},
		"the first match": {testDisks: []testDisk{{name: "sda", size: 20}, {name: "sdb"}}, hints: &wire.DiskHints{Rotational: new(false)}, want: "sda"},
		"the first match with nothing to lose": {
			testDisks: []testDisk{{name: "sda", bus: fibre}, {name: "sdb", holds: data}, {name: "sdc"}}, hints: &wire.DiskHints{Rotational: new(false)}, want: "sdc",
		},
		"no match": {testDisks: []testDisk{{name: "sda"}}, disk: "sda", hints: &wire.DiskHints{HCTL: "0:0:1:0"}, fails: "no disk matches"},
		"a vague match on shared data": {
			testDisks: []testDisk{{name: "sda", bus: fibre, holds: gfs}}, hints: &wire.DiskHints{Rotational: new(false)}, fails: "match only shared storage",
		},
		"a volume by its WWN, whose second path does not collide": {
			testDisks: []testDisk{{name: "sda", holds: ours, sysfs: oneVolume}, {name: "sdb", holds: ours, sysfs: oneVolume}},
			hints:     &wire.DiskHints{WWN: "0x600a098038303053"}, want: "sda",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.setDisks(t, c.testDisks...)
			s.Params.LastDisk, s.Params.Disk, s.Params.DiskHints = c.last, c.disk, c.hints
			err := s.Provision(t.Context(), links{})
			if c.fails == "" {
				require.NoError(t, err)
				require.Equal(t, c.want, s.changed(t, c.testDisks))
				assert.True(t, bytes.Contains(s.disk(t, c.want), []byte(userData)))
			} else {
				require.Empty(t, s.changed(t, c.testDisks))
				require.ErrorContains(t, err, c.fails)
				assert.Equal(t, "provision-failed", s.calls[len(s.calls)-1])
			}
			report := s.report(t)
			assert.Equal(t, c.want, report.TargetDisk)
			if c.want == "" {
				assert.NotContains(t, s.calls, "bootstrap")
				assert.NotEmpty(t, report.TargetDiskError)
				assert.True(t, strings.HasPrefix(err.Error(), report.TargetDiskError))
			}
		})
	}
}

func TestOurOldInstallIsDisabledOnceTheNewOneIsGood(t *testing.T) {
	t.Parallel()
	image := disktest.UEFIImage(t, disktest.FAT(t, 12, disktest.FallbackLoader))
	copy(image, disktest.BootCode)
	for kind, old := range map[string][]byte{"the same image": installed(t, image, "h"), "Kairos": kairosOf(t, "h")} {
		for _, firmware := range []string{"BIOS", "UEFI"} {
			t.Run(kind+" under "+firmware, func(t *testing.T) {
				s, testDisks := newFixtureWith(t, image), []testDisk{{name: "sda", holds: old}, {name: "sdb"}}
				s.setDisks(t, testDisks...)
				if firmware == "UEFI" {
					s.bootByUEFI(t)
				}
				s.Params.Disk, s.Params.TargetDigest = "sdb", disktest.Digest(nil)
				require.ErrorContains(t, s.Provision(t.Context(), links{}), "digest mismatch")
				require.NotContains(t, s.changed(t, testDisks), "sda")

				s.Params.TargetDigest = disktest.Digest(image)
				require.NoError(t, s.Provision(t.Context(), links{}))
				disabled := s.disk(t, "sda")
				assert.Equal(t, 2*mib-512, bytes.Count(slices.Concat(disabled[512:mib], disabled[diskSize-mib:]), []byte{0}), "a table is left")
				assert.NotEqual(t, "\x55\xaa", string(disabled[510:512]), "an MBR is left")
				assert.False(t, bytes.Contains(disabled, []byte(userData)), "the last machine's secrets are left")
				assert.True(t, bytes.Contains(s.disk(t, "sdb"), []byte(userData)))
				assert.Zero(t, s.report(t).BIOSDrive)
			})
		}
	}
}

func TestAnotherDiskThatWouldCollide(t *testing.T) {
	t.Parallel()
	const uuid = "11111111-2222-4333-8444-555555555555"
	image := withSystem(t, disktest.Ext(t, 2*mib, "-L", "root", "-U", uuid))
	otherOS := withSystem(t, disktest.Ext(t, 2*mib, "-L", "other"))
	ours := installed(t, otherOS, "h")
	seedISO := fmt.Appendf(make([]byte, 0x8000), "\x01CD001%34s%-32s", "", "cidata")
	for name, c := range map[string]struct {
		other testDisk
		fails string
		// early is set if it is known before the image is.
		early bool
		drive int32
	}{
		"the same image":   {other: testDisk{name: "sdc", holds: image}, fails: "sdc has the PARTUUID"},
		"the same label":   {other: testDisk{name: "sdc", holds: disktest.Ext(t, mib, "-L", "root")}, fails: `sdc has the label "root"`},
		"the same UUID":    {other: testDisk{name: "sdc", holds: withSystem(t, disktest.Ext(t, mib, "-U", uuid))}, fails: `sdc has the UUID "` + uuid},
		"another's cidata": {other: testDisk{name: "sdc", holds: installed(t, otherOS, "h2")}, fails: "sdc has a cidata volume", early: true},
		"a seed disk":      {other: testDisk{name: "sdc", holds: disktest.Ext(t, mib, "-L", "CIDATA")}, fails: "sdc has a cidata volume", early: true},
		"ours on a SAN":    {other: testDisk{name: "sdc", holds: ours, bus: "/rport-0:0-1"}, fails: "sdc has a cidata volume", early: true},
		"ours, read-only": {
			other: testDisk{name: "sdc", holds: ours, sysfs: map[string]string{"ro": "1"}}, fails: "sdc has a cidata volume", early: true,
		},
		"the same image on USB":       {other: testDisk{name: "sdc", holds: image, bus: "/usb1"}, fails: "sdc has the PARTUUID"},
		"a seed CD":                   {other: testDisk{name: "sr0", holds: seedISO, bus: "/usb1"}, fails: "sr0 has a cidata volume", early: true},
		"an OS before ours":           {other: testDisk{name: "sda", holds: otherOS}, fails: "sda holds an OS that the BIOS could start", early: true},
		"an OS on another controller": {other: testDisk{name: "vdb", holds: otherOS}, fails: "vdb holds an OS that the BIOS could start", early: true},
		"an OS behind ours":           {other: testDisk{name: "sdc", holds: otherOS}},
		"a data partition before it":  {other: testDisk{name: "sda", holds: notBootable(otherOS)}, drive: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, testDisks := newFixtureWith(t, image), []testDisk{{name: "sdb"}, c.other}
			slices.SortFunc(testDisks, func(a, b testDisk) int { return strings.Compare(a.name, b.name) })
			s.setDisks(t, testDisks...)
			s.Params.Disk = "sdb"
			err := s.Provision(t.Context(), links{})
			if c.fails == "" {
				require.NoError(t, err)
				assert.Equal(t, "sdb", s.changed(t, testDisks))
			} else {
				require.ErrorContains(t, err, "another disk collides: "+c.fails)
				assert.Empty(t, s.changed(t, testDisks))
			}
			assert.Equal(t, c.early, !slices.Contains(s.calls, "bootstrap"))
			assert.Equal(t, c.drive, s.report(t).BIOSDrive)
		})
	}
}

func TestAnImageThatWouldNotStartIsRefusedWithNothingWritten(t *testing.T) {
	t.Parallel()
	// Its partition, in 4096-byte sectors, takes the second and third MiB.
	forLargeSectors := disktest.Partitioned(t, 3*mib, "label: dos", "grain: 512", "256,512")
	copy(forLargeSectors, disktest.BootCode)
	copy(forLargeSectors[mib:], disktest.Ext(t, 2*mib))
	byParted := disktest.Partitioned(t, 3*mib, "label: dos", "1MiB,1MiB")
	copy(byParted, "\xfa\xb8\x00\x10\x8e\xd0\xbc\x00\xb0")
	for name, c := range map[string]struct {
		image []byte
		uefi  bool
		fails string
	}{
		"no ESP":              {disktest.GPTImage(t, 512), true, "the image cannot boot: the image has no EFI system partition"},
		"no loader":           {disktest.UEFIImage(t, disktest.FAT(t, 12, "/EFI/BOOT/BOOTAA64.EFI")), true, "install a boot loader in the image"},
		"no boot code":        {notBootable(disktest.GPTImage(t, 512)), false, "the image cannot boot: it has no boot code for a BIOS"},
		"no active partition": {byParted, false, "it has no boot code"},
		"other sectors":       {forLargeSectors, false, "its MBR is made for larger sectors than the disk's 512-byte ones"},
		"its own cidata":      {withSystem(t, disktest.Ext(t, mib, "-L", "cidata")), false, "it has a cidata volume of its own"},
	} {
		t.Run(name, func(t *testing.T) {
			s, testDisks := newFixtureWith(t, c.image), []testDisk{{name: "sda", holds: []byte("the old OS")}}
			s.setDisks(t, testDisks...)
			if c.uefi {
				s.bootByUEFI(t)
			}
			require.ErrorContains(t, s.Provision(t.Context(), links{}), c.fails)
			assert.Equal(t, []string{"inspection", "bootstrap", "network-data", "/image", "provision-failed"}, s.calls)
			assert.Empty(t, s.changed(t, testDisks))
		})
	}
}

func TestUselessBootstrapDataAreNotWritten(t *testing.T) {
	for want, data := range map[string]string{"are empty": " \n", "are unusable: an Ignition config must": `{"ignition":{"version":"9"}}`} {
		s := newFixture(t)
		s.userData = data
		require.ErrorContains(t, s.Provision(t.Context(), links{}), "the bootstrap data "+want)
		assert.Equal(t, []string{"inspection", "bootstrap", "provision-failed"}, slices.DeleteFunc(s.calls, func(call string) bool { return call == "network-data" }))
	}
}
