package labfile

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

// setBoot reads how a host boots, once its firmware and disks have been read.
func setBoot(h *state.Host, m yamlfile.Map) {
	h.VirtualMedia = oneOf(m.Get("bootMethod"), infrav1.BootMethodPXE, infrav1.BootMethodVirtualMedia) == infrav1.BootMethodVirtualMedia
	if h.SecureBoot, _ = m.Get("secureBoot").Bool(); h.SecureBoot {
		if h.Firmware != state.UEFI && m.Get("firmware").Present() {
			m.Get("secureBoot").Errorf("a BIOS has no Secure Boot; write firmware: uefi, or remove one of the two")
		}
		h.Firmware = state.UEFI
	}
	if h.VirtualMedia && sataDisks(*h) == vms.MaxSATADisks {
		m.Get("disks").Errorf("the virtual CD drive needs one of the %d SATA ports; put a disk on another bus", vms.MaxSATADisks)
	}
}

func sataDisks(h state.Host) (count int) {
	for _, disk := range h.Disks {
		if disk.Bus == vms.BusSATA {
			count++
		}
	}
	return count
}
