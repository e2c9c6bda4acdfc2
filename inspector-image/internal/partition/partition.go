// Package partition fits an image's partition table to the disk that the image
// is written to, and adds a partition at the end of that disk. It edits the
// table's bytes in place, so that boot code and all else in them is kept.
package partition

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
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

// Extent is the place of a partition, in bytes.
type Extent struct {
	Start, Size int64
	extended    bool
}

// End is the offset after the partition.
func (e Extent) End() int64 { return e.Start + e.Size }

// Entry is a partition in a GPT, or a primary one in an MBR.
type Entry struct {
	Extent
	// ID and Type are GUIDs, and empty in an MBR.
	ID, Type string
}

// Plan is what must be written besides the image itself.
type Plan struct {
	// Start is the offset of the added partition, and Used the end of the image's own.
	Start, Used int64
	// Head replaces the start of the image.
	Head []byte
	// Backup erases a GPT's backup from the end of the image, and puts it at the
	// end of the disk.
	Backup []Write
	// MBR is set if the image has no GPT. Such a table does not tell which size of
	// sector it counts in, so the plan takes the disk's.
	MBR bool
	// IDs are the PARTUUIDs of the image's own partitions, and Types their types in a GPT.
	IDs, Types []string
	// Entries are those partitions in the table's order.
	Entries []Entry

	sector int64
	// own are the image's partitions, in the order of their places.
	own []Extent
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

func (p *Plan) note(entry Entry) {
	own := entry.Extent
	p.Entries = append(p.Entries, entry)
	p.Used = max(p.Used, own.End())
	p.own = append(p.own, own)
	slices.SortFunc(p.own, func(a, b Extent) int { return cmp.Compare(a.Start, b.Start) })
}

// First returns the partition that starts first. The table must have one.
func (p Plan) First() Extent { return p.own[0] }

// Index returns the place of a partition in Entries, or -1 for a logical one.
func (p Plan) Index(partition Extent) int {
	return slices.IndexFunc(p.Entries, func(e Entry) bool { return e.Extent == partition })
}

// Mark tells a partition from any that is made later, and stays the same if it grows.
func (p Plan) Mark(partition Extent) string {
	mark := fmt.Sprint(partition.Start, " ")
	if i := p.Index(partition); i >= 0 {
		mark += p.Entries[i].ID
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(mark)))
}

// SplitHead parts Head into the table with its boot code, and the start of a
// partition that lies within Head.
func (p Plan) SplitHead() (table, data Write) {
	at := int64(len(p.Head))
	if len(p.own) > 0 {
		at = min(at, p.own[0].Start)
	}
	return Write{0, p.Head[:at]}, Write{at, p.Head[at:]}
}

// Partitions lists the image's own partitions, from the start of the disk on.
// It reads the image for an MBR's logical ones.
func (p Plan) Partitions(image io.ReaderAt) iter.Seq2[Extent, error] {
	return func(yield func(Extent, error) bool) {
		for _, own := range p.own {
			if own.extended && !logical(image, own, p.sector, yield) || !own.extended && !yield(own, nil) {
				return
			}
		}
	}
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
