package uefi

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// Label is the name of the inspector's boot entry, by which it finds it again.
const Label = "Beskar7"

// labelAt is the offset of a load option's description.
const labelAt = 6

// option returns the EFI_LOAD_OPTION that starts the loader. Its device path
// begins at the partition, so the firmware finds the disk in any slot.
func (l Loader) option() []byte {
	const active, media, hardDrive, file, end, wholePath = 1, 4, 1, 4, 0x7f, 0xff
	path := slices.Concat(node(media, hardDrive, l.hardDrive()), node(media, file, encodeText(l.path)), node(end, wholePath, nil))
	return encode(uint32(active), uint16(len(path)), encodeText(Label), path)
}

// hardDrive returns the body of the device path node that names the partition.
func (l Loader) hardDrive() []byte {
	const inMBR, inGPT = 1, 2
	p, format := l.partition, byte(inGPT)
	if p.ID == "" {
		format = inMBR
	}
	start, size := p.Start/l.sectorSize, p.Size/l.sectorSize
	return encode(uint32(p.Number), start, size, p.Signature, format, format) // Of the table, and of the signature.
}

func isOwn(option []byte) bool {
	return len(option) > labelAt && bytes.HasPrefix(option[labelAt:], encodeText(Label))
}

func node(kind, subkind byte, data []byte) []byte {
	const headerSize = 4
	return encode(kind, subkind, uint16(headerSize+len(data)), data)
}

func encodeText(text string) []byte {
	return encode(utf16.Encode([]rune(text + "\x00")))
}

// encode joins numbers, or arrays and slices of them, in the firmware's byte order.
func encode(values ...any) (data []byte) {
	for _, value := range values {
		data, _ = binary.Append(data, binary.LittleEndian, value) // Only a type with no fixed size fails.
	}
	return data
}
