// Package qcow2 reads the disk in a qcow2 file, which may be damaged or hostile.
//
// The time that a file can cost is proportional to its size, and the memory beyond what the
// caller lends is a few clusters for each processor, and 8 bytes for each cluster that is kept.
// go-qcow2reader gives no such bounds: it allocates the tables that a header claims, and opens
// the backing file that it names.
package qcow2

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	magic = "QFI\xfb"
	// These are QEMU's own limits.
	minClusterBits, maxClusterBits = 9, 21
	maxL1Size                      = 32 << 20

	entrySize = 8
	convert   = "make a plain copy with `qemu-img convert -O qcow2`"
)

// The incompatible features. The first only says that the reference counts are stale.
const (
	featureDirty = 1 << iota
	featureCorrupt
	featureExternalData
	featureCompressionType
	featureExtendedL2
)

var order = binary.BigEndian

// Header is what the start of a file says.
type Header struct {
	// Size is that of the disk, in bytes.
	Size int64

	clusterBits uint32
	l1Offset    uint64
	zstd        bool
}

// Starts reports whether head is the start of a qcow2 file.
func Starts(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// ParseHeader refuses a file that does not hold a whole disk by itself.
func ParseHeader(head []byte) (Header, error) {
	const longestHeader, version3Size, zstd = 112, 104, 1
	if len(head) < longestHeader || !Starts(head) {
		return Header{}, damaged("its header is cut short")
	}
	version, size := order.Uint32(head[4:]), order.Uint64(head[24:])
	var features uint64
	var compression byte
	if version == 3 {
		features = order.Uint64(head[72:])
		if order.Uint32(head[100:]) > version3Size {
			compression = head[version3Size]
		}
	}
	h := Header{Size: int64(size), clusterBits: order.Uint32(head[20:]), l1Offset: order.Uint64(head[40:]), zstd: compression == zstd}
	switch l1Entries := int64(order.Uint32(head[36:])); {
	case version != 2 && version != 3:
		return h, fmt.Errorf("the qcow2 image has version %d, not 2 or 3; %s", version, convert)
	case order.Uint64(head[8:]) != 0:
		return h, errors.New("the qcow2 image needs a backing file; " + convert)
	case order.Uint32(head[32:]) != 0:
		return h, errors.New("the qcow2 image is encrypted; " + convert)
	case features&featureExternalData != 0:
		return h, errors.New("the qcow2 image keeps its data in an external file; " + convert)
	case features&featureCorrupt != 0:
		return h, damaged("QEMU has marked it as corrupt")
	case features&featureExtendedL2 != 0:
		return h, errors.New("the qcow2 image has subclusters (extended_l2); " + convert)
	case features&^(featureDirty|featureCompressionType) != 0 || compression > zstd:
		return h, errors.New("the qcow2 image uses an unknown feature or compression; " + convert)
	case h.clusterBits < minClusterBits || h.clusterBits > maxClusterBits:
		return h, damaged("its clusters are not of 512 bytes to 2 MiB")
	case l1Entries*entrySize > maxL1Size:
		return h, damaged("its L1 table is larger than %d MiB", maxL1Size>>20)
	case size == 0 || size > math.MaxInt64/2 || h.l1Entries() > l1Entries:
		return h, damaged("its L1 table does not suit a disk of %d bytes", size)
	}
	return h, nil
}

func (h Header) clusterSize() int64 { return 1 << h.clusterBits }
func (h Header) l2Entries() int64   { return h.clusterSize() / entrySize }
func (h Header) clusters() int64    { return (h.Size-1)/h.clusterSize() + 1 }
func (h Header) l1Entries() int64   { return (h.clusters()-1)/h.l2Entries() + 1 }

func damaged(format string, args ...any) error {
	return fmt.Errorf("the qcow2 image is damaged: %w; check it with `qemu-img check`", fmt.Errorf(format, args...))
}
