// Package fat reads a FAT12, FAT16 or FAT32 file system, which may be damaged.
//
// The readers of go-diskfs v1.9.4 are not safe for that. A cluster chain that loops
// makes them allocate without end (1 GiB in five seconds), one wrong byte in a FAT32
// boot sector costs 768 MiB, a cluster size of 0 panics, and a directory that cannot
// be read comes back empty with no error. They also refuse a FAT32 whose two tables
// differ, which Linux mounts.
package fat

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
)

const (
	entrySize = 32
	// maxDirectorySize is FAT's own limit. It also ends a chain that loops.
	maxDirectorySize = 1 << 16 * entrySize
	firstCluster     = 2
)

var order = binary.LittleEndian

// System is an open file system.
type System struct {
	volume io.ReaderAt
	// The offsets of the table, the root directory of FAT12 and FAT16, and the clusters.
	table, root, data     int64
	clusterSize, clusters int64
	// rootCluster is 0 unless it is FAT32.
	rootCluster int64
}

// File is an entry of a directory. The zero value stands for the root.
type File struct {
	Name          string
	Directory     bool
	isLabel       bool
	cluster, size int64
}

// Open reads the boot sector.
func Open(volume io.ReaderAt) (System, error) {
	boot, err := read(volume, 0, 512)
	if err != nil {
		return System{}, err
	}
	u16 := func(at int) int64 { return int64(order.Uint16(boot[at:])) }
	u32 := func(at int) int64 { return int64(order.Uint32(boot[at:])) }
	sector := u16(11)
	f := System{volume: volume, table: u16(14) * sector, clusterSize: int64(boot[13]) * sector}
	if u16(510) != 0xaa55 || sector < 512 || sector > 4096 || f.clusterSize == 0 {
		return System{}, errors.New("it holds no FAT file system")
	}
	f.root = f.table + int64(boot[16])*cmp.Or(u16(22), u32(36))*sector
	f.data = f.root + (u16(17)*entrySize+sector-1)/sector*sector
	f.clusters = (cmp.Or(u16(19), u32(32))*sector - f.data) / f.clusterSize
	if u16(22) == 0 {
		f.rootCluster = u32(44)
	}
	return f, nil
}

// Label returns the label in the root directory, or "" if none can be read.
func Label(volume io.ReaderAt) string {
	system, err := Open(volume)
	if err != nil {
		return ""
	}
	entries, _ := system.entries(File{})
	if i := slices.IndexFunc(entries, func(f File) bool { return f.isLabel }); i >= 0 {
		return entries[i].Name
	}
	return ""
}

// List returns what is in a directory.
func (f System) List(directory File) ([]File, error) {
	entries, err := f.entries(directory)
	return slices.DeleteFunc(entries, func(f File) bool { return f.isLabel }), err
}

// Read returns a file, or about the first 2 MiB of a larger one.
func (f System) Read(file File) ([]byte, error) { return f.ReadStart(file, maxDirectorySize) }

// ReadStart returns a file, or the whole clusters that hold the first size bytes of a larger one.
func (f System) ReadStart(file File, size int) ([]byte, error) {
	if file.cluster == 0 {
		return nil, nil
	}
	content, err := f.content(file.cluster, size)
	return content[:min(int64(len(content)), file.size)], err
}

func (f System) entries(directory File) ([]File, error) {
	const deleted, longName, label, isDirectory = 0xe5, 0x0f, 0x08, 0x10
	content, err := f.content(cmp.Or(directory.cluster, f.rootCluster), maxDirectorySize)
	if err != nil {
		return nil, err
	}
	var files []File
	var name []byte // A long name comes before its file, with its end first.
	for ; len(content) >= entrySize && content[0] != 0; content = content[entrySize:] {
		switch entry, attributes := content, content[11]; {
		case entry[0] == deleted:
		case attributes == longName:
			name = slices.Concat(entry[1:11], entry[14:26], entry[28:32], name[:min(len(name), 512)])
			continue
		case attributes&label != 0:
			files = append(files, File{Name: strings.TrimRight(string(entry[:11]), " \x00"), isLabel: true})
		case entry[0] != '.':
			shortName := strings.TrimRight(string(entry[:8]), " ") + strings.TrimRight("."+string(entry[8:11]), ". ")
			file := File{
				Name: cmp.Or(DecodeText(name), shortName), Directory: attributes&isDirectory != 0,
				cluster: int64(order.Uint16(entry[26:])), size: int64(order.Uint32(entry[28:])),
			}
			if f.rootCluster != 0 {
				file.cluster |= int64(order.Uint16(entry[20:])) << 16
			}
			files = append(files, file)
		}
		name = nil
	}
	return files, nil
}

func (f System) content(cluster int64, size int) ([]byte, error) {
	if cluster == 0 {
		return read(f.volume, f.root, f.data-f.root)
	}
	var content []byte
	for cluster >= firstCluster && cluster < firstCluster+f.clusters && len(content) < size {
		part, err := read(f.volume, f.data+(cluster-firstCluster)*f.clusterSize, f.clusterSize)
		if err != nil {
			return nil, err
		}
		content = append(content, part...)
		if cluster, err = f.next(cluster); err != nil {
			return nil, err
		}
	}
	return content, nil
}

func (f System) next(cluster int64) (int64, error) {
	const fewestInFAT16 = 4085
	bits, mask := int64(16), uint32(0xffff)
	if f.rootCluster != 0 {
		bits, mask = 32, 0x0fffffff
	} else if f.clusters < fewestInFAT16 {
		bits, mask = 12, 0xfff
	}
	entry, err := read(f.volume, f.table+cluster*bits/8, 4)
	if err != nil {
		return 0, err
	}
	return int64(order.Uint32(entry) >> (cluster * bits % 8) & mask), nil
}

// DecodeText reads UTF-16 up to its first zero, as FAT and UEFI store it.
func DecodeText(data []byte) string {
	var units []uint16
	for ; len(data) >= 2 && order.Uint16(data) != 0; data = data[2:] {
		units = append(units, order.Uint16(data))
	}
	return string(utf16.Decode(units))
}

func read(from io.ReaderAt, offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(from, offset, size), data); err != nil {
		return nil, fmt.Errorf("cannot read byte %d: %w", offset, err)
	}
	return data, nil
}
