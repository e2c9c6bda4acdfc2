package cidata

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// The volume is FAT12. Each of its areas fills whole clusters, so one layout
// suits every sector size: the boot sector, two tables, the root directory, data.
const (
	cluster      = 4096
	tableCount   = 2
	tableStart   = cluster
	rootStart    = tableStart + tableCount*cluster
	dataStart    = rootStart + cluster
	firstCluster = 2

	entrySize  = 32
	fixedDisk  = 0xf8
	endOfChain = 0xfff
	// firstDate is 1 January 1980; a host's clock may well be wrong.
	firstDate = 1<<5 | 1
)

// The attributes of an entry in a directory.
const (
	attributeLabel    = 0x08
	attributeLongName = 0x0f
	attributeArchive  = 0x20
)

var order = binary.LittleEndian

// file has an ASCII name of at most 13 characters, which one entry can hold,
// and an MS-DOS name with no extension.
type file struct {
	name, shortName string
	content         []byte
}

func formatFAT(sectorSize int, files []file) ([]byte, error) {
	if !slices.Contains([]int{512, 1024, 2048, cluster}, sectorSize) {
		return nil, fmt.Errorf("a FAT file system cannot have the disk's %d-byte sectors", sectorSize)
	}
	volume := make([]byte, Size)
	writeBootSector(volume, sectorSize)
	table := volume[tableStart : tableStart+cluster]
	link(table, 0, 0xf00|fixedDisk)
	link(table, 1, endOfChain)
	root := shortEntry(Label, attributeLabel, 0, 0)

	next := firstCluster
	for _, f := range files {
		if copy(volume[dataStart+(next-firstCluster)*cluster:], f.content) < len(f.content) {
			return nil, fmt.Errorf("%d bytes of %s do not fit in the %d MiB %s partition", len(f.content), f.name, Size>>20, Label)
		}
		first := 0 // An empty file has no cluster.
		if count := (len(f.content) + cluster - 1) / cluster; count > 0 {
			first, next = next, next+count
			for n := first; n < next-1; n++ {
				link(table, n, n+1)
			}
			link(table, next-1, endOfChain)
		}
		entry := shortEntry(f.shortName, attributeArchive, first, len(f.content))
		root = slices.Concat(root, longEntry(f.name, entry), entry)
	}
	copy(volume[tableStart+cluster:], table)
	copy(volume[rootStart:], root)
	return volume, nil
}

func writeBootSector(boot []byte, sectorSize int) {
	sectorsPerCluster := cluster / sectorSize
	copy(boot, "\xeb\x3c\x90BESKAR7 ")
	order.PutUint16(boot[11:], uint16(sectorSize))
	boot[13] = byte(sectorsPerCluster)
	order.PutUint16(boot[14:], uint16(tableStart/sectorSize))
	boot[16] = tableCount
	order.PutUint16(boot[17:], cluster/entrySize)
	order.PutUint16(boot[19:], uint16(Size/sectorSize))
	boot[21] = fixedDisk
	order.PutUint16(boot[22:], uint16(sectorsPerCluster)) // The size of a table.
	order.PutUint16(boot[24:], 32)                        // Sectors in a track.
	order.PutUint16(boot[26:], 64)                        // Heads.
	boot[36], boot[38] = 0x80, 0x29                       // A hard disk, with the next three fields.
	_, _ = rand.Read(boot[39:43])                         // The serial number.
	copy(boot[43:], padded(Label)+"FAT12   ")
	copy(boot[62:], "\xcd\x18") // Booted by mistake, it tells the BIOS to try the next disk.
	copy(boot[510:], "\x55\xaa")
}

// link says which cluster follows cluster n. Two links share three bytes.
func link(table []byte, n, following int) {
	at := table[n*3/2:]
	order.PutUint16(at, order.Uint16(at)|uint16(following)<<(n%2*4))
}

func shortEntry(name string, attribute byte, first, size int) []byte {
	entry := make([]byte, entrySize)
	copy(entry, padded(name))
	entry[11] = attribute
	for _, date := range []int{16, 18, 24} { // Created, read and written.
		order.PutUint16(entry[date:], firstDate)
	}
	order.PutUint16(entry[26:], uint16(first))
	order.PutUint32(entry[28:], uint32(size))
	return entry
}

// longEntry gives the file of the short entry that follows it its real name.
func longEntry(name string, short []byte) []byte {
	const firstAndLast = 0x41
	entry := make([]byte, entrySize)
	entry[0], entry[11] = firstAndLast, attributeLongName
	for _, b := range short[:11] {
		entry[13] = bits.RotateLeft8(entry[13], -1) + b
	}
	for i, offset := range []int{1, 3, 5, 7, 9, 14, 16, 18, 20, 22, 24, 28, 30} {
		if i < len(name) {
			entry[offset] = name[i]
		} else if i > len(name) { // One NUL ends the name, and padding follows.
			order.PutUint16(entry[offset:], 0xffff)
		}
	}
	return entry
}

func padded(name string) string {
	return fmt.Sprintf("%-11s", name)
}
