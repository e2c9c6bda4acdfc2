package daemon

import (
	"context"
	"log"
	"sync"
)

// dataDisk is somebody else's disk in a server. vms.DataDisk explains the methods.
type dataDisk interface {
	Intact(context.Context) (bool, error)
	Remove(context.Context) error
}

// dataDiskSlot holds a host's data disk while it has that fault.
type dataDiskSlot struct {
	mu   sync.Mutex
	disk dataDisk
	// lost is set once the disk has been reported as overwritten.
	lost bool
}

func (t hostTarget) SetDataDisk(ctx context.Context, present bool) error {
	host := t.host
	// A write to the disk must be reported before the disk is removed.
	if err := t.d.checkDataDisk(ctx, host); err != nil {
		return err
	}
	slot := &host.data
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if present {
		t.d.monitor.Checker.DataDiskAdded(host.Name)
	}
	switch {
	case present && host.simulated:
		slot.disk = host.sim.AddDataDisk()
	case present:
		disk, err := host.vm.AddDataDisk(ctx)
		if err != nil {
			return err
		}
		slot.disk = disk
	case slot.disk != nil:
		if err := slot.disk.Remove(ctx); err != nil {
			return err
		}
		slot.disk, slot.lost = nil, false
	}
	return nil
}

func (d *daemon) checkDataDisk(ctx context.Context, host *host) error {
	slot := &host.data
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.disk == nil || slot.lost {
		return nil
	}
	intact, err := slot.disk.Intact(ctx)
	if err == nil && !intact {
		slot.lost = true
		d.monitor.CatchUp() // The console says whether it was an erase.
		d.monitor.Checker.Overwritten(host.Name)
	}
	return err
}

// checkDataDiskSoon is for a caller that must not wait.
func (d *daemon) checkDataDiskSoon(host *host) {
	go func() {
		if err := d.checkDataDisk(d.ctx, host); err != nil {
			log.Printf("reading the data disk of %s: %v", host.Name, err)
		}
	}()
}
