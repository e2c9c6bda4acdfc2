package hypervisor

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"libvirt.org/go/libvirtxml"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func testMachine(dir string) Machine {
	return Machine{
		Name:       "a-server-with-a-long-name",
		Cores:      2,
		MemoryMiB:  512,
		BIOS:       "/firmware/bios",
		Disks:      []Disk{{Path: filepath.Join(dir, "<a&b>"), Bytes: 1 << 30}, {Path: filepath.Join(dir, "second"), Bytes: 1 << 20}},
		NICs:       []NIC{{MAC: net.HardwareAddr{0x52, 0x54, 0, 0, 0, 1}, Bridge: "br0", ROM: "/firmware/rom"}},
		ConsoleLog: filepath.Join(dir, "console.log"),
	}
}

// parsed returns the definition as libvirt will read it.
func parsed(t *testing.T, machine Machine) libvirtxml.Domain {
	t.Helper()
	text, err := machine.definition().Marshal()
	require.NoError(t, err)
	var domain libvirtxml.Domain
	require.NoError(t, domain.Unmarshal(text))
	return domain
}

func TestDefinition(t *testing.T) {
	machine := testMachine("/own")
	domain := parsed(t, machine)

	assert.Equal(t, libvirtxml.DomainMemory{Value: 512, Unit: "MiB"}, *domain.Memory)
	assert.Equal(t, libvirtxml.DomainCPUTopology{Sockets: 1, Cores: 2, Threads: 1}, *domain.CPU.Topology)
	assert.Equal(t, "/firmware/bios", domain.OS.Loader.Path)
	assert.NotNil(t, domain.Features.ACPI, "the power button needs it")
	assert.Contains(t, domain.SysInfo[0].SMBIOS.System.Entry, libvirtxml.DomainSysInfoEntry{Name: "serial", Value: "B7-" + machine.Name})
	assert.Equal(t, libvirtxml.DomainChardevLog{File: "/own/console.log", Append: "on"}, *domain.Devices.Serials[0].Log)

	disks := domain.Devices.Disks
	require.Len(t, disks, 2)
	assert.Equal(t, "/own/<a&b>", disks[0].Source.File.File)
	assert.Equal(t, "vdb", disks[1].Target.Dev)
	assert.Equal(t, []string{"D0-a-server-with-a-l", "D1-a-server-with-a-l"}, []string{disks[0].Serial, disks[1].Serial})
	assert.Equal(t, []uint{1, 2}, []uint{disks[0].Boot.Order, disks[1].Boot.Order})

	nic := domain.Devices.Interfaces[0]
	assert.Equal(t, "52:54:00:00:00:01", nic.MAC.Address)
	assert.Equal(t, libvirtxml.DomainInterfaceTarget{Dev: "tap525400000001", Managed: "no"}, *nic.Target)
	assert.Equal(t, "/firmware/rom", *nic.ROM.File)
	assert.Nil(t, nic.Boot, "a server boots from the network only when its BMC says so")
}

func TestAMachineLikeARealServer(t *testing.T) {
	dir := t.TempDir()
	machine := testMachine(dir)
	machine.NVRAM = &NVRAM{Path: filepath.Join(dir, "nvram"), Template: filepath.Join(dir, "template")}
	machine.Disks[0].Bus, machine.Disks[1].Bus, machine.NICs[0].E1000 = NVMe, SATA, true
	machine.Disks = append(machine.Disks, Disk{Path: filepath.Join(dir, "third"), Bus: SATA})
	domain := parsed(t, machine)

	assert.Equal(t, libvirtxml.DomainLoader{Type: "pflash", Readonly: "yes", Path: "/firmware/bios"}, *domain.OS.Loader)
	assert.Equal(t, machine.NVRAM.Path, domain.OS.NVRam.NVRam)
	assert.Equal(t, "e1000", domain.Devices.Interfaces[0].Model.Type)
	disks := domain.Devices.Disks
	require.Len(t, domain.QEMUOverride.Devices, 1)
	assert.Equal(t, disks[0].Alias.Name, domain.QEMUOverride.Devices[0].Alias)
	assert.Equal(t, "nvme", domain.QEMUOverride.Devices[0].Frontend.Properties[0].Value)
	assert.Equal(t, libvirtxml.DomainDiskTarget{Dev: "sdb", Bus: "sata"}, *disks[2].Target)
	assert.Equal(t, []uint{0, 1}, []uint{*disks[1].Address.Drive.Unit, *disks[2].Address.Drive.Unit})
	assert.Equal(t, []uint{1, 2, 3}, []uint{disks[0].Boot.Order, disks[1].Boot.Order, disks[2].Boot.Order})
	assert.Nil(t, parsed(t, testMachine(dir)).QEMUOverride, "an older libvirt can run other machines")

	require.NoError(t, os.WriteFile(machine.NVRAM.Template, []byte("variables"), 0o600))
	require.NoError(t, machine.createFiles())
	assert.Equal(t, "variables", filetest.Read(t, machine.NVRAM.Path))
}

func TestTheProcessorSuitsTheAccelerator(t *testing.T) {
	machine := testMachine("/own")
	emulated := parsed(t, machine)
	machine.KVM = true
	accelerated := parsed(t, machine)
	assert.Equal(t, []string{"qemu", "qemu64"}, []string{emulated.Type, emulated.CPU.Model.Value})
	assert.Equal(t, []string{"kvm", "host-passthrough"}, []string{accelerated.Type, accelerated.CPU.Mode})
}

func TestTheLargestMachineFitsOnTheBus(t *testing.T) {
	const chipsetSlot = 0x1f
	devices := parsed(t, Machine{Disks: make([]Disk, MaxDisks), NICs: make([]NIC, MaxNICs)}).Devices
	slots := map[uint]bool{}
	for _, disk := range devices.Disks {
		slots[*disk.Address.PCI.Slot] = true
		assert.Less(t, *disk.Address.PCI.Slot, uint(chipsetSlot))
	}
	for _, nic := range devices.Interfaces {
		slots[*nic.Address.PCI.Slot] = true
	}
	assert.Len(t, slots, MaxDisks+MaxNICs)
}

func TestUUIDsDifferByName(t *testing.T) {
	assert.Equal(t, Machine{Name: "a"}.UUID(), parsed(t, Machine{Name: "a", Cores: 4}).UUID)
	assert.NotEqual(t, Machine{Name: "a"}.UUID(), Machine{Name: "b"}.UUID())
}

func TestDisksStartEmptyAndSparse(t *testing.T) {
	machine := testMachine(t.TempDir())
	require.NoError(t, os.WriteFile(machine.Disks[0].Path, make([]byte, 1<<20), 0o600))
	require.NoError(t, machine.createFiles())

	var disk unix.Stat_t
	require.NoError(t, unix.Stat(machine.Disks[0].Path, &disk))
	assert.EqualValues(t, 1<<30, disk.Size)
	assert.Less(t, disk.Blocks*512, int64(1<<20))
	assert.FileExists(t, machine.ConsoleLog)
}

func TestTheTrackerCountsEachBootOnce(t *testing.T) {
	w := newTracker()
	start := time.Now()
	expect := func(running bool, boots int, after string) {
		t.Helper()
		assert.Equal(t, running, w.state("a").Running, after)
		assert.Equal(t, boots, w.state("a").Boots, after)
	}

	w.lifecycle("a", libvirt.DomainEventDefined)
	expect(false, 0, "definition")
	w.lifecycle("a", libvirt.DomainEventResumed)
	w.lifecycle("a", libvirt.DomainEventStarted)
	expect(true, 1, "power-on")
	for _, delay := range []time.Duration{0, 20 * time.Millisecond, time.Second} {
		w.reset("a", start.Add(delay))
	}
	expect(true, 2, "a reboot and its echoes")
	w.reset("a", start.Add(5*time.Second))
	w.lifecycle("a", libvirt.DomainEventDefined)
	expect(true, 3, "another reboot and a change of boot order")
	w.lifecycle("a", libvirt.DomainEventStopped)
	expect(false, 3, "power-off")
	assert.Zero(t, w.state("b"))
}

func TestTheTrackerKnowsWhenEventsEnd(t *testing.T) {
	domain := libvirt.Domain{Name: "a"}
	lifecycle, resets := make(chan libvirt.DomainEventLifecycleMsg, 1), make(chan any, 1)
	lifecycle <- libvirt.DomainEventLifecycleMsg{Dom: domain, Event: int32(libvirt.DomainEventStarted)}
	resets <- &libvirt.DomainEventCallbackRebootMsg{Msg: libvirt.DomainEventRebootMsg{Dom: domain}}
	close(lifecycle)
	close(resets)

	w := newTracker()
	w.watch(lifecycle, resets, func(libvirt.Domain) {})
	assert.Equal(t, 2, w.state("a").Boots)
	assert.True(t, w.state("a").Lost)
}

func TestAHungCallEndsWithItsContextAndShowsTheLog(t *testing.T) {
	h := &Hypervisor{log: filetest.Write(t, t.TempDir()+"/libvirtd.log", "probing QEMU\n")}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := h.call(ctx, "defining", func() error {
		cancel()
		<-t.Context().Done()
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, "probing QEMU")
}

func TestTheURIEscapesItsPath(t *testing.T) {
	assert.Equal(t, "qemu:///system?socket=%2Fa%20b%26c%2B%2Frun%2Flibvirt-sock", (&Hypervisor{dir: "/a b&c+"}).URI())
}

func TestAPathTooLongForASocketIsRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("x", maxSocketPath))
	_, err := Start(t.Context(), dir, dir+".log")
	require.ErrorContains(t, err, "too long")
	assert.NoDirExists(t, dir)
}

func TestAnObserverIsCalledOnceForEachChange(t *testing.T) {
	w := newTracker()
	var seen [][2]bool
	w.observe("a", func(before, after State) {
		seen = append(seen, [2]bool{before.Running, w.state("a").Running && after.Running})
	})
	now := time.Now()
	w.lifecycle("b", libvirt.DomainEventStarted)
	w.lifecycle("a", libvirt.DomainEventDefined)
	w.lifecycle("a", libvirt.DomainEventStarted)
	w.reset("a", now)
	w.reset("a", now.Add(resetWindow/2))
	w.lifecycle("a", libvirt.DomainEventStopped)
	assert.Equal(t, [][2]bool{{false, true}, {true, true}, {true, false}}, seen)
}
