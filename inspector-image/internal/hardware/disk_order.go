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

// Confidence is how well the order of two disks is known.
type Confidence int

// The levels of Confidence.
const (
	Unknown Confidence = iota
	Likely
	Known
)

// Position is a disk's order among a BIOS's drives. Kernel names do not show it, because
// they are assigned in the order in which the disks respond.
type Position struct {
	// Drive is the BIOS's own number for the disk, or 0 if that is unknown.
	Drive int32

	kind int
	name string
	// pci is the controller's address, if it has one, and port the disk's below it.
	pci  string
	port []int64
}

// Compare is negative if a BIOS with default settings lists p before q.
func (p Position) Compare(q Position) (int, Confidence) {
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
	sysPath := h.diskSysPath(disk.Name)
	p := Position{kind: kindOther, name: disk.Name}
	for _, chain := range pciChain.FindAllStringSubmatch(sysPath, -1) {
		p.pci += chain[1]
	}
	switch {
	case disk.Fabric != "":
		p.kind = kindFabric
	case ataPort.MatchString(sysPath):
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

// drive looks the disk up in the list that the kernel got from the BIOS. Size is the only
// field that every BIOS fills in, so disks of equal size are not found.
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
