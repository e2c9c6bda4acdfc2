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

// maxSector is beyond any disk, yet low enough that no offset overflows.
const maxSector = 1 << 46

var errDamagedGPT = errors.New("its GPT is damaged")

// gpt is a header's sector and its entries, both within the image's head.
type gpt struct{ header, entries []byte }

func fitGPT(head []byte, disk Geometry, name string, size int64, add bool) (Plan, error) {
	table, err := parseGPT(head)
	if err != nil {
		return Plan{}, err
	}
	sector := int64(len(table.header))
	plan := Plan{Head: head, sector: sector}
	free, err := table.survey(&plan)
	if err != nil {
		return Plan{}, err
	}
	lastSector := disk.Size/sector - 1
	backupEntries := lastSector - (int64(len(table.entries))+sector-1)/sector
	if plan.Start, err = place(backupEntries*sector, size, plan.Used); err != nil {
		return Plan{}, err
	}
	if sector != disk.SectorSize {
		return Plan{}, fmt.Errorf("it is made for %d-byte sectors, and the disk has %d-byte ones", sector, disk.SectorSize)
	}
	if add {
		if free == nil {
			return Plan{}, errors.New("all entries of its GPT are taken, and one more is needed")
		}
		fillEntry(free, name, plan.Start/sector, (plan.Start+size)/sector-1)
	}

	// An image may have been cut short of its backup, or name a wrong place for it.
	if old := sectorAt(table.header, headerOther); old*sector >= max(plan.Used, Alignment) && old*sector < plan.Start {
		plan.Backup = append(plan.Backup, Write{old * sector, make([]byte, sector)})
	}
	order.PutUint64(table.header[headerOther:], uint64(lastSector))
	order.PutUint64(table.header[headerLastUsable:], uint64(backupEntries-1))
	order.PutUint32(table.header[headerEntriesCRC:], crc32.ChecksumIEEE(table.entries))
	seal(table.header)

	backup := slices.Clone(table.header)
	order.PutUint64(backup[headerSelf:], uint64(lastSector))
	order.PutUint64(backup[headerOther:], 1)
	order.PutUint64(backup[headerEntries:], uint64(backupEntries))
	seal(backup)
	plan.Backup = append(plan.Backup, Write{backupEntries * sector, table.entries}, Write{lastSector * sector, backup})

	// A hybrid MBR has partitions of its own, which the protective one must not cover.
	if slots := slices.DeleteFunc(mbrEntries(head), mbrEntry.isFree); len(slots) == 1 {
		slots[0].setCount(lastSector)
	}
	return plan, nil
}

func parseGPT(head []byte) (gpt, error) {
	// The header is in the second sector, so its place tells the size of a sector.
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

// survey notes the partitions in plan, and returns the first free entry.
func (t gpt) survey(plan *Plan) (free []byte, err error) {
	tableEnd := sectorAt(t.header, headerEntries)*plan.sector + int64(len(t.entries))
	for entry := range slices.Chunk(t.entries, int(order.Uint32(t.header[headerEntrySize:]))) {
		if [entryID]byte(entry) == [entryID]byte{} {
			if free == nil {
				free = entry
			}
			continue
		}
		start, end := sectorAt(entry, entryFirst)*plan.sector, (sectorAt(entry, entryLast)+1)*plan.sector
		if start < tableEnd || end < start {
			return nil, errDamagedGPT
		}
		plan.note(Entry{Extent{Start: start, Size: end - start}, GUID(entry[entryID:]), GUID(entry)})
		plan.Types = append(plan.Types, GUID(entry))
		if id := entry[entryID:entryFirst]; [16]byte(id) != [16]byte{} {
			plan.IDs = append(plan.IDs, GUID(id))
		}
	}
	return free, nil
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

func seal(header []byte) {
	order.PutUint32(header[headerCRC:], checksum(header))
}
