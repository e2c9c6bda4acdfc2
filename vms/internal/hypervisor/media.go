package hypervisor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/beskar7-lab/beskar7/internal/process"
)

// createMediaPool makes the storage pool into which sushy-emulator copies a medium.
func (h *Hypervisor) createMediaPool(ctx context.Context) error {
	dir := filepath.Join(h.dir, "media")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	pool, err := (&libvirtxml.StoragePool{Type: "dir", Name: "default", Target: &libvirtxml.StoragePoolTarget{Path: dir}}).Marshal()
	if err != nil {
		return err
	}
	return h.call(ctx, "creating the storage pool for virtual media", func() error {
		_, err := h.client.StoragePoolCreateXML(pool, 0)
		return err
	})
}

// bootPastMedium empties the CD drive of a domain that has reset itself. sushy-emulator
// changes the boot order and the drive only for the next power-on, so the domain would
// boot the medium again, even after an eject.
func (h *Hypervisor) bootPastMedium(domain libvirt.Domain) {
	h.ejecting.Lock()
	defer h.ejecting.Unlock()
	err := h.call(context.Background(), "emptying the CD drive of "+domain.Name, func() error {
		drive, err := h.loadedDrive(domain)
		if err != nil || drive == nil {
			return err
		}
		drive.Source, drive.BackingStore = nil, nil
		empty, err := drive.Marshal()
		if err != nil {
			return err
		}
		if err := h.client.DomainUpdateDeviceFlags(domain, empty, libvirt.DomainDeviceModifyLive|libvirt.DomainDeviceModifyForce); err != nil {
			return ignoreOff(err)
		}
		// The firmware may have begun to read the medium.
		h.tracker.prolongReboot(domain.Name, time.Now())
		return ignoreOff(h.client.DomainReset(domain, 0))
	})
	if err == nil {
		return
	}
	if log, openErr := process.OpenLog(h.log); openErr == nil {
		defer log.Close()
		fmt.Fprintln(log, err)
	}
}

// loadedDrive returns the running domain's CD drive, or nil unless it holds a medium.
func (h *Hypervisor) loadedDrive(domain libvirt.Domain) (*libvirtxml.DomainDisk, error) {
	text, err := h.client.DomainGetXMLDesc(domain, 0)
	if err != nil {
		return nil, err
	}
	var live libvirtxml.Domain
	if err := live.Unmarshal(text); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(live.Devices.Disks, isLoadedDrive)
	if i < 0 {
		return nil, nil
	}
	return &live.Devices.Disks[i], nil
}
