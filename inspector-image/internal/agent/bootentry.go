package agent

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskselect"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

// addBootEntry makes UEFI boot the disk that was written. If the firmware rejects the
// entry, the run continues only if no other disk could boot instead.
func (r *run) addBootEntry(context.Context) error {
	if r.Firmware == nil {
		return nil
	}
	loader, err := withTimeout(r.findLoader)
	if err != nil {
		return fmt.Errorf("cannot read the boot loader back from %s: %w; check that disk", r.target.Name, err)
	}
	entry, err := withTimeout(func() (uefi.Entry, error) {
		variables, err := r.Firmware()
		if err != nil {
			return 0, err
		}
		if err := variables.SetBootPartition(loader); err != nil {
			r.Logf("warning: %v", err)
		}
		return variables.PutFirst(loader)
	})
	if err == nil {
		r.Logf("UEFI boot entry %s is first, and starts %s of %s", entry, loader, r.target.Name)
		return nil
	}
	r.Logf("warning: no UEFI boot entry for %s: %v", r.target.Name, err)
	if !loader.HasFallback() {
		return fmt.Errorf("the firmware took no boot entry, without which it will not find %s of %s: %w", loader, r.target.Name, err)
	}
	_, foreign := r.server.Others(r.target)
	for _, disk := range foreign {
		if disk.Content.Loader && !disk.Media {
			return diskselect.Collision(disk, "holds an OS that the firmware could start, since it took no boot entry for "+r.target.Name)
		}
	}
	return nil
}

// removeBootEntry follows an erase, unless a disk still has an OS of this host's for the
// entry to start. Firmware passes over an entry that leads nowhere, so a failure is harmless.
func (r *run) removeBootEntry() {
	if r.Firmware == nil || slices.ContainsFunc(r.server.Disks, func(d hardware.Disk) bool { return d.Content.Owner == r.Params.ProviderID }) {
		return
	}
	_, err := withTimeout(func() (nothing struct{}, err error) {
		variables, err := r.Firmware()
		if err != nil {
			return nothing, err
		}
		return nothing, variables.Forget()
	})
	if err != nil {
		r.Logf("warning: the UEFI boot entry of the erased OS is left: %v", err)
	}
}

func (r *run) findLoader() (uefi.Loader, error) {
	device, err := os.Open(r.target.Path)
	if err != nil {
		return uefi.Loader{}, err
	}
	defer device.Close()
	head := make([]byte, partition.Alignment)
	if _, err := device.ReadAt(head, 0); err != nil {
		return uefi.Loader{}, err
	}
	table, err := partition.Read(head, r.target.SectorSize)
	if err != nil {
		return uefi.Loader{}, err
	}
	return uefi.FindLoader(device, table)
}
