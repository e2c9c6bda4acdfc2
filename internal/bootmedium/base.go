package bootmedium

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrNotBase is returned for an image that has no placeholder.
var ErrNotBase = errors.New("the image is no base image for virtual media; use " + BaseFile + " from a release")

// Base is a base image. It is safe for concurrent use if its reader is.
type Base struct {
	image io.ReaderAt
	size  int64
	// offset is where the placeholder starts.
	offset int64
}

// Open finds the placeholder in an ISO 9660 image, with three reads. An error of the
// reader is passed on, and any other is ErrNotBase.
func Open(image io.ReaderAt, size int64) (*Base, error) {
	image = io.NewSectionReader(image, 0, size)
	offset, err := locate(image)
	if err != nil {
		return nil, err
	}
	content := make([]byte, SettingsSize)
	if err := readFull(image, content, offset); err != nil {
		return nil, err
	}
	if !bytes.Equal(content, Placeholder()) {
		return nil, fmt.Errorf("%w: its %s is not the placeholder", ErrNotBase, SettingsFile)
	}
	return &Base{image: image, size: size, offset: offset}, nil
}

// Size is the size of the base, and of every medium that is made of it.
func (b *Base) Size() int64 { return b.size }

// With returns a run's medium. It holds only the settings in memory, and reads the rest
// from the base on demand. Errors repeat nothing of the settings.
func (b *Base) With(settings Settings) (*io.SectionReader, error) {
	parameters, err := settings.Params.Line()
	if err != nil {
		return nil, err
	}
	archive, err := pack(parameters, settings.NetworkConfig)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(overlay{b, archive}, 0, b.size), nil
}

// overlay relies on the archive being longer than the placeholder's, after which come zeros.
type overlay struct {
	*Base
	archive []byte
}

func (o overlay) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.image.ReadAt(p, offset)
	start, end := max(offset, o.offset), min(offset+int64(n), o.offset+int64(len(o.archive)))
	if start < end {
		copy(p[start-offset:end-offset], o.archive[start-o.offset:])
	}
	return n, err
}

// The layout of ISO 9660, from ECMA-119.
const (
	sectorSize    = 2048
	primaryVolume = 16 * sectorSize
	primaryMagic  = "\x01CD001"
	rootRecord    = 156
	// Offsets in a directory record.
	recordSector, recordSize, recordNameLength, recordName = 2, 10, 32, 33
	// maxRootSize bounds the read of the root directory. It has room for a thousand files.
	maxRootSize = 128 << 10
)

// locate returns the offset of SettingsFile. A library would read every directory of the image.
func locate(image io.ReaderAt) (int64, error) {
	volume := make([]byte, sectorSize)
	if err := readFull(image, volume, primaryVolume); err != nil {
		return 0, err
	}
	if !bytes.HasPrefix(volume, []byte(primaryMagic)) {
		return 0, fmt.Errorf("%w: it is not in the format ISO 9660", ErrNotBase)
	}
	offset, size := extent(volume[rootRecord:])
	root := make([]byte, min(size, maxRootSize))
	if err := readFull(image, root, offset); err != nil {
		return 0, err
	}
	for len(root) > recordName {
		length := int(root[0])
		if length <= recordName || length > len(root) {
			root = root[1:] // Zeros fill a sector after its last record.
			continue
		}
		record := root[:length]
		root = root[length:]
		name, _, _ := strings.Cut(string(record[recordName:min(length, recordName+int(record[recordNameLength]))]), ";")
		if offset, size := extent(record); strings.EqualFold(name, SettingsFile) && size == SettingsSize {
			return offset, nil
		}
	}
	return 0, fmt.Errorf("%w: it has no %s of %d bytes", ErrNotBase, SettingsFile, SettingsSize)
}

func extent(record []byte) (offset, size int64) {
	return int64(binary.LittleEndian.Uint32(record[recordSector:])) * sectorSize, int64(binary.LittleEndian.Uint32(record[recordSize:]))
}

func readFull(image io.ReaderAt, p []byte, offset int64) error {
	switch n, err := image.ReadAt(p, offset); {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w: it ends too soon", ErrNotBase)
	default:
		return fmt.Errorf("reading the image: %w", err)
	}
}
