package partition

import (
	"bytes"
	"fmt"
	"slices"
)

// Read returns the table of a disk that starts with head, with nothing planned.
func Read(head []byte, sectorSize int64) (Plan, error) {
	if !HasBootSector(head) {
		return Plan{}, ErrNoTable
	}
	if !slices.ContainsFunc(mbrEntries(head), mbrEntry.isProtective) {
		return readMBR(head, sectorSize)
	}
	table, err := parseGPT(head)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Head: head, sector: int64(len(table.header))}
	_, err = table.survey(&plan)
	return plan, err
}

// HasBootSector reports whether a BIOS would run the start of a disk, whatever is there.
func HasBootSector(head []byte) bool {
	return len(head) >= mbrSize && string(head[mbrSignature:mbrSize]) == "\x55\xaa"
}

// HasBootCode reports whether a BIOS may be able to start an OS by the table's sector.
func (p Plan) HasBootCode() bool {
	code := p.Head[:mbrID]
	if bytes.Count(code, []byte{0}) == len(code) {
		return false
	}
	// parted and Windows give every disk code, which only starts the active partition.
	stock := bytes.HasPrefix(code, []byte("\xfa\xb8\x00\x10\x8e\xd0\xbc\x00\xb0")) || bytes.Contains(code, []byte("Invalid partition table"))
	return !stock || slices.ContainsFunc(mbrEntries(p.Head), mbrEntry.isActive)
}

// IsErasedMBR reports whether head starts with an MBR that has lost only its signature.
func IsErasedMBR(head []byte) bool {
	if len(head) < mbrSize || string(head[mbrSignature:mbrSize]) != "\x00\x00" {
		return false
	}
	plan, err := readMBR(head, mbrSize)
	return err == nil && plan.Used > 0
}

// GUID returns the text form of the 16 bytes that a GPT stores.
func GUID(stored []byte) string {
	return fmt.Sprintf("%08x-%04x-%04x-%x-%x", order.Uint32(stored), order.Uint16(stored[4:]), order.Uint16(stored[6:]), stored[8:10], stored[10:16])
}
