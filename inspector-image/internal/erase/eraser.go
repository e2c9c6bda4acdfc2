package erase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

const (
	// metadataSize is how much of each end of a partition or a disk counts as metadata.
	metadataSize = 8 << 20
	// A disk is checked at both ends, and at a random place in each of diskSamples equal parts.
	diskSamples, sampleSize = 64, 64 << 10
)

// device is an open disk. Offsets and sizes are multiples of its sector size.
type device interface {
	io.ReaderAt
	io.WriterAt
	Sync() error
	// writeZeroes writes at most writeSize bytes.
	writeZeroes(offset, size int64) error
}

// method is one way to erase all of a disk but its mark, and to check that.
type method struct {
	name  string
	erase func(context.Context, eraser) error
}

// span is a part of a disk.
type span struct{ start, end int64 }

// eraser erases one disk.
type eraser struct {
	device device
	disk   hardware.Disk
	// install is the name that the mark keeps.
	install string
	meter   *meter
	logf    func(format string, args ...any)
}

// eraseAll tries each method until one works.
func (e eraser) eraseAll(ctx context.Context, methods []method) (err error) {
	for i, m := range methods {
		// A format that failed may have taken the mark with it.
		if err := e.mark(ctx); err != nil {
			return err
		}
		e.logf("erasing %s: %s", e.disk, m.name)
		e.meter.start(m.name, e.disk.Size)
		if err = m.erase(ctx, e); err == nil {
			return e.unmark()
		}
		if i < len(methods)-1 && ctx.Err() == nil {
			e.logf("warning: %s failed on %s: %v", m.name, e.disk.Name, err)
		}
	}
	return err
}

// eraseMetadata keeps the table until its partitions are done, so that a later run can find them.
func (e eraser) eraseMetadata(ctx context.Context) error {
	const name = "zeroing tables and signatures"
	partitions, err := e.partitionEnds()
	if err != nil {
		return err
	}
	own := e.ends(0, e.disk.Size, metadataSize)
	size := e.disk.SectorSize
	for _, s := range slices.Concat(partitions, own) {
		size += s.end - s.start
	}
	e.logf("erasing %s: %s", e.disk, name)
	e.meter.start(name, size)
	if err := e.mark(ctx); err != nil {
		return err
	}
	for _, spans := range [][]span{partitions, own} {
		if err := e.zero(ctx, spans, 0, writeSize, e.device.writeZeroes); err != nil {
			return err
		}
	}
	return e.unmark()
}

func (e eraser) partitionEnds() (spans []span, err error) {
	head := make([]byte, min(partition.Alignment, e.disk.Size))
	if _, err := e.device.ReadAt(head, 0); err != nil {
		return nil, err
	}
	table, err := partition.Read(diskscan.Unmarked(head), e.disk.SectorSize)
	if err != nil {
		return nil, nil // Without a sound table there are no partitions.
	}
	for extent, err := range table.Partitions(e.device) {
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		spans = append(spans, e.ends(extent.Start, extent.End(), metadataSize)...)
	}
	return spans, nil
}

// ends returns size bytes at each end of a range, in whole sectors, within the disk and without the mark.
func (e eraser) ends(start, end, size int64) []span {
	sector := e.disk.SectorSize
	start, end = start/sector*sector, min((end+sector-1)/sector*sector, e.disk.Size)
	first := span{max(start, sector), min(start+size, end)}
	last := span{max(end-size, first.end, sector), end}
	return slices.DeleteFunc([]span{first, last}, func(s span) bool { return s.start >= s.end })
}

// zeroing is a method that zeroes the disk in order, step bytes at a time.
func zeroing(name string, step int64, write func(offset, size int64) error) method {
	return method{name, func(ctx context.Context, e eraser) error {
		return e.zero(ctx, []span{{e.disk.SectorSize, e.disk.Size}}, diskSamples, step, write)
	}}
}

// zero zeroes spans, and reads back the ends of each and that many samples between.
func (e eraser) zero(ctx context.Context, spans []span, samples, step int64, write func(offset, size int64) error) error {
	for _, s := range spans {
		for at := s.start; at < s.end; {
			if err := ctx.Err(); err != nil {
				return err
			}
			// Steps end on round offsets, where a disk need not read before it writes.
			size := min(step-at%step, s.end-at)
			if err := write(at, size); err != nil {
				return fmt.Errorf("at %d MiB: %w", at>>20, err)
			}
			at += size
			e.meter.advance(size)
		}
	}
	if err := e.device.Sync(); err != nil {
		return err
	}
	for _, s := range spans {
		if err := e.checkZero(e.samples(s, samples)...); err != nil {
			return err
		}
	}
	return nil
}

// formatting is a method that has the drive erase itself. What it then reads is up to the
// drive, so the check is that nothing reads as before.
func formatting(name string, format func() error) method {
	return method{name, func(ctx context.Context, e eraser) error {
		samples := e.samples(span{0, e.disk.Size}, diskSamples)
		before, err := e.read(samples)
		if err != nil {
			return err
		}
		if err := format(); err != nil {
			return err
		}
		after, err := e.read(samples)
		if err != nil {
			return err
		}
		for i, s := range samples {
			if !diskscan.IsEmpty(after[i]) && bytes.Equal(before[i], after[i]) {
				return fmt.Errorf("the old data at %d MiB can still be read", s.start>>20)
			}
		}
		e.meter.advance(max(0, e.disk.Size-2*diskscan.EndSize))
		if err := e.mark(ctx); err != nil {
			return err
		}
		return e.zero(ctx, e.ends(0, e.disk.Size, diskscan.EndSize), 0, writeSize, e.device.writeZeroes)
	}}
}

func (e eraser) samples(s span, count int64) []span {
	samples := []span{{s.start, min(s.start+sampleSize, s.end)}, {max(s.end-sampleSize, s.start), s.end}}
	sectors := (s.end - s.start) / e.disk.SectorSize
	for i := range min(count, sectors) {
		part := max(1, sectors/count)
		start := s.start + (i*part+rand.Int64N(part))*e.disk.SectorSize
		samples = append(samples, span{start, min(start+sampleSize, s.end)})
	}
	return samples
}

func (e eraser) read(spans []span) (data [][]byte, err error) {
	for _, s := range spans {
		content := make([]byte, s.end-s.start)
		if _, err := e.device.ReadAt(content, s.start); err != nil {
			return nil, fmt.Errorf("cannot read at %d MiB: %w", s.start>>20, err)
		}
		data = append(data, content)
	}
	return data, nil
}

func (e eraser) checkZero(spans ...span) error {
	data, err := e.read(spans)
	for i, content := range data {
		if bytes.Count(content, []byte{0}) < len(content) {
			return fmt.Errorf("it took the zeroes, but still has data at %d MiB", spans[i].start>>20)
		}
	}
	return err
}

func (e eraser) mark(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	sector := make([]byte, e.disk.SectorSize)
	if _, err := e.device.ReadAt(sector, 0); err != nil {
		clear(sector) // A bad sector is often cured by a write.
	}
	diskscan.Mark(sector, e.install)
	return e.commitFirst(sector)
}

func (e eraser) unmark() error {
	if err := e.commitFirst(make([]byte, e.disk.SectorSize)); err != nil {
		return err
	}
	e.meter.advance(e.disk.SectorSize)
	return e.checkZero(span{0, e.disk.SectorSize})
}

func (e eraser) commitFirst(sector []byte) error {
	if _, err := e.device.WriteAt(sector, 0); err != nil {
		return err
	}
	return e.device.Sync()
}
