package diskscan

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

// While a disk is written or erased, its first sector names the install in place of boot
// code. One sector is written whole or not at all, so no power cut leaves the disk
// nameless. A finished install is named in its bootstrap partition instead, since an OS
// may grow over any other place. Disks depend on this format.
const (
	markPrefix    = "Beskar7 unfinished: "
	bootCodeSize  = 440
	signatureAt   = 510
	bootSignature = "\x55\xaa"
)

// InstallName is what a mark calls an install: its ID, or the provider ID if it has none.
func InstallName(id, owner string) string { return cmp.Or(id, owner) }

// Mark turns a disk's first sector into the mark of the named install. It keeps an MBR's
// entries for Unmarked, and drops the signature without which nothing else reads a table.
func Mark(sector []byte, install string) {
	if !partition.HasBootSector(sector) && !isMark(sector) {
		clear(sector)
	}
	clear(sector[:bootCodeSize])
	clear(sector[signatureAt:])
	copy(sector[:bootCodeSize-1], markPrefix+install)
}

// Unmarked returns the start of a disk with the partition table that a mark hides.
func Unmarked(head []byte) []byte {
	if isMark(head) {
		head = slices.Clone(head)
		copy(head[signatureAt:], bootSignature)
	}
	return head
}

// isMark is false once a partitioning tool has made a table, even if it kept the text.
func isMark(head []byte) bool {
	return len(head) > signatureAt && bytes.HasPrefix(head, []byte(markPrefix)) && !partition.HasBootSector(head)
}

func markedInstall(head []byte) string {
	name, _, _ := bytes.Cut(head[len(markPrefix):bootCodeSize], []byte{0})
	return string(name)
}
