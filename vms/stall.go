package vms

import (
	"context"
	"errors"
	"slices"

	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

// CheckStall says why the server's writes cannot be stalled, if they cannot.
func (s *Server) CheckStall() error {
	// The guest gives up on a request to any other after 30 s.
	if slices.ContainsFunc(s.disks, func(disk hypervisor.Disk) bool { return disk.Bus == hypervisor.NVMe || disk.Bus == hypervisor.SATA }) {
		return errors.New("only virtio disks can be stalled; choose a host that has no other")
	}
	return nil
}

// StallWrites lets one more write through to each disk of Spec.Disks, and keeps back the
// rest; or with false lets them go. It ends when the server is off.
func (s *Server) StallWrites(ctx context.Context, stalled bool) (err error) {
	for _, disk := range s.disks {
		err = errors.Join(err, s.domain.StallWrites(ctx, disk, stalled))
	}
	return err
}

// SetDiskFailed makes the disks of Spec.Disks stop answering, or answer again.
func (s *Server) SetDiskFailed(ctx context.Context, failed bool) error {
	err := s.CheckStall()
	if err != nil && !failed {
		return nil // It has never failed.
	} else if err != nil {
		return err
	}
	for _, disk := range s.disks {
		err = errors.Join(err, s.domain.SetDiskFailed(ctx, disk, failed))
	}
	return err
}

// Writes counts those that these disks have finished since the server was switched on.
func (s *Server) Writes(ctx context.Context) (total int64, _ error) {
	for _, disk := range s.disks {
		writes, err := s.domain.Writes(ctx, disk)
		if err != nil {
			return 0, err
		}
		total += writes
	}
	return total, nil
}
