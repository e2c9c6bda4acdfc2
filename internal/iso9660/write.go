package iso9660

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Image describes a CD. The same description always gives the same bytes.
type Image struct {
	Label string
	// Files has contents by path. Each part of a path is a lower-case 8.3 name.
	Files map[string][]byte
	// BIOS names a boot loader that takes a boot information table, as ISOLINUX does, and EFI
	// a FAT file system. An image with neither does not boot.
	BIOS, EFI string
}

// After the primary volume descriptor come these sectors, then the directories, then the files.
const (
	bootRecordSector = primarySector + 1 + iota
	terminatorSector
	catalogSector
	littlePathSector
	bigPathSector
	firstDirectorySector
)

// maxEntries keeps each directory, and each path table, within one sector.
const maxEntries = 40

var shortName = regexp.MustCompile(`^([a-z0-9_]{1,8}/)*[a-z0-9_]{1,8}(\.[a-z0-9_]{1,3})?$`)

// layout says where everything lies. The root directory is ".".
type layout struct {
	// directories are in the order of a path table.
	directories []string
	extents     map[string]Extent
	size        int64
}

// Bytes returns the image.
func (i Image) Bytes() ([]byte, error) {
	l, err := i.layout()
	if err != nil {
		return nil, err
	}
	image := make([]byte, l.size)
	put := func(sector int, content []byte) { copy(image[sector*sectorSize:], content) }
	put(primarySector, l.primaryVolume(i.Label))
	put(littlePathSector, l.pathTable(binary.LittleEndian))
	put(bigPathSector, l.pathTable(binary.BigEndian))
	for _, name := range l.directories {
		copy(image[l.extents[name].Offset:], l.directory(name))
	}
	for name, content := range i.Files {
		copy(image[l.extents[name].Offset:], content)
	}
	const terminator = "\xffCD001\x01"
	if i.BIOS == "" && i.EFI == "" {
		put(bootRecordSector, []byte(terminator))
		return image, nil
	}
	bios, efi := l.extents[i.BIOS], l.extents[i.EFI]
	if bios.Size < bootInfoEnd || efi.Size == 0 || efi.Size > maxEFISize {
		return nil, fmt.Errorf("a CD needs a BIOS's loader and up to %d bytes for UEFI; %q has %d bytes, and %q %d", maxEFISize, i.BIOS, bios.Size, i.EFI, efi.Size)
	}
	put(bootRecordSector, bootRecord())
	put(terminatorSector, []byte(terminator))
	put(catalogSector, catalog(bios, efi))
	addBootInfo(image[bios.Offset:bios.Offset+wholeSectors(bios.Size)], bios)
	return image, nil
}

func (i Image) layout() (layout, error) {
	l := layout{directories: []string{"."}, extents: map[string]Extent{}, size: firstDirectorySector * sectorSize}
	place := func(name string, size int64) {
		l.extents[name] = Extent{l.size, size}
		l.size += wholeSectors(size)
	}
	files := slices.Sorted(maps.Keys(i.Files))
	for _, name := range files {
		if !shortName.MatchString(name) {
			return l, fmt.Errorf("%q cannot name a file on a CD; use lower-case 8.3 names", name)
		}
		for dir := path.Dir(name); !slices.Contains(l.directories, dir); dir = path.Dir(dir) {
			l.directories = append(l.directories, dir)
		}
	}
	slices.SortFunc(l.directories, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	for _, name := range l.directories {
		place(name, sectorSize)
	}
	for _, name := range files {
		place(name, int64(len(i.Files[name])))
	}
	if len(l.extents) > maxEntries {
		return l, fmt.Errorf("a CD can have %d files and directories, not %d", maxEntries, len(l.extents))
	}
	return l, nil
}

func wholeSectors(size int64) int64 { return (size + sectorSize - 1) / sectorSize * sectorSize }

func (e Extent) sector() uint32 { return uint32(e.Offset / sectorSize) }

// The identifiers of a directory's records for itself and for its parent.
const selfID, parentID = "\x00", "\x01"

func (l layout) primaryVolume(label string) []byte {
	volume := make([]byte, sectorSize)
	copy(volume, primaryMagic)
	copy(volume[8:], fmt.Sprintf("%32s%-32.32s", "", label))
	copy(volume[80:], both32(uint32(l.size/sectorSize)))
	// One volume, of which this is the first.
	copy(volume[120:], slices.Concat(both16(1), both16(1), both16(sectorSize), both32(uint32(len(l.pathTable(binary.BigEndian))))))
	binary.LittleEndian.PutUint32(volume[140:], littlePathSector)
	binary.BigEndian.PutUint32(volume[148:], bigPathSector)
	copy(volume[rootRecord:], l.record(".", selfID))
	// No names of people or of files, four unspecified dates, and the version of the structure.
	copy(volume[190:], strings.Repeat(" ", 623)+strings.Repeat("0000000000000000\x00", 4)+"\x01")
	return volume
}

func (l layout) pathTable(order binary.AppendByteOrder) (table []byte) {
	for _, name := range l.directories {
		id := l.id(name)
		table = order.AppendUint32(append(table, byte(len(id)), 0), l.extents[name].sector())
		table = order.AppendUint16(table, uint16(1+slices.Index(l.directories, path.Dir(name))))
		table = even(append(table, id...))
	}
	return table
}

func (l layout) directory(dir string) []byte {
	records := slices.Concat(l.record(dir, selfID), l.record(path.Dir(dir), parentID))
	for _, name := range slices.Sorted(maps.Keys(l.extents)) {
		if name != "." && path.Dir(name) == dir {
			records = append(records, l.record(name, l.id(name))...)
		}
	}
	return records
}

func (l layout) id(name string) string {
	id := strings.ToUpper(path.Base(name))
	switch {
	case name == ".":
		return selfID
	case slices.Contains(l.directories, name):
		return id
	case strings.Contains(id, "."):
		return id + ";1"
	}
	return id + ".;1"
}

func (l layout) record(name, id string) []byte {
	const isDirectory = 2
	var flags byte
	if slices.Contains(l.directories, name) {
		flags = isDirectory
	}
	date := []byte{80, 1, 1, 0, 0, 0, 0} // The start of 1980.
	extent := l.extents[name]
	record := even(slices.Concat([]byte{0, 0}, both32(extent.sector()), both32(uint32(extent.Size)),
		date, []byte{flags, 0, 0}, both16(1), []byte{byte(len(id))}, []byte(id)))
	record[0] = byte(len(record))
	return record
}

func even(b []byte) []byte { return append(b, bytes.Repeat([]byte{0}, len(b)%2)...) }

// both32 and both16 give a number in both byte orders.
func both32(n uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, n), n)
}

func both16(n uint16) []byte {
	return binary.BigEndian.AppendUint16(binary.LittleEndian.AppendUint16(nil, n), n)
}
