package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/internal/qcow2"
)

// workingMemory is what a deploy needs besides a qcow2 file and a decoder's window.
const workingMemory = 96 << 20

var memAvailable = regexp.MustCompile(`(?m)^MemAvailable: +(\d{1,15}) kB$`)

// loadQCOW2 turns im from a qcow2 file into the disk that it holds. The file cannot be read in
// order, so it is kept in memory until release. In return its digest and all of its content
// are checked before the disk is touched.
func (j *Job) loadQCOW2(ctx context.Context, im *image) (release func(), err error) {
	if err := checkVirtualSize(im, j.Disk); err != nil {
		return nil, err
	}
	room, err := j.roomInMemory(im)
	if err != nil {
		return nil, wire.CauseHost.Wrap(fmt.Errorf("cannot tell how much memory is free: %w", err))
	}
	if need := max(im.minSize, int64(len(im.head))); need > room {
		return nil, noMemory(need, room)
	}
	// Only pages that are written take memory. On the heap, the garbage collector would
	// let as much garbage gather as the file is large.
	memory, err := unix.Mmap(-1, 0, int(room), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, wire.CauseHost.Wrap(fmt.Errorf("cannot reserve memory for the qcow2 image: %w", err))
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // Without it, filling the memory is only slower.
	release = func() { _ = unix.Munmap(memory) } // It fails only for memory that is not mapped.
	if err := j.unpackQCOW2(ctx, im, memory); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (j *Job) unpackQCOW2(ctx context.Context, im *image, memory []byte) error {
	j.Logf("reading the qcow2 image into memory")
	size, lastLog := copy(memory, im.head), time.Now()
	for {
		c, err := im.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		end := size + len(c.data)
		copy(memory[size:], c.data)
		c.release()
		if size = end; size > len(memory) {
			return noMemory(int64(size), int64(len(memory)))
		}
		if time.Since(lastLog) >= progressInterval {
			j.Logf("%s read", im.progress(int64(size)))
			lastLog = time.Now()
		}
	}
	j.Logf("checking the qcow2 image, whose digest matches")
	// Half of the memory that is left saves unpacking clusters a second time.
	spare := memory[size:]
	disk, err := qcow2.Open(ctx, memory[:size], spare[:len(spare)/2])
	if err != nil {
		return err
	}
	*im = image{served: im.served, whole: disk, minSize: disk.Size, decoder: io.NewSectionReader(disk, 0, disk.Size), buffers: newPool()}
	first, err := im.next()
	im.head = slices.Clone(first.data)
	first.release()
	return err
}

// checkVirtualSize needs only the header. The exact room is known once the disk's table is.
func checkVirtualSize(im *image, disk hardware.Disk) error {
	if room := (disk.Size-1)/partition.Alignment*partition.Alignment - cidata.Size; im.qcow2.Size > room {
		return tooLarge(disk, max(room, 0))
	}
	return nil
}

// roomInMemory returns how large a qcow2 file may be.
func (j *Job) roomInMemory(im *image) (int64, error) {
	free := j.freeMemory
	if free == 0 {
		info, err := os.ReadFile("/proc/meminfo")
		if err != nil {
			return 0, err
		}
		match := memAvailable.FindSubmatch(info)
		if match == nil {
			return 0, errors.New("/proc/meminfo has no MemAvailable")
		}
		kib, _ := strconv.ParseInt(string(match[1]), 10, 64) // The pattern admits only a number that fits.
		free = kib << 10
	}
	if im.compression == "xz" || im.compression == "zstd" {
		free -= 2 * maxWindow // The zstd decoder keeps two windows.
	}
	return max(free-workingMemory, 0), nil
}

// noMemory is the image's fault, since the same server can stream a raw one.
func noMemory(need, room int64) error {
	return fmt.Errorf("the qcow2 image needs at least %d MiB of memory, and the server has %d MiB for it; "+
		"serve it as a raw image (`qemu-img convert -O raw`), which needs none", (need-1)>>20+1, room>>20)
}
