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

// dataBay holds a host's data disk while it has that fault.
type dataBay struct {
	mu   sync.Mutex
	disk dataDisk
	// lost is set once the disk has been reported as overwritten.
	lost bool
}

func (s *site) switchDataDisk(ctx context.Context, host *host, on bool) error {
	// Nothing that has happened to it may go unseen.
	if err := s.checkDataDisk(ctx, host); err != nil {
		return err
	}
	bay := &host.data
	bay.mu.Lock()
	defer bay.mu.Unlock()
	switch {
	case on && host.simulated:
		bay.disk = host.sim.AddDataDisk()
	case on:
		disk, err := host.vm.AddDataDisk(ctx)
		if err != nil {
			return err
		}
		bay.disk = disk
	case bay.disk != nil:
		if err := bay.disk.Remove(ctx); err != nil {
			return err
		}
		bay.disk, bay.lost = nil, false
	}
	return nil
}

func (s *site) checkDataDisk(ctx context.Context, host *host) error {
	bay := &host.data
	bay.mu.Lock()
	defer bay.mu.Unlock()
	if bay.disk == nil || bay.lost {
		return nil
	}
	intact, err := bay.disk.Intact(ctx)
	if err == nil && !intact {
		bay.lost = true
		s.witness.Overwritten(host.Name)
	}
	return err
}

// checkDataDiskSoon is for a caller that must not wait.
func (s *site) checkDataDiskSoon(host *host) {
	go func() {
		if err := s.checkDataDisk(s.life, host); err != nil {
			log.Printf("reading the data disk of %s: %v", host.Name, err)
		}
	}()
}
