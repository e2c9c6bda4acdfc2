package hypervisor

import (
	"context"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// HasMedium reads the stored definition, which is all that sushy-emulator changes.
func (d *Domain) HasMedium(ctx context.Context) (bool, error) {
	var stored libvirtxml.Domain
	err := d.hypervisor.call(ctx, "reading the definition of "+d.handle.Name, func() error {
		text, err := d.hypervisor.client.DomainGetXMLDesc(d.handle, libvirt.DomainXMLInactive)
		if err != nil {
			return err
		}
		return stored.Unmarshal(text)
	})
	return err == nil && slices.ContainsFunc(stored.Devices.Disks, isLoadedDrive), err
}

func isLoadedDrive(disk libvirtxml.DomainDisk) bool {
	return disk.Device == "cdrom" && disk.Source != nil && disk.Source.File != nil && disk.Source.File.File != ""
}
