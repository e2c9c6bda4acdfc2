package iso9660

import (
	"encoding/binary"
	"math"
	"slices"
)

const (
	// A boot entry counts its length in blocks.
	blockSize  = 512
	maxEFISize = math.MaxUint16 * blockSize
	entrySize  = 32
	// The boot information table lies between these offsets of a BIOS's loader.
	bootInfoStart, bootInfoEnd = 8, 64
)

var little = binary.LittleEndian

func bootRecord() []byte {
	record := make([]byte, 71)
	copy(record, "\x00CD001\x01EL TORITO SPECIFICATION")
	return little.AppendUint32(record, catalogSector)
}

// catalog has the BIOS's entry as the default, and a section for UEFI. A BIOS loads only
// the first sector of its loader, which reads the rest.
func catalog(bios, efi Extent) []byte {
	const lastSection, platformEFI = 0x91, 0xef
	validation := entry(1)
	// The checksum, with which all words of the entry add up to zero, and the signature.
	copy(validation[28:], "\xaa\x55\x55\xaa")
	return slices.Concat(validation, bootEntry(bios, sectorSize), entry(lastSection, platformEFI, 1), bootEntry(efi, efi.Size))
}

func entry(start ...byte) []byte { return append(start, make([]byte, entrySize-len(start))...) }

func bootEntry(file Extent, load int64) []byte {
	const bootable = 0x88
	e := entry(bootable)
	little.PutUint16(e[6:], uint16((load+blockSize-1)/blockSize))
	little.PutUint32(e[8:], file.sector())
	return e
}

// addBootInfo tells a loader, given in whole sectors, where it lies.
func addBootInfo(loader []byte, at Extent) {
	var sum uint32
	for word := range slices.Chunk(loader[bootInfoEnd:], 4) {
		sum += little.Uint32(word)
	}
	clear(loader[bootInfoStart:bootInfoEnd])
	for i, field := range []uint32{primarySector, at.sector(), uint32(at.Size), sum} {
		little.PutUint32(loader[bootInfoStart+4*i:], field)
	}
}
