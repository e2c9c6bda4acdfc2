package uefi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	tables "github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

var order = binary.LittleEndian

// espType is C12A7328-F81F-11D2-BA4B-00A0C93EC93B, as a GPT stores it.
const espType = "\x28\x73\x2a\xc1\x1f\xf8\xd2\x11\xba\x4b\x00\xa0\xc9\x3e\xc9\x3b"

// The kinds of partition table, as a device path numbers them.
const (
	inMBR = 1
	inGPT = 2
)

// partition is how a boot entry names a partition. It is stored just so.
type partition struct {
	Number         uint32
	Start, Sectors uint64
	// Signature is the partition's GUID, or the disk's number in an MBR.
	Signature            [16]byte
	Table, SignatureKind uint8
}

// guid is empty for a partition in an MBR.
func (p partition) guid() string {
	if p.Table != inGPT {
		return ""
	}
	return tables.GUID(p.Signature[:])
}

// systemPartitions lists the EFI system partitions of a disk.
func systemPartitions(disk io.ReaderAt, sector int64) ([]partition, error) {
	const signatureAt, entriesAt, entrySize, protective, esp = 440, 446, 16, 0xee, 0xef
	mbr, err := read(disk, 0, 512)
	if err != nil {
		return nil, err
	}
	var found []partition
	for i := range 4 {
		switch entry := mbr[entriesAt+i*entrySize:]; entry[4] {
		case protective:
			return systemPartitionsInGPT(disk, sector)
		case esp:
			p := partition{Number: uint32(i + 1), Table: inMBR, SignatureKind: inMBR}
			p.Start, p.Sectors = uint64(order.Uint32(entry[8:])), uint64(order.Uint32(entry[12:]))
			copy(p.Signature[:4], mbr[signatureAt:])
			found = append(found, p)
		}
	}
	return found, nil
}

func systemPartitionsInGPT(disk io.ReaderAt, sector int64) ([]partition, error) {
	const maxTable, minEntry = 1 << 20, 128
	header, err := read(disk, sector, 92)
	if err != nil {
		return nil, err
	}
	count, size := uint64(order.Uint32(header[80:])), uint64(order.Uint32(header[84:]))
	if string(header[:8]) != "EFI PART" || size < minEntry || size > maxTable || count*size > maxTable {
		return nil, errors.New("its GPT is damaged")
	}
	table, err := read(disk, int64(order.Uint64(header[72:]))*sector, int64(count*size))
	if err != nil {
		return nil, err
	}
	var found []partition
	for i, entry := range slices.Collect(slices.Chunk(table, int(size))) {
		if string(entry[:16]) == espType {
			first, last := order.Uint64(entry[32:]), order.Uint64(entry[40:])
			found = append(found, partition{uint32(i + 1), first, last - first + 1, [16]byte(entry[16:]), inGPT, inGPT})
		}
	}
	return found, nil
}

func read(from io.ReaderAt, offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(from, offset, size), data); err != nil {
		return nil, fmt.Errorf("cannot read byte %d: %w", offset, err)
	}
	return data, nil
}
