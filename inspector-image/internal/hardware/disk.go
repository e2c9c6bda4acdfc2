package hardware

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/internal/diskhints"
)

// The reasons for which a disk cannot even be read.
const (
	noDevice = "no physical disk"
	noMedium = "without a medium"
)

const readOnly = "read-only"

// Disk is a whole block device.
type Disk struct {
	// Name is the kernel's, and Path that of the device file.
	Name, Path string
	// Size and SectorSize are in bytes.
	Size, SectorSize    int64
	Model, Serial, Type string
	// WWN has the vendor's extension, if there is one. HCTL is the SCSI address.
	Vendor, WWN, HCTL string
	// Fabric is how a disk outside the server is reached, such as "iSCSI" or "multipath".
	Fabric string
	// Position is its order among a BIOS's drives.
	Position Position
	// Media is set for a USB disk, a CD and the like, which firmware lists separately from disks.
	Media bool
	// Unusable says why no OS may be written to the disk. It is empty if one may.
	Unusable string
	// Links are the names that udev would give it, such as "by-id/wwn-0x5000c5".
	Links []string
	// Sequence is the kernel's diskseq, which unlike the name is never reused in one boot. It
	// is 0 before Linux 5.15.
	Sequence int64
	// WritesZeroes is set if it can zero a range without being sent the zeroes.
	WritesZeroes bool
	// Content is filled in by the caller of Disks, because reading it may be slow.
	Content diskscan.Contents
}

// Disks returns the host's whole block devices, lowest name first.
func (h Host) Disks() []Disk {
	const sysfsSector = 512 // The unit of "size", whatever the disk's own is.
	var disks []Disk
	for _, name := range h.list("sys/block") {
		dir := "sys/block/" + name
		disk := Disk{
			Name:       name,
			Path:       h.path("dev/" + strings.ReplaceAll(name, "!", "/")),
			Size:       h.number(dir+"/size") * sysfsSector,
			SectorSize: cmp.Or(h.number(dir+"/queue/logical_block_size"), sysfsSector),
			Model:      cmp.Or(h.ataModel(dir+"/device"), h.text(dir+"/device/model")),
			Vendor:     h.text(dir + "/device/vendor"),
			HCTL:       h.hctl(name),
			Fabric:     h.fabric(name),
			Media:      h.onUSB(name) || h.isRemovable(name),
			Serial:     h.serial(dir),
			Type:       "SSD",
			Unusable:   h.unusable(name),
			Links:      h.links(name),
			Sequence:   h.number(dir + "/diskseq"),
		}
		disk.WritesZeroes = h.number(dir+"/queue/write_zeroes_max_bytes") > 0
		if disk.HasMedium() {
			disk.WWN = h.wwn(dir, disk.Links)
		}
		if strings.HasPrefix(name, "nvme") {
			disk.Type = "NVMe"
		} else if h.number(dir+"/queue/rotational") == 1 {
			disk.Type = "HDD"
		}
		disks = append(disks, disk)
	}
	for i, disk := range disks {
		if disk.Fabric == "" && slices.ContainsFunc(disks, func(other Disk) bool { return other.Name != disk.Name && other.Is(disk) }) {
			disks[i].Fabric = "multipath"
		}
		disks[i].Position = h.position(disks[i])
		disks[i].Position.Drive = h.drive(disk, disks)
	}
	return disks
}

// serial looks where virtio, NVMe and SCSI each keep it.
func (h Host) serial(dir string) string {
	const pageHeader = 4
	page := h.bytes(dir + "/device/vpd_pg80")
	return cmp.Or(h.text(dir+"/serial"), h.text(dir+"/device/serial"), clean(string(page[min(pageHeader, len(page)):])))
}

// Content reads what is on a disk.
func (Host) Content(disk Disk) (diskscan.Contents, error) {
	device, err := os.Open(disk.Path)
	if err != nil {
		return diskscan.Contents{}, err
	}
	defer device.Close()
	return diskscan.Read(device, disk.Geometry())
}

// Geometry returns the disk's sizes.
func (d Disk) Geometry() partition.Geometry {
	return partition.Geometry{Size: d.Size, SectorSize: d.SectorSize}
}

// HasMedium reports whether there is something that firmware or an OS could read.
func (d Disk) HasMedium() bool { return d.Unusable != noDevice && d.Unusable != noMedium }

// Is reports whether both are the same disk, if only by different paths.
func (d Disk) Is(other Disk) bool {
	return d.Name == other.Name || d.WWN != "" && d.WWN == other.WWN && d.Size == other.Size && d.Serial == other.Serial
}

// Shared says why other servers may be using the disk too. It is empty if nothing suggests so.
func (d Disk) Shared() string { return cmp.Or(d.Fabric, d.Content.Clustered()) }

// IsLocal reports whether it is one of the server's own disks: no medium, no shared storage,
// and no area that an eMMC keeps for firmware.
func (d Disk) IsLocal() bool {
	return d.HasMedium() && !d.Media && d.Shared() == "" && !firmwareArea.MatchString(d.Name)
}

// IsReadOnly reports whether it refuses writes.
func (d Disk) IsReadOnly() bool { return d.Unusable == readOnly }

// StableNames returns the paths of its Links.
func (d Disk) StableNames() (names []string) {
	for _, link := range d.Links {
		names = append(names, "/dev/disk/"+link)
	}
	return names
}

// Matches reports whether all hints hold for the disk.
func (d Disk) Matches(hints wire.DiskHints) bool {
	return diskhints.Match(hints, diskhints.Disk{
		Names: append(d.StableNames(), "/dev/"+strings.ReplaceAll(d.Name, "!", "/")),
		HCTL:  d.HCTL, Model: d.Model, Vendor: d.Vendor, Serial: d.Serial, WWN: d.WWN, Size: d.Size, Rotational: d.Type == "HDD",
	})
}

// Named returns the usable disk with a name such as "sda", "/dev/sda",
// "/dev/disk/by-id/NAME" or "/dev/disk/by-path/NAME". The directories may be left out.
func Named(disks []Disk, name string) (Disk, error) {
	short := strings.TrimPrefix(strings.TrimPrefix(path.Clean(name), "/dev/"), "disk/")
	matches := slices.DeleteFunc(slices.Clone(disks), func(d Disk) bool {
		return d.Name != strings.ReplaceAll(short, "/", "!") &&
			!slices.ContainsFunc(d.Links, func(link string) bool { return link == short || path.Base(link) == short })
	})
	// The manager truncates long messages, so list only the kind of link that the user gave.
	directory := byID
	if strings.HasPrefix(short, byPath) || strings.HasPrefix(short, "pci-") {
		directory = byPath
	}
	switch {
	case len(matches) == 0:
		return Disk{}, fmt.Errorf("target disk %s not found; set targetDisk to a whole disk%s", name, Found(disks, directory))
	case slices.ContainsFunc(matches, func(d Disk) bool { return !d.Is(matches[0]) }):
		return Disk{}, fmt.Errorf("target disk %s is ambiguous; set targetDisk to a name of only one disk%s", name, Found(matches, ""))
	case matches[0].Unusable != "":
		return Disk{}, fmt.Errorf("target disk %s is %s; set targetDisk to another%s", name, matches[0].Unusable, Found(disks, directory))
	}
	return matches[0], nil
}

// Found lists the disks for an error message: the usable ones first, with their links in directory.
func Found(disks []Disk, directory string) string {
	if len(disks) == 0 {
		return ""
	}
	var usable, unusable []string
	for _, disk := range disks {
		if disk.Unusable != "" {
			unusable = append(unusable, disk.String())
			continue
		}
		names := []string{disk.String()}
		for _, link := range disk.Links {
			if strings.HasPrefix(link, directory) {
				names = append(names, path.Base(link))
			}
		}
		usable = append(usable, strings.Join(names, " = "))
	}
	return "; found " + strings.Join(append(usable, unusable...), ", ")
}

func (d Disk) String() string {
	return fmt.Sprintf("%s (%s)", d.Name, cmp.Or(d.Unusable, fmt.Sprintf("%.1f GB", float64(d.Size)/1e9)))
}

func (d Disk) report() wire.Disk {
	return wire.Disk{
		Name: d.Name, Model: d.Model, SizeGB: int32(d.Size / 1e9), Type: d.Type, SerialNumber: d.Serial,
		WWN: d.WWN, StableNames: d.StableNames(), Contents: d.Content.String(), Shared: d.Shared() != "",
	}
}
