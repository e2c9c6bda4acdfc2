package agent

import (
	"errors"
	"io/fs"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
)

// ReadSettings is ReadKernelLine for a host that may have booted from a medium. root is the
// ramdisk's. The medium's parameters win over the line's.
func (a *Agent) ReadSettings(line string, root fs.FS) error {
	parameters, networkConfig, err := bootmedium.Unpacked(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	a.onMedium, a.networkConfig = err == nil, networkConfig
	return a.ReadKernelLine(line + " " + parameters)
}

// keepOwnMACs gives each NIC the address that it was first seen with. A bond or a network-config
// may have replaced that, and the manager knows a server by it.
func (r *run) keepOwnMACs(nics []hardware.NIC) {
	for i, nic := range nics {
		if r.ownMACs[nic.Name] == nil {
			r.ownMACs[nic.Name] = nic.MAC
		}
		nics[i].MAC = r.ownMACs[nic.Name]
	}
}
