package partition

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	mbrID        = 440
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

func (e mbrEntry) isActive() bool     { return e[0] == 0x80 }
func (e mbrEntry) isFree() bool       { return e[4] == 0 }
func (e mbrEntry) isExtended() bool   { return e[4] == 0x05 || e[4] == 0x0f || e[4] == 0x85 }
func (e mbrEntry) isProtective() bool { return e[4] == 0xee }
func (e mbrEntry) isESP() bool        { return e[4] == 0xef }
func (e mbrEntry) first() int64       { return int64(order.Uint32(e[8:])) }
func (e mbrEntry) count() int64       { return int64(order.Uint32(e[12:])) }

// extent returns the position of an entry whose start is relative to base.
func (e mbrEntry) extent(base, sector int64) Extent {
	return Extent{Start: base + e.first()*sector, Size: e.count() * sector, extended: e.isExtended()}
}

// isValid is false if the bytes are really the code of a file system's boot sector.
func (e mbrEntry) isValid() bool { return e[0]&^0x80 == 0 && (e.isFree() || e.first() > 0) }

// set fills the slot. Its CHS fields say "too far", so that only LBA is used.
func (e mbrEntry) set(kind byte, first, count int64) {
	copy(e, []byte{0, 0xfe, 0xff, 0xff, kind, 0xfe, 0xff, 0xff})
	order.PutUint32(e[8:], uint32(first))
	e.setCount(count)
}

func (e mbrEntry) setCount(count int64) {
	order.PutUint32(e[12:], uint32(min(count, math.MaxUint32)))
}

func readMBR(head []byte, sectorSize int64) (Table, error) {
	table := Table{Head: head, MBR: true, SectorSize: sectorSize}
	for i, slot := range mbrEntries(head) {
		if !slot.isValid() {
			return Table{}, ErrNoTable
		}
		if slot.isFree() {
			continue
		}
		entry := Entry{Extent: slot.extent(0, sectorSize), Number: i + 1, ESP: slot.isESP()}
		copy(entry.Signature[:4], head[mbrID:])
		table.add(entry)
		if id := order.Uint32(head[mbrID:]); id != 0 {
			table.IDs = append(table.IDs, fmt.Sprintf("%08x-%02d", id, entry.Number))
		}
	}
	return table, nil
}

func fitMBR(head []byte, disk Geometry, size int64, add bool) (Plan, error) {
	const fat12 = 0x01
	table, err := readMBR(head, disk.SectorSize)
	if err != nil || table.Used == 0 {
		return Plan{}, ErrNoTable
	}
	plan := Plan{Table: table}
	// The last megabyte stays free, as with a GPT; and an MBR counts in 32 bits.
	if plan.Start, err = place(min(disk.Size-Alignment, math.MaxUint32*disk.SectorSize), size, plan.Used); err != nil {
		// The disk is not known to be too small if the table may count in smaller sectors.
		if _, small := place(disk.Size-Alignment, size, plan.Used/disk.SectorSize*mbrSize); small == nil && disk.SectorSize != mbrSize {
			err = fmt.Errorf("its partitions take %d MiB and do not fit, if the MBR is made for this disk's %d-byte sectors", plan.Used>>20, disk.SectorSize)
		}
		return Plan{}, err
	}
	if add {
		entries := mbrEntries(head)
		slot := slices.IndexFunc(entries, mbrEntry.isFree)
		if slot < 0 {
			return Plan{}, errors.New("all four partitions of its MBR are taken, and one more is needed")
		}
		entries[slot].set(fat12, plan.Start/disk.SectorSize, size/disk.SectorSize)
	}
	return plan, nil
}

// logical yields the partitions within an extended one. Each has a table before
// it, which also points to the next table. It returns false to end the listing.
func logical(image io.ReaderAt, extended Extent, sector int64, yield func(Extent, error) bool) bool {
	const kernelLimit = 256 // It also ends a chain that loops.
	table := make([]byte, mbrSize)
	for at, n := extended.Start, 0; n < kernelLimit; n++ {
		if _, err := image.ReadAt(table, at); err != nil {
			return yield(Extent{}, err)
		}
		if !HasBootSector(table) {
			break
		}
		entries := mbrEntries(table)
		own := entries[0].extent(at, sector)
		if own.Size > 0 && own.End() <= extended.End() && !yield(own, nil) {
			return false
		}
		if at = entries[1].extent(extended.Start, sector).Start; !entries[1].isExtended() || at >= extended.End() {
			break
		}
	}
	return true
}
