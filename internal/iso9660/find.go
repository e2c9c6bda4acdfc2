// Package iso9660 writes a bootable CD image, and finds a file in one, as ECMA-119 and
// El Torito have them.
//
// go-diskfs v1.9.4 does not serve: it puts the present time into an image, drops write
// errors, and does not say where a file lies.
package iso9660

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
)

const (
	sectorSize = 2048
	// primarySector holds the primary volume descriptor, which has the root's record at rootRecord.
	primarySector = 16
	primaryMagic  = "\x01CD001\x01"
	rootRecord    = 156
	// Offsets in a directory record.
	recordSector, recordSize, recordNameLength, recordName = 2, 10, 32, 33
	// maxRootSize bounds the read of the root directory. It has room for a thousand files.
	maxRootSize = 128 << 10
)

// The errors for data that are no image, and for an image that is cut short.
var (
	ErrFormat = errors.New("it is not in the format ISO 9660")
	ErrShort  = errors.New("it ends too soon")
)

// Extent is where a file lies in an image, in bytes.
type Extent struct{ Offset, Size int64 }

// Root lists the root directory of an image, with two reads. Names are in lower case.
func Root(image io.ReaderAt) (map[string]Extent, error) {
	volume, err := Extent{primarySector * sectorSize, sectorSize}.Read(image)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(volume, []byte(primaryMagic)) {
		return nil, ErrFormat
	}
	directory := extentOf(volume[rootRecord:])
	directory.Size = min(directory.Size, maxRootSize)
	records, err := directory.Read(image)
	if err != nil {
		return nil, err
	}
	files := map[string]Extent{}
	for len(records) > recordName {
		length := int(records[0])
		if length <= recordName || length > len(records) {
			records = records[1:] // Zeros fill a sector after its last record.
			continue
		}
		name, _, _ := strings.Cut(string(records[recordName:min(length, recordName+int(records[recordNameLength]))]), ";")
		files[strings.ToLower(strings.TrimSuffix(name, "."))] = extentOf(records)
		records = records[length:]
	}
	return files, nil
}

func extentOf(record []byte) Extent {
	return Extent{int64(binary.LittleEndian.Uint32(record[recordSector:])) * sectorSize, int64(binary.LittleEndian.Uint32(record[recordSize:]))}
}

// Read returns the extent's content, or ErrShort.
func (e Extent) Read(image io.ReaderAt) ([]byte, error) {
	content := make([]byte, e.Size)
	switch n, err := image.ReadAt(content, e.Offset); {
	case n == len(content):
		return content, nil
	case errors.Is(err, io.EOF):
		return nil, ErrShort
	default:
		return nil, err
	}
}
