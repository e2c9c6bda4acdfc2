package hardware_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

func TestControllers(t *testing.T) {
	virtio := files{"proc/modules": "virtio_blk 28672 0 - Live 0xffffffffc0300000\n"}
	assert.Zero(t, newHost(t, virtio).Controllers())

	for class, storage := range map[string]int{"03": 0, "08": 1} {
		usb := files{"sys/bus/usb/devices/1-1:1.0/bInterfaceClass": class + "\n"}
		assert.Equal(t, hardware.Controllers{Lag: 5 * time.Second, USBStorage: storage}, newHost(t, usb).Controllers())
	}

	sata := files{"sys/class/scsi_host/host0/state": "running\n"}
	assert.Equal(t, hardware.Controllers{Lag: 5 * time.Second}, newHost(t, sata).Controllers())

	assert.Equal(t, hardware.Controllers{Starting: []string{"driver mpt3sas", "nvme1"}, Lag: 15 * time.Second}, newHost(t, sata, files{
		"proc/modules":                    "ahci 49152 0 - Live 0x0\nmpt3sas 356352 1 - Loading 0x0 (+)\n",
		"sys/class/sas_host/host1/uevent": "",
		"sys/class/nvme/nvme0/state":      "live\n",
		"sys/class/nvme/nvme1/state":      "connecting\n",
		"sys/class/nvme/nvme2/state":      "dead\n",
	}).Controllers())
}
