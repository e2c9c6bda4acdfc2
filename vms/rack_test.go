package vms

import (
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

func validSpec() Spec {
	return Spec{
		Name:      "host-0",
		Cores:     2,
		MemoryMiB: 512,
		Disks:     []Disk{{SizeGiB: 4}, {SizeGiB: 1}},
		NICs:      []NIC{{MAC: net.HardwareAddr{0x52, 0x54, 0, 0, 0, 1}, Bridge: "br0"}},
		BMC:       BMC{Address: netip.MustParseAddrPort("127.0.0.1:8443"), Username: "admin", Password: "secret"},
	}
}

func TestABadSpecIsRefused(t *testing.T) {
	require.NoError(t, validSpec().validate())
	for want, spoil := range map[string]func(*Spec){
		"lower-case letters":    func(s *Spec) { s.Name = "../host" },
		"at least one core":     func(s *Spec) { s.Cores = 0 },
		"at least 128 MiB":      func(s *Spec) { s.MemoryMiB = 2 },
		"1 to 16 disks":         func(s *Spec) { s.Disks = nil },
		"disk 1 must have":      func(s *Spec) { s.Disks[1].SizeGiB = 0 },
		`sata, not "ide"`:       func(s *Spec) { s.Disks[0].Bus = "ide" },
		"at most 6 SATA":        func(s *Spec) { s.Disks = slices.Repeat([]Disk{{SizeGiB: 1, Bus: BusSATA}}, 7) },
		`e1000, not "ne2k"`:     func(s *Spec) { s.NICs[0].Model = "ne2k" },
		"1 to 8 NICs":           func(s *Spec) { s.NICs = make([]NIC, 9) },
		"unicast":               func(s *Spec) { s.NICs[0].MAC[0] = 1 },
		"NIC 0 needs a bridge":  func(s *Spec) { s.NICs[0].Bridge = "" },
		"a port of its own":     func(s *Spec) { s.BMC.Address = netip.AddrPortFrom(netip.IPv4Unspecified(), 443) },
		"without colons":        func(s *Spec) { s.BMC.Username = "a:b" },
		"password of 1 to 72 b": func(s *Spec) { s.BMC.Password = strings.Repeat("x", 73) },
	} {
		spec := validSpec()
		spoil(&spec)
		assert.ErrorContains(t, spec.validate(), want)
	}
}

func TestANameIsUsedOnce(t *testing.T) {
	rack := &Rack{servers: map[string]*Server{"host-0": nil}}
	_, err := rack.Add(t.Context(), validSpec())
	assert.ErrorContains(t, err, `named "host-0" already`)
}

func TestAConfigNamesWhatIsMissing(t *testing.T) {
	dir := t.TempDir()
	config := Config{Dir: "state", LogDir: dir, FirmwareDir: dir, SushyPython: filepath.Join(dir, "python")}
	create := func(name string) { filetest.Write(t, filepath.Join(dir, name), "") }

	require.ErrorContains(t, config.validate(), `"state" is not`)
	config.Dir = dir
	require.ErrorContains(t, config.validate(), "b7lab doctor")
	create("python")
	create(biosFile)
	require.ErrorContains(t, config.validate(), "pxe-virtio.rom")
	create(nicROMFile)
	require.NoError(t, config.validate())
}

func TestASpecBecomesAMachineWithTheRacksFirmware(t *testing.T) {
	rack := &Rack{config: Config{LogDir: "/logs", FirmwareDir: "/firmware"}, kvm: true}
	spec := validSpec()
	assert.Equal(t, hypervisor.Machine{
		Name:       "host-0",
		KVM:        true,
		Cores:      2,
		MemoryMiB:  512,
		BIOS:       "/firmware/" + biosFile,
		Disks:      []hypervisor.Disk{{Path: "/own/disk0.raw", Bytes: 4 << 30}, {Path: "/own/disk1.raw", Bytes: 1 << 30}},
		NICs:       []hypervisor.NIC{{MAC: spec.NICs[0].MAC, Bridge: "br0", ROM: "/firmware/" + nicROMFile}},
		ConsoleLog: "/logs/console-host-0.log",
	}, rack.machine(spec, "/own"))
}

func TestAUEFIServerGetsItsOwnFirmware(t *testing.T) {
	rack := &Rack{config: Config{FirmwareDir: "/firmware"}}
	spec := validSpec()
	spec.UEFI, spec.NICs[0].Model, spec.Disks[0].Bus, spec.Disks[1].Bus = true, ModelE1000, BusNVMe, BusSATA
	machine := rack.machine(spec, "/own")
	assert.Equal(t, "/firmware/"+uefiFile, machine.BIOS)
	assert.Equal(t, &hypervisor.NVRAM{Path: "/own/nvram.fd", Template: "/firmware/" + nvramFile}, machine.NVRAM)
	assert.Equal(t, []string{hypervisor.NVMe, hypervisor.SATA}, []string{machine.Disks[0].Bus, machine.Disks[1].Bus})
	assert.True(t, machine.NICs[0].E1000)
	assert.Equal(t, "/firmware/usr/lib/ipxe/qemu/efi-e1000.rom", machine.NICs[0].ROM)

	_, err := rack.build(t.Context(), spec)
	assert.ErrorContains(t, err, "OVMF_CODE_4M.fd: no such file")
}

func TestKVMNeedsTheDeviceAndTheFlag(t *testing.T) {
	for name, test := range map[string]struct {
		device  bool
		cpuinfo string
		want    bool
	}{
		"Intel":             {true, "processor\t: 0\nflags\t\t: fpu vmx sse\n", true},
		"AMD, flag last":    {true, "flags\t\t: fpu svm\nbugs\t:\n", true},
		"no flag":           {true, "flags\t\t: fpu svm_lock hypervisor\n", false},
		"module not loaded": {false, "flags\t\t: fpu vmx\n", false},
	} {
		root := fstest.MapFS{"proc/cpuinfo": {Data: []byte(test.cpuinfo)}}
		if test.device {
			root["dev/kvm"] = &fstest.MapFile{}
		}
		assert.Equal(t, test.want, kvmWorks(root), name)
	}
}
