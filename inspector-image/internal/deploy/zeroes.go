package deploy

import (
	"bytes"
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	// minOffload is the shortest range that is worth the checks of an offload.
	minOffload = 4 << 20
	// maxOffload bounds one request, so that even a slow disk shows progress.
	maxOffload = 256 << 20
)

// zeroChunk is only ever read.
var zeroChunk = aligned(chunkSize)

// isZero is false for a short chunk, whose end may lie within a sector.
func (c chunk) isZero() bool { return bytes.Equal(c.data, zeroChunk) }

// zeroer zeroes ranges of whole chunks. It assumes nothing about what the disk holds, so it
// does not matter whether or how the disk was erased.
type zeroer struct {
	// file bypasses the page cache of a device, so that a check reads what the disk holds.
	file *os.File
	// punch asks the disk to zero a range.
	punch func(offset, size int64) error
	logf  logFunc
	// refused is set once an offload has failed. No more are tried.
	refused atomic.Bool
}

// punchFunc asks for a range of a file to be zeroed.
type punchFunc func(file *os.File, offset, size int64) error

// punchHole sends a device its command to write zeroes, after which they must be read
// back. Linux fails if there is none, and never sends a mere discard in its place.
func punchHole(file *os.File, offset, size int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}

// zero leaves the work to the disk if it can, and otherwise writes the zeroes.
func (z *zeroer) zero(offset, size int64) error {
	if size >= minOffload && !z.refused.Load() {
		err := z.offload(offset, size)
		if err == nil {
			return nil
		}
		z.refused.Store(true)
		z.logf("the disk does not zero ranges by itself (%v), so the image's zeroes are written", err)
	}
	for end := offset + size; offset < end; offset += chunkSize {
		if _, err := z.file.WriteAt(zeroChunk, offset); err != nil {
			return err
		}
	}
	return nil
}

// offload catches firmware that ignores the command, or rounds its range inwards. It puts data
// on the pages that it will check, since they may have been zero by chance.
func (z *zeroer) offload(offset, size int64) error {
	page, samples := aligned(pageSize), []int64{offset, offset + size/2, offset + size - pageSize}
	for i := range page {
		page[i] = 0xb7
	}
	for _, at := range samples {
		if _, err := z.file.WriteAt(page, at); err != nil {
			return err
		}
	}
	if err := z.punch(offset, size); err != nil {
		return err
	}
	for _, at := range samples {
		if _, err := z.file.ReadAt(page, at); err != nil {
			return err
		}
		if !bytes.Equal(page, zeroChunk[:pageSize]) {
			return errors.New("it took the command, but still has data")
		}
	}
	return nil
}
