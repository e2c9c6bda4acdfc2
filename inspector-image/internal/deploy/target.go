package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

// target is the open disk.
type target struct {
	*os.File
	// direct bypasses the page cache. That saves a copy, and leaves no backlog to fill the
	// memory or to flush at the end. It is nil for a plain file.
	direct   *os.File
	isDevice bool

	queued *errgroup.Group
	// failed is cancelled by the first queued write that fails.
	failed context.Context

	// zeroer is nil if zeroes are written like any other data.
	zeroer *zeroer
	// gap is the run of zero chunks that is being gathered.
	gap partition.Extent
	// zeroing is full while an earlier run is being zeroed.
	zeroing chan struct{}
}

func openTarget(disk hardware.Disk) (*target, error) {
	file, isDevice, err := disk.Open()
	if errors.Is(err, hardware.ErrReplaced) {
		return nil, fmt.Errorf("%s is %w; check the server's disks and cabling, and replace the machine", disk, err)
	} else if err != nil {
		return nil, diskError(err)
	}
	t := &target{File: file, isDevice: isDevice}
	t.queued, t.failed = errgroup.WithContext(context.Background())
	if isDevice {
		t.direct, _ = os.OpenFile(disk.Path, os.O_RDWR|unix.O_DIRECT, 0) // Without it, writes are only slower.
	}
	return t, nil
}

// offloadZeroes has queue leave runs of zeroes to the disk, by way of punch.
func (t *target) offloadZeroes(punch punchFunc, logf logFunc) {
	if t.isDevice && t.direct == nil {
		return // A check would only read the page cache.
	}
	t.zeroing = make(chan struct{}, 1)
	t.zeroer = &zeroer{
		file: cmp.Or(t.direct, t.File), logf: logf,
		// The kernel wants the request from the file that has claimed the device.
		punch: func(offset, size int64) error { return punch(t.File, offset, size) },
	}
}

// queue starts a write and releases c after it, so the pool limits the writes in flight.
// Chunks must come in order and without gaps. It returns the error of an earlier write.
func (t *target) queue(c chunk, offset int64) error {
	if t.zeroer != nil && !t.zeroer.refused.Load() && c.isZero() {
		c.release()
		if t.gap.Size == 0 {
			t.gap.Start = offset
		}
		if t.gap.Size += chunkSize; t.gap.Size >= maxOffload {
			t.queueGap()
		}
		return context.Cause(t.failed)
	}
	t.queueGap()
	file := t.File
	if len(c.data) == chunkSize && c.pool != nil { // Only a pool's memory is aligned.
		file = cmp.Or(t.direct, file)
	}
	t.queued.Go(func() error {
		defer c.release()
		if _, err := file.WriteAt(c.data, offset); err != nil {
			return diskError(err)
		}
		return nil
	})
	return context.Cause(t.failed)
}

// queueGap starts to zero the run that has been gathered, once the one before it is done.
func (t *target) queueGap() {
	gap := t.gap
	if gap.Size == 0 {
		return
	}
	t.gap = partition.Extent{}
	t.zeroing <- struct{}{}
	t.queued.Go(func() error {
		defer func() { <-t.zeroing }()
		if err := t.zeroer.zero(gap.Start, gap.Size); err != nil {
			return diskError(err)
		}
		return nil
	})
}

// wait waits until all that was queued is written. Do not call queue after it.
func (t *target) wait() error {
	t.queueGap()
	return t.queued.Wait()
}

// commit returns once these writes, and all completed ones, are on the disk.
func (t *target) commit(writes ...partition.Write) error {
	for _, write := range writes {
		if _, err := t.WriteAt(write.Data, write.Offset); err != nil {
			return diskError(err)
		}
	}
	if err := t.Sync(); err != nil {
		return diskError(err)
	}
	return nil
}

// wipeEnds removes a disk's partition tables, and leaves it blank but for the mark of the named install.
func (t *target) wipeEnds(disk hardware.Disk, install string) error {
	mark, blank := make([]byte, disk.SectorSize), make([]byte, diskscan.EndSize)
	diskscan.Mark(mark, install)
	if err := t.commit(partition.Write{Data: mark}); err != nil {
		return err
	}
	return t.commit(partition.Write{Offset: disk.Size - diskscan.EndSize, Data: blank}, partition.Write{Offset: disk.SectorSize, Data: blank[disk.SectorSize:]})
}

// close ignores errors, because commit has already synced what matters.
func (t *target) close() {
	_ = t.queued.Wait()
	if t.direct != nil {
		_ = t.direct.Close()
	}
	_ = t.Close()
}

// ReadAt reads back what was written. An error other than the end is the disk's fault.
func (t *target) ReadAt(p []byte, at int64) (int, error) {
	n, err := t.File.ReadAt(p, at)
	if !errors.Is(err, io.EOF) {
		err = wire.CauseHost.Wrap(err)
	}
	return n, err
}

func diskError(err error) error {
	return wire.CauseHost.Wrap(fmt.Errorf("disk write failed: %w", err))
}
