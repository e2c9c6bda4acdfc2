package erase

import (
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

const (
	// writeSize is large enough for the kernel to keep a disk's queue full with one write.
	writeSize = 16 << 20
	// offloadSize bounds one request to zero, so that even a slow disk shows progress.
	offloadSize = 256 << 20
	// memoryAlignment suits direct I/O with any sector size.
	memoryAlignment = 4096
)

var zeroes = sync.OnceValue(func() []byte { return aligned(writeSize) })

// blockDevice bypasses the page cache, so progress counts what the disk has taken, and a
// check reads what it holds.
type blockDevice struct {
	*os.File
	sectorSize int64
}

func open(disk hardware.Disk) (blockDevice, error) {
	file, isDevice, err := disk.Open()
	if isDevice {
		if _, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT); err != nil {
			_ = file.Close() // Nothing was written.
		}
	}
	return blockDevice{file, disk.SectorSize}, err
}

// methods returns those that the disk offers, quickest first. Discard is not among them,
// because it promises nothing about later reads.
func (d blockDevice) methods(disk hardware.Disk) (methods []method) {
	if disk.Type == "NVMe" {
		methods = d.nvmeMethods()
	}
	if disk.WritesZeroes {
		methods = append(methods, zeroing("zeroing by the device", offloadSize, d.offloadZeroes))
	}
	return append(methods, zeroing("writing zeroes", writeSize, d.writeZeroes))
}

// ReadAt reads whole sectors, as direct I/O must, whatever part of them is asked for.
func (d blockDevice) ReadAt(p []byte, offset int64) (int, error) {
	skip := offset % d.sectorSize
	buffer := aligned(int((skip + int64(len(p)) + d.sectorSize - 1) / d.sectorSize * d.sectorSize))
	if _, err := d.File.ReadAt(buffer, offset-skip); err != nil {
		return 0, err
	}
	return copy(p, buffer[skip:]), nil
}

func (d blockDevice) WriteAt(p []byte, offset int64) (int, error) {
	buffer := aligned(len(p))
	copy(buffer, p)
	return d.File.WriteAt(buffer, offset)
}

func (d blockDevice) writeZeroes(offset, size int64) error {
	_, err := d.File.WriteAt(zeroes()[:size], offset)
	return err
}

// offloadZeroes sends the disk's command to write zeroes, which guarantees that they are
// read back. Unlike BLKZEROOUT it lets the disk free the space, so a thin one does not fill up.
func (d blockDevice) offloadZeroes(offset, size int64) error {
	return unix.Fallocate(int(d.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}

func (d blockDevice) ioctl(request uintptr, argument unsafe.Pointer) (uintptr, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, d.Fd(), request, uintptr(argument))
	if errno != 0 {
		return 0, errno
	}
	return result, nil
}

func aligned(size int) []byte {
	buffer := make([]byte, size+memoryAlignment)
	skip := -uintptr(unsafe.Pointer(&buffer[0])) % memoryAlignment
	return buffer[skip:][:size]
}
