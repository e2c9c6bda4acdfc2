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
	direct *os.File

	queued *errgroup.Group
	// failed is cancelled by the first queued write that fails.
	failed context.Context
}

func openTarget(disk hardware.Disk) (*target, error) {
	file, isDevice, err := disk.Open()
	if errors.Is(err, hardware.ErrReplaced) {
		return nil, fmt.Errorf("%s is %w; check the server's disks and cabling, and replace the machine", disk, err)
	} else if err != nil {
		return nil, diskError(err)
	}
	t := &target{File: file}
	t.queued, t.failed = errgroup.WithContext(context.Background())
	if isDevice {
		t.direct, _ = os.OpenFile(disk.Path, os.O_WRONLY|unix.O_DIRECT, 0) // Without it, writes are only slower.
	}
	return t, nil
}

// queue starts a write and releases c after it, so the pool limits the writes in flight.
// It returns the error of an earlier write.
func (t *target) queue(c chunk, offset int64) error {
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

// wait waits for the queued writes. Do not call queue after it.
func (t *target) wait() error {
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
	_ = t.wait()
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
