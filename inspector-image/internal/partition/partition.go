// Package partition fits an image's partition table to the disk that the image
// is written to, and adds a partition at the end of that disk. It edits the
// table's bytes in place, so that boot code and all else in them is kept.
package partition

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Alignment is the boundary on which an added partition starts and ends.
const Alignment = 1 << 20

// ErrNoTable is returned for data that starts with no partition table.
var ErrNoTable = errors.New("it has no partition table")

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
	// Start is the offset of the added partition.
	Start int64
	// Head replaces the start of the image.
	Head []byte
	// Backup erases a GPT's backup from the end of the image, and puts it at the
	// end of the disk.
	Backup []Write
}

// AddFAT plans a FAT partition of the given size and name, behind an image that
// starts with head. The image may have a GPT or an MBR.
func AddFAT(head []byte, disk Geometry, name string, size int64) (Plan, error) {
	if len(head) < mbrSize || string(head[mbrSignature:mbrSize]) != "\x55\xaa" {
		return Plan{}, ErrNoTable
	}
	head = slices.Clone(head)
	if slices.ContainsFunc(mbrEntries(head), mbrEntry.isProtective) {
		return addToGPT(head, disk, name, size)
	}
	return addToMBR(head, disk, size)
}

// place returns the start of a partition that ends as close to limit as it may.
// used is where the image's own partitions end.
func place(limit, size, used int64) (int64, error) {
	start := limit/Alignment*Alignment - size
	if start < max(used, Alignment) {
		return 0, fmt.Errorf("its partitions take %d MiB, and the disk has room for %d MiB", used>>20, max(0, start)>>20)
	}
	return start, nil
}

const (
	mbrTable     = 446
	mbrEntrySize = 16
	mbrSignature = 510
	mbrSize      = 512
)

// mbrEntry is one of the four slots of an MBR.
type mbrEntry []byte

func mbrEntries(head []byte) []mbrEntry {
	return slices.Collect(slices.Chunk(mbrEntry(head[mbrTable:mbrSignature]), mbrEntrySize))
}

func (e mbrEntry) isFree() bool       { return e[4] == 0 }
func (e mbrEntry) isProtective() bool { return e[4] == 0xee }
func (e mbrEntry) first() int64       { return int64(order.Uint32(e[8:])) }
func (e mbrEntry) count() int64       { return int64(order.Uint32(e[12:])) }

// isSound is false where the bytes are the code of a file system's boot sector.
func (e mbrEntry) isSound() bool { return e[0]&^0x80 == 0 && (e.isFree() || e.first() > 0) }

// set fills the slot. Its CHS fields say "too far", so that only LBA is used.
func (e mbrEntry) set(kind byte, first, count int64) {
	copy(e, []byte{0, 0xfe, 0xff, 0xff, kind, 0xfe, 0xff, 0xff})
	order.PutUint32(e[8:], uint32(first))
	e.setCount(count)
}

func (e mbrEntry) setCount(count int64) {
	order.PutUint32(e[12:], uint32(min(count, math.MaxUint32)))
}

func addToMBR(head []byte, disk Geometry, size int64) (Plan, error) {
	const fat12 = 0x01
	entries := mbrEntries(head)
	var used int64
	for _, entry := range entries {
		if !entry.isSound() {
			return Plan{}, ErrNoTable
		}
		if !entry.isFree() {
			used = max(used, (entry.first()+entry.count())*disk.SectorSize)
		}
	}
	if used == 0 {
		return Plan{}, ErrNoTable
	}
	slot := slices.IndexFunc(entries, mbrEntry.isFree)
	if slot < 0 {
		return Plan{}, errors.New("all four partitions of its MBR are taken, and one more is needed")
	}
	// The last megabyte stays free, as with a GPT; and an MBR counts in 32 bits.
	start, err := place(min(disk.Size-Alignment, math.MaxUint32*disk.SectorSize), size, used)
	if err != nil {
		return Plan{}, err
	}
	entries[slot].set(fat12, start/disk.SectorSize, size/disk.SectorSize)
	return Plan{Start: start, Head: head}, nil
}
