package hypervisor

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// The buses other than virtio.
const (
	NVMe = "nvme"
	SATA = "sata"
)

// Disk is a sparse file.
type Disk struct {
	Path  string
	Bytes int64
	Bus   string
}

func (m Machine) attachDisks(domain *libvirtxml.Domain) {
	var zero, ports uint
	var overrides []libvirtxml.DomainQEMUOverrideDevice
	for i, disk := range m.Disks {
		device := disk.definition(m.Name, uint(i))
		switch disk.Bus {
		case SATA:
			device.Target = &libvirtxml.DomainDiskTarget{Dev: fmt.Sprintf("sd%c", 'a'+ports), Bus: "sata"}
			device.Address = &libvirtxml.DomainAddress{Drive: &libvirtxml.DomainAddressDrive{Controller: &zero, Bus: &zero, Target: &zero, Unit: new(ports)}}
			ports++
		case NVMe:
			// libvirt has no emulated NVMe disk, so QEMU is given another driver for a
			// virtio one. Unlike a device on QEMU's command line, that is still a disk
			// to sushy-emulator, which can put it first or last in the boot order.
			device.Alias = &libvirtxml.DomainAlias{Name: fmt.Sprintf("ua-disk%d", i)}
			overrides = append(overrides, libvirtxml.DomainQEMUOverrideDevice{
				Alias: device.Alias.Name,
				Frontend: libvirtxml.DomainQEMUOverrideFrontend{
					Properties: []libvirtxml.DomainQEMUOverrideProperty{{Name: "driver", Type: "string", Value: "nvme"}},
				},
			})
		}
		domain.Devices.Disks = append(domain.Devices.Disks, device)
	}
	if overrides != nil {
		domain.QEMUOverride = &libvirtxml.DomainQEMUOverride{Devices: overrides}
	}
}

func (d Disk) definition(machine string, index uint) libvirtxml.DomainDisk {
	return libvirtxml.DomainDisk{
		Device: "disk",
		// A lab does not survive a reboot of its host, so flushing is pointless. Zeroes
		// become holes, or an erased disk would take its whole size on that host.
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw", Cache: "unsafe", Discard: "unmap", DetectZeros: "unmap"},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: d.Path}},
		Target: &libvirtxml.DomainDiskTarget{Dev: fmt.Sprintf("vd%c", 'a'+index), Bus: "virtio"},
		Serial: fmt.Sprintf("%.20s", fmt.Sprintf("D%d-%s", index, machine)),
		// When sushy-emulator puts the NICs first, it keeps behind them only the
		// disks that had a boot order.
		Boot:    &libvirtxml.DomainDeviceBoot{Order: index + 1},
		Address: rootBusSlot(firstDiskSlot + index),
	}
}

// AttachDisk adds a virtio disk, whose file exists, at a free index. The domain has it
// from its next power-on.
func (d *Domain) AttachDisk(ctx context.Context, disk Disk, index int) error {
	return d.changeDisk(ctx, "attaching a disk to ", disk, index, d.hypervisor.client.DomainAttachDeviceFlags)
}

// DetachDisk undoes AttachDisk, also from the next power-on.
func (d *Domain) DetachDisk(ctx context.Context, disk Disk, index int) error {
	return d.changeDisk(ctx, "detaching a disk from ", disk, index, d.hypervisor.client.DomainDetachDeviceFlags)
}

func (d *Domain) changeDisk(ctx context.Context, what string, disk Disk, index int, change func(libvirt.Domain, string, uint32) error) error {
	device := disk.definition(d.handle.Name, uint(index))
	// sushy-emulator may have given its place in the boot order to a NIC.
	device.Boot = nil
	definition, err := device.Marshal()
	if err != nil {
		return err
	}
	return d.hypervisor.call(ctx, what+d.handle.Name, func() error {
		return change(d.handle, definition, uint32(libvirt.DomainDeviceModifyConfig))
	})
}

// checkOverrides fails on a libvirt that would silently ignore QEMU overrides.
func (h *Hypervisor) checkOverrides(ctx context.Context) error {
	const firstWithOverrides = 8_002_000
	var version uint64
	err := h.call(ctx, "asking for its version", func() (err error) {
		version, err = h.client.ConnectGetLibVersion()
		return err
	})
	if err == nil && version < firstWithOverrides {
		return errors.New("an NVMe disk needs libvirt 8.2 or later; upgrade it, or choose another bus")
	}
	return err
}
