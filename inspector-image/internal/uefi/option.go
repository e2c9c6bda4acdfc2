package uefi

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// Label is the name of the inspector's boot entry, by which it finds it again.
const Label = "Beskar7"

var order = binary.LittleEndian

// labelAt is the offset of a load option's description.
const labelAt = 6

// option returns the EFI_LOAD_OPTION that starts the loader. Its device path
// begins at the partition, so the firmware finds the disk in any slot.
func (l Loader) option() []byte {
	const active, media, hardDrive, file, end, wholePath = 1, 4, 1, 4, 0x7f, 0xff
	path := slices.Concat(node(media, hardDrive, l.hardDrive()), node(media, file, encodeText(l.path)), node(end, wholePath, nil))
	head := order.AppendUint16(order.AppendUint32(nil, active), uint16(len(path)))
	return slices.Concat(head, encodeText(Label), path)
}

// hardDrive returns the body of the device path node that names the partition.
func (l Loader) hardDrive() []byte {
	const inMBR, inGPT = 1, 2
	p, format := l.partition, byte(inGPT)
	if p.ID == "" {
		format = inMBR
	}
	data := order.AppendUint32(nil, uint32(p.Number))
	data = order.AppendUint64(data, uint64(p.Start/l.sectorSize))
	data = order.AppendUint64(data, uint64(p.Size/l.sectorSize))
	return slices.Concat(data, p.Signature[:], []byte{format, format}) // Of the table, and of the signature.
}

func isOwn(option []byte) bool {
	return len(option) > labelAt && bytes.HasPrefix(option[labelAt:], encodeText(Label))
}

func node(kind, subkind byte, data []byte) []byte {
	const headerSize = 4
	return append(order.AppendUint16([]byte{kind, subkind}, uint16(headerSize+len(data))), data...)
}

func encodeText(text string) []byte {
	return encodeWords(utf16.Encode([]rune(text + "\x00")))
}

func encodeWords(words []uint16) (data []byte) {
	for _, word := range words {
		data = order.AppendUint16(data, word)
	}
	return data
}

func decodeWords(data []byte) (words []uint16) {
	for ; len(data) >= 2; data = data[2:] {
		words = append(words, order.Uint16(data))
	}
	return words
}
