package hypervisor

import (
	"errors"
	"net"
	"os"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/beskar7-lab/beskar7/internal/process"
)

// Devices have fixed slots on the root PCI bus, so that a guest has no PCIe
// ports to probe.
const (
	MaxNICs  = 8
	MaxDisks = 16
	// MaxSATADisks is how many ports the chipset has.
	MaxSATADisks = 6

	firstNICSlot  = 2
	firstDiskSlot = firstNICSlot + MaxNICs
)

// Machine is the hardware of a domain.
type Machine struct {
	Name      string
	KVM       bool
	Cores     int
	MemoryMiB int
	// BIOS is the path of the firmware.
	BIOS string
	// NVRAM is set if that is UEFI firmware.
	NVRAM *NVRAM
	Disks []Disk
	NICs  []NIC
	// ConsoleLog is the file to which the first serial port is appended.
	ConsoleLog string

	// consoleSocket is where QEMU listens for a client of that port.
	consoleSocket string
}

// NVRAM is the file in which UEFI firmware keeps its variables. It starts as a
// copy of Template.
type NVRAM struct{ Path, Template string }

// NIC is a network card.
type NIC struct {
	MAC    net.HardwareAddr
	Bridge string
	// E1000 makes it an Intel card, not a virtio one.
	E1000 bool
	// ROM is the path of its boot firmware.
	ROM string
}

// UUID identifies the machine to libvirt, to its BMC and in SMBIOS. It depends
// only on the name.
func (m Machine) UUID() string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("b7lab:"+m.Name)).String()
}

func (m Machine) createFiles() error {
	for _, disk := range m.Disks {
		if err := errors.Join(os.WriteFile(disk.Path, nil, 0o600), os.Truncate(disk.Path, disk.Bytes)); err != nil {
			return err
		}
	}
	if m.NVRAM != nil {
		variables, err := os.ReadFile(m.NVRAM.Template)
		if err == nil {
			err = os.WriteFile(m.NVRAM.Path, variables, 0o600)
		}
		if err != nil {
			return err
		}
	}
	// Left to virtlogd, the log would be readable by root alone.
	log, err := process.OpenLog(m.ConsoleLog)
	if err != nil {
		return err
	}
	return log.Close()
}

func (m Machine) definition() *libvirtxml.Domain {
	domain := &libvirtxml.Domain{
		Type:   "qemu",
		Name:   m.Name,
		UUID:   m.UUID(),
		Memory: &libvirtxml.DomainMemory{Value: uint(m.MemoryMiB), Unit: "MiB"},
		VCPU:   &libvirtxml.DomainVCPU{Value: uint(m.Cores)},
		CPU:    m.cpu(),
		SysInfo: []libvirtxml.DomainSysInfo{{SMBIOS: &libvirtxml.DomainSysInfoSMBIOS{
			System: &libvirtxml.DomainSysInfoSystem{Entry: []libvirtxml.DomainSysInfoEntry{
				{Name: "manufacturer", Value: "Beskar7 Lab"},
				{Name: "product", Value: "Virtual Server"},
				{Name: "serial", Value: "B7-" + m.Name},
			}},
		}}},
		OS: &libvirtxml.DomainOS{
			Type:   &libvirtxml.DomainOSType{Type: "hvm", Arch: "x86_64", Machine: "q35"},
			Loader: &libvirtxml.DomainLoader{Type: "rom", Path: m.BIOS},
			SMBios: &libvirtxml.DomainSMBios{Mode: "sysinfo"},
		},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}, APIC: &libvirtxml.DomainFeatureAPIC{}},
		Devices: &libvirtxml.DomainDeviceList{
			Controllers: []libvirtxml.DomainController{{Type: "usb", Model: "none"}},
			MemBalloon:  &libvirtxml.DomainMemBalloon{Model: "none"},
			Serials: []libvirtxml.DomainSerial{{
				Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{Mode: "bind", Path: m.consoleSocket}},
				Log:    &libvirtxml.DomainChardevLog{File: m.ConsoleLog, Append: "on"},
			}},
		},
	}
	if m.KVM {
		domain.Type = "kvm"
	}
	if m.NVRAM != nil {
		domain.OS.Loader = &libvirtxml.DomainLoader{Type: "pflash", Readonly: "yes", Path: m.BIOS}
		domain.OS.NVRam = &libvirtxml.DomainNVRam{NVRam: m.NVRAM.Path, Template: m.NVRAM.Template}
		// The lab has no DHCPv6, for which the firmware would wait a minute on each NIC.
		domain.SysInfo = append(domain.SysInfo, libvirtxml.DomainSysInfo{FWCfg: &libvirtxml.DomainSysInfoFWCfg{
			Entry: []libvirtxml.DomainSysInfoEntry{{Name: "opt/org.tianocore/IPv6PXESupport", Value: "no"}},
		}})
	}
	m.attachDisks(domain)
	for i, nic := range m.NICs {
		domain.Devices.Interfaces = append(domain.Devices.Interfaces, nic.definition(uint(i)))
	}
	return domain
}

// emulatedFeatures are added to QEMU's plain processor. They make it an
// x86-64-v2 with a source of entropy; richer models are slower to emulate.
var emulatedFeatures = []string{"ssse3", "sse4.1", "sse4.2", "popcnt", "aes", "pclmuldq", "rdtscp", "rdrand"}

func (m Machine) cpu() *libvirtxml.DomainCPU {
	topology := &libvirtxml.DomainCPUTopology{Sockets: 1, Cores: m.Cores, Threads: 1}
	if m.KVM {
		return &libvirtxml.DomainCPU{Mode: "host-passthrough", Topology: topology}
	}
	cpu := &libvirtxml.DomainCPU{
		Mode:     "custom",
		Check:    "none",
		Model:    &libvirtxml.DomainCPUModel{Value: "qemu64"},
		Topology: topology,
	}
	for _, name := range emulatedFeatures {
		cpu.Features = append(cpu.Features, libvirtxml.DomainCPUFeature{Policy: "require", Name: name})
	}
	return cpu
}

func (n NIC) definition(index uint) libvirtxml.DomainInterface {
	// Debian's boot ROM is made for this variant's device ID, and SeaBIOS ignores
	// it on the other.
	model := "virtio-non-transitional"
	if n.E1000 {
		model = "e1000"
	}
	return libvirtxml.DomainInterface{
		MAC:     &libvirtxml.DomainInterfaceMAC{Address: n.MAC.String()},
		Source:  &libvirtxml.DomainInterfaceSource{Ethernet: &libvirtxml.DomainInterfaceSourceEthernet{}},
		Target:  &libvirtxml.DomainInterfaceTarget{Dev: n.tapName(), Managed: "no"},
		Model:   &libvirtxml.DomainInterfaceModel{Type: model},
		ROM:     &libvirtxml.DomainROM{File: &n.ROM},
		Address: rootBusSlot(firstNICSlot + index),
	}
}

func rootBusSlot(slot uint) *libvirtxml.DomainAddress {
	var zero uint
	return &libvirtxml.DomainAddress{PCI: &libvirtxml.DomainAddressPCI{Domain: &zero, Bus: &zero, Slot: &slot, Function: &zero}}
}
