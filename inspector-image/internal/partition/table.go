package partition

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"
)

// Extent is the position of a partition, in bytes.
type Extent struct {
	Start, Size int64
	extended    bool
}

// End is the offset after the partition.
func (e Extent) End() int64 { return e.Start + e.Size }

// Entry is a partition in a GPT, or a primary one in an MBR.
type Entry struct {
	Extent
	// Number is its slot in the table, from 1.
	Number int
	// ID and Type are GUIDs, and empty in an MBR.
	ID, Type string
	// Signature is the ID as it is stored, or the disk signature of an MBR.
	Signature [16]byte
	// ESP is set for an EFI system partition.
	ESP bool
}

// Table is a partition table.
type Table struct {
	// Head is the start of the disk or image, which holds the table.
	Head []byte
	// MBR is set if there is no GPT. An MBR does not record its sector size, so
	// SectorSize is then the disk's.
	MBR        bool
	SectorSize int64
	// Entries are in the table's order. IDs are their PARTUUIDs.
	Entries []Entry
	IDs     []string
	// Used is the end of the last partition.
	Used int64

	// sorted are the extents of Entries, in their order on the disk.
	sorted []Extent
}

// Read returns the table of a disk that starts with head.
func Read(head []byte, sectorSize int64) (Table, error) {
	if !HasBootSector(head) {
		return Table{}, ErrNoTable
	}
	if !slices.ContainsFunc(mbrEntries(head), mbrEntry.isProtective) {
		return readMBR(head, sectorSize)
	}
	_, table, err := readGPT(head)
	return table, err
}

func (t *Table) add(entry Entry) {
	t.Entries = append(t.Entries, entry)
	t.Used = max(t.Used, entry.End())
	t.sorted = append(t.sorted, entry.Extent)
	slices.SortFunc(t.sorted, func(a, b Extent) int { return cmp.Compare(a.Start, b.Start) })
}

// First returns the partition that starts first. The table must have one.
func (t Table) First() Extent { return t.sorted[0] }

// Index returns the index of a partition in Entries, or -1 for a logical one.
func (t Table) Index(partition Extent) int {
	return slices.IndexFunc(t.Entries, func(e Entry) bool { return e.Extent == partition })
}

// Fingerprint distinguishes a partition from any that is created later, and stays
// the same if it grows. Installed disks store it, so the formula must not change.
func (t Table) Fingerprint(partition Extent) string {
	text := fmt.Sprint(partition.Start, " ")
	if i := t.Index(partition); i >= 0 {
		text += t.Entries[i].ID
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text)))
}

// SplitHead splits Head into the table with its boot code, and the start of a
// partition that lies within Head.
func (t Table) SplitHead() (table, data Write) {
	at := int64(len(t.Head))
	if len(t.sorted) > 0 {
		at = min(at, t.First().Start)
	}
	return Write{0, t.Head[:at]}, Write{at, t.Head[at:]}
}

// Partitions lists the partitions in their order on the disk. It reads the disk to
// find an MBR's logical ones.
func (t Table) Partitions(disk io.ReaderAt) iter.Seq2[Extent, error] {
	return func(yield func(Extent, error) bool) {
		for _, e := range t.sorted {
			if e.extended && !logical(disk, e, t.SectorSize, yield) || !e.extended && !yield(e, nil) {
				return
			}
		}
	}
}

// HasBootSector reports whether a BIOS would run the first sector of a disk.
func HasBootSector(head []byte) bool {
	return len(head) >= mbrSize && string(head[mbrSignature:mbrSize]) == "\x55\xaa"
}

// HasBootCode reports whether the first sector holds code that may start an OS.
func (t Table) HasBootCode() bool {
	code := t.Head[:mbrID]
	if bytes.Count(code, []byte{0}) == len(code) {
		return false
	}
	// parted and Windows put code on every disk, but it only starts the active partition.
	stock := bytes.HasPrefix(code, []byte("\xfa\xb8\x00\x10\x8e\xd0\xbc\x00\xb0")) || bytes.Contains(code, []byte("Invalid partition table"))
	return !stock || slices.ContainsFunc(mbrEntries(t.Head), mbrEntry.isActive)
}

// IsErasedMBR reports whether head starts with an MBR that has lost only its signature.
func IsErasedMBR(head []byte) bool {
	if len(head) < mbrSize || string(head[mbrSignature:mbrSize]) != "\x00\x00" {
		return false
	}
	table, err := readMBR(head, mbrSize)
	return err == nil && table.Used > 0
}
