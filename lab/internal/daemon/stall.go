package daemon

import (
	"context"
	"log"
	"sync"
)

// eraseStall is the fault of that name on one host.
type eraseStall interface {
	SetEraseStall(ctx context.Context, on bool) error
	// EraseStalled reports whether an erase is waiting.
	EraseStalled(context.Context) (bool, error)
}

func (t hostTarget) SetEraseStall(ctx context.Context, on bool) error {
	return t.host.stall.SetEraseStall(ctx, on)
}

// FreeBoot is part of monitor.Lab.
func (d *daemon) FreeBoot(name string, free bool) {
	if host, err := d.host(name); err == nil {
		if stall, ok := host.stall.(*vmStall); ok {
			stall.setFree(d.ctx, free)
		}
	}
}

// stallable is the part of vms.Server that a vmStall needs.
type stallable interface {
	CheckStall() error
	StallWrites(ctx context.Context, stalled bool) error
	Writes(context.Context) (int64, error)
}

// vmStall stalls a VM's disks in the boots that it makes as a free host, and in no other:
// from outside, the writes of an erase look like those of a deploy or of an OS.
type vmStall struct {
	vm stallable

	mu sync.Mutex
	// wanted is set while the host has the fault, and free during such a boot.
	wanted, free bool
	// before is the count of writes when the disks were stalled.
	stalled bool
	before  int64
}

func (s *vmStall) SetEraseStall(ctx context.Context, on bool) error {
	if err := s.vm.CheckStall(); err != nil && on {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted = on
	return s.apply(ctx)
}

// setFree says whether the VM is in a boot that it makes as a free host.
func (s *vmStall) setFree(ctx context.Context, free bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = free
	if err := s.apply(ctx); err != nil {
		log.Printf("stalling an erase: %v", err)
	}
	// A VM that is going off may not answer, and loses its stall anyway.
	s.stalled = s.stalled && free
}

func (s *vmStall) apply(ctx context.Context) (err error) {
	stalled := s.wanted && s.free
	if stalled == s.stalled {
		return nil
	}
	if s.before, err = s.vm.Writes(ctx); err != nil {
		return err
	}
	if err = s.vm.StallWrites(ctx, stalled); err == nil {
		s.stalled = stalled
	}
	return err
}

func (s *vmStall) EraseStalled(ctx context.Context) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stalled {
		return false, nil
	}
	writes, err := s.vm.Writes(ctx)
	return writes > s.before, err
}
