// Package partition reads partition tables, fits an image's table to the disk that
// the image is written to, and adds a partition at the end of that disk. It edits
// the table in place, which preserves boot code and every field that it does not know.
//
// go-diskfs v1.9.4 cannot do this job. It lists no logical partitions, refuses valid
// GPTs with 256-byte entries or a 512-byte header, and allocates whatever a header
// asks for (1 GiB for 2^23 entries, on a disk of 1 MiB). On writing it moves the
// entries to sector 2, over any boot loader that "sgdisk -j" made room for.
package partition

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Alignment is the boundary on which an added partition starts and ends.
const Alignment = 1 << 20

// ErrNoTable is returned for data that starts with no partition table.
var ErrNoTable = errors.New("it has no partition table")

// ErrNoRoom is returned for a disk that is too small.
var ErrNoRoom = errors.New("the disk is too small")

var order = binary.LittleEndian

// Geometry is the size of a disk and of its logical sectors, in bytes.
type Geometry struct {
	Size, SectorSize int64
}

// Write is data for one place on the disk.
type Write struct {
	Offset int64
	Data   []byte
}

// Plan is what must be written besides the image itself.
type Plan struct {
	// Table lists only the image's own partitions. Its Head replaces the image's.
	Table
	// Start is the offset of the added partition.
	Start int64
	// Backup erases a GPT's backup from the end of the image, and puts it at the
	// end of the disk.
	Backup []Write
}

// AddFAT plans a FAT partition of the given size and name, behind an image that
// starts with head. The image may have a GPT or an MBR.
func AddFAT(head []byte, disk Geometry, name string, size int64) (Plan, error) {
	return fit(head, disk, name, size, true)
}

// Reserve is like AddFAT, but leaves the new partition out of the table.
func Reserve(head []byte, disk Geometry, size int64) (Plan, error) {
	return fit(head, disk, "", size, false)
}

func fit(head []byte, disk Geometry, name string, size int64, add bool) (Plan, error) {
	if !HasBootSector(head) {
		return Plan{}, ErrNoTable
	}
	head = slices.Clone(head)
	if slices.ContainsFunc(mbrEntries(head), mbrEntry.isProtective) {
		return fitGPT(head, disk, name, size, add)
	}
	return fitMBR(head, disk, size, add)
}

// place returns the start of a partition that ends as close to limit as it may.
// used is where the image's own partitions end.
func place(limit, size, used int64) (int64, error) {
	start := limit/Alignment*Alignment - size
	if start < max(used, Alignment) {
		return 0, fmt.Errorf("%w: the partitions take %d MiB, and it has room for %d MiB", ErrNoRoom, used>>20, max(0, start)>>20)
	}
	return start, nil
}
