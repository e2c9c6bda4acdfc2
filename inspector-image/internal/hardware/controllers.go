package hardware

import (
	"slices"
	"strings"
	"time"
)

// Controllers says whether more disks may still appear.
type Controllers struct {
	// Starting names the drivers and controllers that are not ready yet.
	Starting []string
	// Lag is how long a controller may take to add a disk after its driver has loaded. It is 0
	// if all controllers add their disks at once, as virtio does.
	Lag time.Duration
	// USBStorage counts the USB interfaces that offer disks or CDs.
	USBStorage int
}

// lags is keyed by the sysfs directory that lists each kind of controller.
var lags = map[string]time.Duration{
	"sys/class/scsi_host": 5 * time.Second, // SATA and RAID too.
	"sys/class/nvme":      5 * time.Second,
	"sys/class/mmc_host":  5 * time.Second,
	"sys/bus/xen/devices": 5 * time.Second,
	"sys/bus/usb/devices": 5 * time.Second,
	"sys/class/sas_host":  15 * time.Second,
	"sys/class/fc_host":   15 * time.Second,
}

// Controllers returns the state of the host's storage controllers.
func (h Host) Controllers() Controllers {
	var c Controllers
	for dir, lag := range lags {
		if len(h.list(dir)) > 0 {
			c.Lag = max(c.Lag, lag)
		}
	}
	// A driver counts as loading until it has scanned its buses.
	for line := range strings.Lines(h.text("proc/modules")) {
		if fields := strings.Fields(line); slices.Contains(fields, "Loading") {
			c.Starting = append(c.Starting, "driver "+fields[0])
		}
	}
	for _, name := range h.list("sys/class/nvme") {
		if slices.Contains([]string{"new", "connecting", "resetting"}, h.text("sys/class/nvme/"+name+"/state")) {
			c.Starting = append(c.Starting, name)
		}
	}
	for _, name := range h.list("sys/bus/usb/devices") {
		const massStorage = "08"
		if h.text("sys/bus/usb/devices/"+name+"/bInterfaceClass") == massStorage {
			c.USBStorage++
		}
	}
	return c
}
