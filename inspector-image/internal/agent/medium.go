package agent

import (
	"errors"
	"io/fs"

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
