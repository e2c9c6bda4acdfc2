package hardware_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

type files = map[string]string

func newHost(t *testing.T, parts ...files) hardware.Host {
	t.Helper()
	all := files{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return hardware.Host(disktest.Tree(t, all))
}

func report(t *testing.T, parts ...files) wire.Report {
	t.Helper()
	host := newHost(t, parts...)
	return hardware.WithDevices(host.Report(), host.Disks(), host.NICs())
}

func TestIdentity(t *testing.T) {
	assert.Equal(t, wire.Report{BootModeDetected: "Legacy"}, report(t), "a host that tells nothing")
	assert.Equal(t,
		wire.Report{Manufacturer: "Acme", Model: "R640", SerialNumber: "S1", FirmwareVersion: "2.1", BootModeDetected: "UEFI"},
		report(t, files{
			"sys/class/dmi/id/sys_vendor":     "Acme\n",
			"sys/class/dmi/id/product_name":   "R640\xff\xff\n",
			"sys/class/dmi/id/product_serial": "  S1     \n",
			"sys/class/dmi/id/bios_version":   "2.1\n",
			"sys/firmware/efi/systab":         "",
		}))
}

func TestCoresAreCountedForEachPackage(t *testing.T) {
	// Two packages, numbered alternately, with two cores of two threads each.
	tree := files{}
	for n := range 8 {
		tree["proc/cpuinfo"] += fmt.Sprintf(
			"processor\t: %d\nvendor_id\t: AuthenticAMD\nmodel name\t: EPYC: 7\ncpu MHz\t\t: 2400.125\nphysical id\t: %d\ncore id\t\t: 0\n\n", n, n%2)
		tree[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", n)] = fmt.Sprintf("%d,%d\n", n%4, n%4+4)
	}
	assert.Equal(t, []wire.CPU{
		{ID: "0", Vendor: "AuthenticAMD", Model: "EPYC: 7", Cores: 2, Threads: 4, Frequency: "2400MHz"},
		{ID: "1", Vendor: "AuthenticAMD", Model: "EPYC: 7", Cores: 2, Threads: 4, Frequency: "2400MHz"},
	}, report(t, tree).CPUs)

	assert.Equal(t, []wire.CPU{{ID: "0", Cores: 2, Threads: 2}},
		report(t, files{"proc/cpuinfo": "processor: 0\n\nprocessor: 1\n"}).CPUs, "a kernel that knows no topology")
}

// socket is the nth SMBIOS processor.
func socket(n int, status byte, cores, enabled, threads uint16) files {
	raw := make([]byte, 0x30)
	raw[0], raw[1], raw[0x18] = 4, byte(len(raw)), status
	for i, count := range []uint16{cores, enabled, threads} {
		raw[0x23+i] = byte(min(count, 0xff))
		binary.LittleEndian.PutUint16(raw[0x2a+2*i:], count)
	}
	return files{fmt.Sprintf("sys/firmware/dmi/entries/4-%d/raw", n): string(raw) + "\x00\x00"}
}

func TestTheFirmwareCountsCoresThatTheKernelLeftOff(t *testing.T) {
	const enabled, empty, disabled = 0x41, 0x00, 0x42
	kernel := func(present string) files {
		return files{
			"proc/cpuinfo":                   "processor: 0\nmodel name: EPYC\n",
			"sys/devices/system/cpu/online":  "0\n",
			"sys/devices/system/cpu/present": present + "\n",
		}
	}
	assert.Equal(t, []wire.CPU{
		{ID: "0", Model: "EPYC", Cores: 6, Threads: 12},
		{ID: "1", Model: "EPYC", Cores: 288, Threads: 576},
	}, report(t, kernel("0-587"),
		socket(0, enabled, 8, 6, 16), socket(1, empty, 0, 0, 0), socket(2, disabled, 8, 8, 8), socket(3, enabled, 288, 0, 576),
	).CPUs)

	for name, tree := range map[string][]files{
		"nothing is off":   {kernel("0"), socket(0, enabled, 8, 8, 16)},
		"no SMBIOS":        {kernel("0-7")},
		"an unknown count": {kernel("0-7"), socket(0, enabled, 4, 4, 4), socket(1, enabled, 0, 0, 0)},
	} {
		assert.Equal(t, []wire.CPU{{ID: "0", Model: "EPYC", Cores: 1, Threads: 1}}, report(t, tree...).CPUs, name)
	}
}

// dimm is the nth SMBIOS memory device.
func dimm(n int, kind byte, size uint16, extendedSize uint32) files {
	raw := make([]byte, 0x22)
	raw[0], raw[1], raw[0x10], raw[0x12] = 17, byte(len(raw)), 2, kind
	binary.LittleEndian.PutUint16(raw[0x0c:], size)
	binary.LittleEndian.PutUint16(raw[0x15:], 3200)
	binary.LittleEndian.PutUint32(raw[0x1c:], extendedSize)
	return files{fmt.Sprintf("sys/firmware/dmi/entries/17-%d/raw", n): fmt.Sprintf("%sBank 0\x00A%d \x00\x00", raw, n)}
}

func TestMemory(t *testing.T) {
	const ddr4, flash = 0x1a, 0x09
	memoryMap := files{
		"sys/firmware/memmap/0/type": "System RAM\n", "sys/firmware/memmap/0/start": "0x0\n", "sys/firmware/memmap/0/end": "0x9fbff\n",
		"sys/firmware/memmap/1/type": "System RAM\n", "sys/firmware/memmap/1/start": "0x100000\n", "sys/firmware/memmap/1/end": "0x7ffdcfff\n",
		"sys/firmware/memmap/2/type": "Reserved\n", "sys/firmware/memmap/2/start": "0xb0000000\n", "sys/firmware/memmap/2/end": "0xbfffffff\n",
	}
	assert.Equal(t, []wire.Memory{
		{ID: "A0", Type: "DDR4", Capacity: "512MiB", Speed: "3200MT/s"},
		{ID: "A2", Type: "DDR4", Capacity: "64GiB", Speed: "3200MT/s"},
		{ID: "A10", Type: "DDR4", Capacity: "16MiB", Speed: "3200MT/s"},
	}, report(t, memoryMap,
		dimm(0, ddr4, 512, 0), dimm(1, ddr4, 0, 0), dimm(2, ddr4, 0x7fff, 65536), dimm(3, flash, 8, 0), dimm(10, ddr4, 0x8000|16384, 0),
	).Memory)

	for name, tree := range map[string][]files{
		"no SMBIOS":       nil,
		"an unknown size": {dimm(0, ddr4, 1024, 0), dimm(1, ddr4, 0xffff, 0)},
		"a cut entry":     {{"sys/firmware/dmi/entries/17-0/raw": "\x11\x22\x00"}},
	} {
		assert.Equal(t, []wire.Memory{{ID: "System RAM", Capacity: "2GiB"}}, report(t, append(tree, memoryMap)...).Memory, name)
	}
}

func TestOnlyPhysicalEthernetInterfacesAreListed(t *testing.T) {
	nic := func(name, kind, speed, extra string) files {
		dir := "sys/class/net/" + name
		return files{
			dir + "/address": "52:54:00:00:00:0a\n", dir + "/type": kind + "\n", dir + "/speed": speed + "\n",
			dir + extra: "-> ../drivers/igb",
		}
	}
	assert.Equal(t, []wire.NIC{
		{Name: "eth2", MACAddress: "52:54:00:00:00:0a", Driver: "igb", Speed: "1000Mbps"},
		{Name: "eth10", MACAddress: "52:54:00:00:00:0a", Driver: "igb"},
	}, report(t,
		nic("eth10", "1", "-1", "/device/driver"), nic("eth2", "1", "1000", "/device/driver"),
		nic("bond0", "1", "1000", "/lower"), nic("ib0", "32", "1000", "/device/driver"),
	).NICs)
}
