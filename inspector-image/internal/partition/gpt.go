package partition

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"unicode/utf16"
)

const gptSignature = "EFI PART"

// The offsets of the fields of a GPT header.
const (
	headerSize       = 12
	headerCRC        = 16
	headerSelf       = 24
	headerOther      = 32
	headerLastUsable = 48
	headerEntries    = 72
	headerEntryCount = 80
	headerEntrySize  = 84
	headerEntriesCRC = 88
	headerEnd        = 92
)

// The offsets of the fields of a GPT entry, which starts with its type.
const (
	entryID    = 16
	entryFirst = 32
	entryLast  = 40
	entryName  = 56
	entryEnd   = 128
)

// basicData is the type EBD0A0A2-B9E5-4433-87C0-68B6B72699C7, as it is stored.
const basicData = "\xa2\xa0\xd0\xeb\xe5\xb9\x33\x44\x87\xc0\x68\xb6\xb7\x26\x99\xc7"

const espType = "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"

// maxSector is beyond any disk, yet low enough that no offset overflows.
const maxSector = 1 << 46

var errDamagedGPT = errors.New("its GPT is damaged")

// gpt holds slices of the image's head: the header's sector, all entries, and the
// first free entry, if there is one.
type gpt struct{ header, entries, free []byte }

func fitGPT(head []byte, disk Geometry, name string, size int64, add bool) (Plan, error) {
	raw, table, err := readGPT(head)
	if err != nil {
		return Plan{}, err
	}
	plan, sector := Plan{Table: table}, table.SectorSize
	lastSector := disk.Size/sector - 1
	backupEntries := lastSector - (int64(len(raw.entries))+sector-1)/sector
	if plan.Start, err = place(backupEntries*sector, size, plan.Used); err != nil {
		return Plan{}, err
	}
	if sector != disk.SectorSize {
		return Plan{}, fmt.Errorf("it is made for %d-byte sectors, and the disk has %d-byte ones", sector, disk.SectorSize)
	}
	if add {
		if raw.free == nil {
			return Plan{}, errors.New("all entries of its GPT are taken, and one more is needed")
		}
		fillEntry(raw.free, name, plan.Start/sector, (plan.Start+size)/sector-1)
	}

	// Erase the old backup header, unless the image lacks one or points to a wrong sector.
	if old := sectorAt(raw.header, headerOther); old*sector >= max(plan.Used, Alignment) && old*sector < plan.Start {
		plan.Backup = append(plan.Backup, Write{old * sector, make([]byte, sector)})
	}
	order.PutUint64(raw.header[headerOther:], uint64(lastSector))
	order.PutUint64(raw.header[headerLastUsable:], uint64(backupEntries-1))
	order.PutUint32(raw.header[headerEntriesCRC:], crc32.ChecksumIEEE(raw.entries))
	updateChecksum(raw.header)

	backup := slices.Clone(raw.header)
	order.PutUint64(backup[headerSelf:], uint64(lastSector))
	order.PutUint64(backup[headerOther:], 1)
	order.PutUint64(backup[headerEntries:], uint64(backupEntries))
	updateChecksum(backup)
	plan.Backup = append(plan.Backup, Write{backupEntries * sector, raw.entries}, Write{lastSector * sector, backup})

	// A hybrid MBR has partitions of its own, which the protective one must not cover.
	if slots := slices.DeleteFunc(mbrEntries(head), mbrEntry.isFree); len(slots) == 1 {
		slots[0].setCount(lastSector)
	}
	return plan, nil
}

func parseGPT(head []byte) (gpt, error) {
	// The header is in the second sector, so its offset is the sector size.
	sizes := []int64{512, 4096}
	i := slices.IndexFunc(sizes, func(at int64) bool {
		return int64(len(head)) >= 2*at && bytes.HasPrefix(head[at:], []byte(gptSignature))
	})
	if i < 0 {
		return gpt{}, errDamagedGPT
	}
	sector := sizes[i]
	header := head[sector : 2*sector]
	field := func(offset int) int64 { return int64(order.Uint32(header[offset:])) }
	if field(headerSize) < headerEnd || field(headerSize) > sector || order.Uint32(header[headerCRC:]) != checksum(header) {
		return gpt{}, errDamagedGPT
	}
	start, entrySize := sectorAt(header, headerEntries)*sector, field(headerEntrySize)
	if start < 2*sector || entrySize < entryEnd || entrySize > sector {
		return gpt{}, errDamagedGPT
	}
	end := start + field(headerEntryCount)*entrySize
	if end > int64(len(head)) {
		return gpt{}, fmt.Errorf("its GPT does not lie within its first %d bytes", len(head))
	}
	if crc32.ChecksumIEEE(head[start:end]) != order.Uint32(header[headerEntriesCRC:]) {
		return gpt{}, errDamagedGPT
	}
	return gpt{header: header, entries: head[start:end]}, nil
}

func readGPT(head []byte) (gpt, Table, error) {
	raw, err := parseGPT(head)
	if err != nil {
		return gpt{}, Table{}, err
	}
	sector := int64(len(raw.header))
	table := Table{Head: head, SectorSize: sector}
	tableEnd := sectorAt(raw.header, headerEntries)*sector + int64(len(raw.entries))
	for i, slot := range slices.Collect(slices.Chunk(raw.entries, int(order.Uint32(raw.header[headerEntrySize:])))) {
		if [entryID]byte(slot) == [entryID]byte{} {
			if raw.free == nil {
				raw.free = slot
			}
			continue
		}
		start, end := sectorAt(slot, entryFirst)*sector, (sectorAt(slot, entryLast)+1)*sector
		if start < tableEnd || end < start {
			return gpt{}, Table{}, errDamagedGPT
		}
		entry := Entry{
			Extent: Extent{Start: start, Size: end - start}, Number: i + 1,
			ID: guid(slot[entryID:]), Signature: [16]byte(slot[entryID:]), Type: guid(slot), ESP: guid(slot) == espType,
		}
		table.add(entry)
		if entry.Signature != [16]byte{} {
			table.IDs = append(table.IDs, entry.ID)
		}
	}
	return raw, table, nil
}

// guid returns the text form of the 16 bytes that a GPT stores.
func guid(stored []byte) string {
	return fmt.Sprintf("%08x-%04x-%04x-%x-%x", order.Uint32(stored), order.Uint16(stored[4:]), order.Uint16(stored[6:]), stored[8:10], stored[10:16])
}

func fillEntry(entry []byte, name string, first, last int64) {
	clear(entry)
	copy(entry, basicData)
	id := entry[entryID:entryFirst]
	_, _ = rand.Read(id)                            // It never fails.
	id[7], id[8] = id[7]&0x0f|0x40, id[8]&0x3f|0x80 // A version 4 UUID.
	order.PutUint64(entry[entryFirst:], uint64(first))
	order.PutUint64(entry[entryLast:], uint64(last))
	for i, unit := range utf16.Encode([]rune(name)) {
		order.PutUint16(entry[entryName+2*i:], unit)
	}
}

func sectorAt(fields []byte, offset int) int64 {
	return int64(min(order.Uint64(fields[offset:]), maxSector))
}

// checksum is that of a header whose own checksum field is zero.
func checksum(header []byte) uint32 {
	covered := slices.Clone(header[:order.Uint32(header[headerSize:])])
	order.PutUint32(covered[headerCRC:], 0)
	return crc32.ChecksumIEEE(covered)
}

func updateChecksum(header []byte) {
	order.PutUint32(header[headerCRC:], checksum(header))
}
