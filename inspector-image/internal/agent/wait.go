package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskselect"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/network"
)

const (
	// deviceTimeout is how long a missing NIC or disk has to appear.
	deviceTimeout = time.Minute
	// settleTimeout is how long the disks have to stop changing.
	settleTimeout = 3 * time.Minute
	// usbLag is how long to wait for another USB disk after the last change, and usbTimeout is
	// the limit for all of them.
	usbLag, usbTimeout = 8 * time.Second, 30 * time.Second
	// mediumLag replaces usbLag once the only USB storage device has shown the boot medium.
	mediumLag    = time.Second
	pollInterval = 500 * time.Millisecond
	// reminderInterval is how often a "waiting for" line is repeated.
	reminderInterval = 10 * time.Second
)

// unsettledError is what a run with a mode has waited for in vain.
type unsettledError string

func (e unsettledError) Error() string {
	return fmt.Sprintf("waited %s for %s; fix the hardware", settleTimeout, string(e))
}

// await polls look until it fails or names nothing to wait for.
func (a Agent) await(ctx context.Context, look func(waited time.Duration) (awaited string, err error)) error {
	var last string
	var logged time.Time
	started := time.Now()
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		if last != "" {
			a.loadDrivers()
		}
		awaited, err := look(time.Since(started))
		if awaited == "" || err != nil || a.LoadDrivers == nil {
			return true, err
		}
		if awaited != last || time.Since(logged) >= reminderInterval {
			a.Logf("waiting for %s", awaited)
			last, logged = awaited, time.Now()
		}
		return false, nil
	})
}

func (a Agent) loadDrivers() {
	if a.LoadDrivers == nil {
		return
	}
	if err := a.LoadDrivers(); err != nil {
		a.Logf("warning: %v", err)
	}
}

// awaitNICs returns the NICs once the one to use is among them, or time is up.
func (a Agent) awaitNICs(ctx context.Context) (nics []hardware.NIC, err error) {
	err = a.await(ctx, func(waited time.Duration) (string, error) {
		if nics, err = probe("network interfaces", a.Host.NICs); err != nil || waited >= deviceTimeout {
			return "", err
		}
		return network.Awaited(nics, a.Params.BootMAC), nil
	})
	return nics, err
}

// awaitDisks returns the disks once there is one to write and no more are
// expected, or time is up. It fails if none is named and more may be yet to come,
// since the choice depends on all of them.
func (a Agent) awaitDisks(ctx context.Context) (disks []hardware.Disk, err error) {
	var changed time.Duration
	var names []string
	a.loadDrivers()
	err = a.await(ctx, func(waited time.Duration) (string, error) {
		// Read the controllers first, or one could become ready and add a disk between the two reads.
		controllers, err := probe("disks", a.Host.Controllers)
		if err != nil {
			return "", err
		}
		if disks, err = probe("disks", a.Host.Disks); err != nil {
			return "", err
		}
		if now := diskNames(disks); !slices.Equal(now, names) || len(controllers.Starting) > 0 {
			names, changed = now, waited
		}
		missing := diskselect.Server{Params: a.Params, Disks: disks}.Awaited()
		var awaited string
		switch {
		case len(controllers.Starting) > 0:
			awaited = strings.Join(controllers.Starting, ", ") + " to start"
		case missing != "" && waited < deviceTimeout:
			return missing, nil
		case waited-changed < controllers.Lag:
			awaited = "the disks to settle"
		}
		if awaited == "" || waited < settleTimeout {
			return awaited, nil
		}
		if a.Params.Mode != "" {
			return "", unsettledError(awaited)
		}
		if a.Params.Disk != "" || a.Params.DiskHints != nil {
			a.Logf("warning: gave up waiting for %s", awaited)
			return "", nil
		}
		return "", fmt.Errorf("waited %s for %s, so the smallest disk is not known; fix the hardware or set rootDeviceHints", settleTimeout, awaited)
	})
	if err != nil {
		return disks, err
	}
	media, err := a.awaitUSB(ctx, disks)
	return append(disks, media...), err
}

// awaitUSB returns the USB media. Their drivers are loaded last, or a BMC's virtual drives
// would take the kernel names that users expect their disks to have. Media that keep
// changing are not an error, because they are never written.
func (a Agent) awaitUSB(ctx context.Context, disks []hardware.Disk) (media []hardware.Disk, err error) {
	controllers, err := probe("disks", a.Host.Controllers)
	if err != nil || controllers.USBStorage == 0 || a.LoadUSBStorage == nil {
		return nil, err
	}
	if err := a.LoadUSBStorage(); err != nil {
		a.Logf("warning: %v", err)
	}
	var changed time.Duration
	err = a.await(ctx, func(waited time.Duration) (string, error) {
		now, err := probe("disks", a.Host.Disks)
		now = slices.DeleteFunc(now, func(d hardware.Disk) bool {
			return !d.Media || slices.ContainsFunc(disks, func(known hardware.Disk) bool { return known.Name == d.Name })
		})
		if !slices.EqualFunc(now, media, func(a, b hardware.Disk) bool { return a.Name == b.Name && a.Size == b.Size }) {
			changed = waited
		}
		lag := usbLag
		if a.onMedium && controllers.USBStorage == 1 && slices.ContainsFunc(now, hardware.Disk.HasMedium) {
			lag = mediumLag
		}
		if media = now; waited-changed < lag && waited < usbTimeout {
			return "USB disks", err
		}
		return "", err
	})
	return media, err
}

// diskNames returns the name and size of each usable disk.
func diskNames(disks []hardware.Disk) (names []string) {
	for _, disk := range disks {
		if disk.Unusable == "" {
			names = append(names, disk.String())
		}
	}
	return names
}
