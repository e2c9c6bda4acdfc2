package hardware

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ErrReplaced is returned for a device that is not the disk that was probed.
var ErrReplaced = errors.New("no longer the disk that was inspected")

// Open opens the disk for writing. isDevice is false for a plain file.
func (d Disk) Open() (file *os.File, isDevice bool, err error) {
	// The kernel refuses O_EXCL for a disk that is mounted or otherwise claimed.
	if file, err = os.OpenFile(d.Path, os.O_RDWR|os.O_EXCL, 0); err != nil {
		return nil, false, err
	}
	info, err := file.Stat()
	if isDevice = err == nil && info.Mode()&fs.ModeDevice != 0; isDevice && !d.isOpenAs(file) {
		err = ErrReplaced
	}
	if err != nil {
		_ = file.Close() // Nothing was written.
		return nil, false, err
	}
	return file, isDevice, nil
}

// isOpenAs reports whether an open device is the disk that was probed. That may have
// been half an hour ago, and the kernel reuses the names of removed disks.
func (d Disk) isOpenAs(device *os.File) bool {
	if size, err := device.Seek(0, io.SeekEnd); err != nil || size != d.Size {
		return false
	}
	sequence, err := unix.IoctlGetInt(int(device.Fd()), unix.BLKGETDISKSEQ)
	return d.Sequence == 0 || err == nil && int64(sequence) == d.Sequence
}
