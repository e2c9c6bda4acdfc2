package hardware

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// FirstDrive is the number that a BIOS gives its first disk.
const FirstDrive = 0x80

// The kinds of disk, in the order in which SeaBIOS counts them. A server's BIOS too
// tends to have its own SATA ports first, and NVMe and a SAN last.
const (
	kindSATA = iota
	kindSCSI
	kindVirtio
	kindNVMe
	kindOther
	kindFabric
)

// Evidence is how well the order of two disks is known.
type Evidence int

// The degrees of Evidence.
const (
	Unknown Evidence = iota
	Likely
	Known
)

// Position is where a disk stands among a BIOS's drives. The kernel's names do not
// tell, since it hands them out as the disks answer.
type Position struct {
	// Drive is the BIOS's own number for the disk, or 0 if it has not told.
	Drive int32

	kind int
	name string
	// pci is the controller's address, if it has one, and port the disk's below it.
	pci  string
	port []int64
}

// Compare is negative if a BIOS that was left as it came has p before q.
func (p Position) Compare(q Position) (int, Evidence) {
	if p.Drive != 0 && q.Drive != 0 {
		return cmp.Compare(p.Drive, q.Drive), Known
	}
	order := cmp.Or(cmp.Compare(p.kind, q.kind), strings.Compare(p.pci, q.pci), slices.Compare(p.port, q.port), compareNames(p.name, q.name))
	switch {
	// Each virtio or NVMe disk is a controller, and one driver of the BIOS finds them all.
	case p.kind == q.kind && (p.pci == q.pci || p.kind == kindVirtio || p.kind == kindNVMe):
		return order, Known
	case p.pci != "" && q.pci != "", p.kind == kindFabric, q.kind == kindFabric:
		return order, Likely
	}
	return order, Unknown
}

func (h Host) position(disk Disk) Position {
	place := h.diskPlace(disk.Name)
	p := Position{kind: kindOther, name: disk.Name}
	for _, chain := range pciChain.FindAllStringSubmatch(place, -1) {
		p.pci += chain[1]
	}
	switch {
	case disk.Fabric != "":
		p.kind = kindFabric
	case ataPort.MatchString(place):
		p.kind = kindSATA
	case strings.HasPrefix(disk.Name, "sd"):
		p.kind = kindSCSI
	case strings.HasPrefix(disk.Name, "vd"):
		p.kind = kindVirtio
	case strings.HasPrefix(disk.Name, "nvme"):
		p.kind = kindNVMe
	}
	for part := range strings.SplitSeq(cmp.Or(disk.HCTL, h.text("sys/block/"+disk.Name+"/nsid")), ":") {
		number, _ := strconv.ParseInt(part, 10, 64)
		p.port = append(p.port, number)
	}
	return p
}

// drive looks the disk up in the list that the kernel got from the BIOS. It goes by
// size, which alone every BIOS fills in, so it finds no disk that has a twin.
func (h Host) drive(disk Disk, all []Disk) (drive int32) {
	const dir = "sys/firmware/edd/"
	if !disk.HasMedium() || slices.ContainsFunc(all, func(d Disk) bool { return d.Name != disk.Name && d.Size == disk.Size }) {
		return 0
	}
	for _, name := range h.list(dir) {
		number, err := strconv.ParseUint(strings.TrimPrefix(name, "int13_dev"), 16, 8)
		if err != nil || h.number(dir+name+"/sectors")*disk.SectorSize != disk.Size {
			continue
		}
		if drive != 0 {
			return 0
		}
		drive = int32(number)
	}
	return drive
}
