// Package diskscan finds out what is on a disk, and which host installed it. It only reads.
package diskscan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/fat"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/kairos"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
)

// EndSize is how much of each end of a disk must be empty for it to be blank.
const EndSize = partition.Alignment

// Volume is a file system, or a member of a RAID, a pool or a volume group.
type Volume struct {
	partition.Extent
	Kind, Label, UUID string
}

// IsCIData reports whether cloud-init would take its data from the volume.
func (v Volume) IsCIData() bool { return strings.EqualFold(v.Label, cidata.Label) }

// IsConfigDrive reports whether cloud-init or Ignition would take the volume for OpenStack's.
func (v Volume) IsConfigDrive() bool { return strings.EqualFold(v.Label, cidata.ConfigDriveLabel) }

// IsOEM reports whether Kairos would take its configuration from the volume.
func (v Volume) IsOEM() bool { return v.Kind == kindExt && v.Label == kairos.Label }

func (v Volume) String() string {
	if v.Label == "" {
		return v.Kind
	}
	return fmt.Sprintf("%s %q", v.Kind, v.Label)
}

// Contents is what a disk holds. The zero value is a disk that could not be read.
type Contents struct {
	// Readable is false if any part that was looked at could not be read.
	Readable bool
	// Blank is true if it has no table, no signature and no data at either end. So is a disk
	// that is Unfinished: the inspector began to write, disable or erase it, and marked it.
	Blank, Unfinished bool
	// Install is the InstallName of the OS that the inspector wrote to it, finished or not.
	Install string
	// Table is "GPT", "MBR" or empty.
	Table        string
	PartitionIDs []string
	Volumes      []Volume

	// Owner is the provider ID for which the inspector installed an OS on it, and
	// Bootstrap the partition that says so and holds the bootstrap data.
	Owner     string
	Bootstrap partition.Extent
	// Added are the partitions on the disk that did not come with that OS.
	Added []partition.Extent

	// BootSector is true if a BIOS would run its first sector, and BootCode if that
	// may start an OS. Loader is true if UEFI may start one.
	BootSector, BootCode, Loader bool
}

// Read scans a disk. With an error it returns what it had found until then.
func Read(device io.ReaderAt, geometry partition.Geometry) (Contents, error) {
	var d Contents
	size := min(EndSize, geometry.Size)
	head, tail := make([]byte, size), make([]byte, size)
	if _, err := device.ReadAt(head, 0); err != nil {
		return d, err
	}
	whole := io.NewSectionReader(device, 0, geometry.Size)
	if err := d.readVolumes(whole, head, geometry.SectorSize); err != nil {
		return d, err
	}
	if len(d.Volumes) == 0 && isMark(head) {
		return Contents{Readable: true, Blank: true, Unfinished: true, Install: markedInstall(head)}, nil
	}
	if _, err := device.ReadAt(tail, geometry.Size-size); err != nil {
		return d, err
	}
	if d.Table == "" && len(d.Volumes) == 0 {
		d.readEnds(head, tail)
	}
	d.Readable = true
	return d, nil
}

func (d *Contents) readVolumes(disk *io.SectionReader, head []byte, sectorSize int64) error {
	d.BootSector = partition.HasBootSector(head)
	extents := []partition.Extent{{Size: disk.Size()}}
	table, err := partition.Read(head, sectorSize)
	switch {
	case errors.Is(err, partition.ErrNoTable):
	case err != nil:
		d.Table = "GPT"
	default:
		d.Table, d.PartitionIDs, d.BootCode = "GPT", table.IDs, table.HasBootCode()
		if table.MBR {
			d.Table = "MBR"
		}
		if slices.ContainsFunc(table.Entries, func(e partition.Entry) bool { return e.Type == gpfsPartition }) {
			d.Volumes = append(d.Volumes, Volume{Kind: kindGPFS})
		}
		_, err := uefi.FindLoader(disk, table)
		d.Loader = err == nil && table.SectorSize == sectorSize // Firmware ignores a GPT for other sectors.
		for extent, err := range table.Partitions(disk) {
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			extents = append(extents, extent)
		}
	}
	for _, extent := range extents {
		volume, err := VolumeAt(disk, extent)
		if err != nil {
			return err
		}
		if volume.Kind == "" && isVMFS(disk, extent) {
			volume.Kind = kindVMFS
		}
		if volume.Kind != "" {
			d.add(disk, volume)
		}
	}
	if d.Owner != "" {
		d.Added = d.added(disk, table, slices.Clone(extents[1:]))
	}
	// The boot sector of a file system on the whole disk looks like an empty MBR.
	if d.Table == "MBR" && len(extents) == 1 && len(d.Volumes) > 0 {
		d.Table, d.PartitionIDs, d.BootCode = "", nil, false
	}
	return nil
}

func (d *Contents) add(disk io.ReaderAt, volume Volume) {
	d.Volumes = append(d.Volumes, volume)
	if volume.Start == 0 || d.Owner != "" {
		return
	}
	var id string
	switch files := io.NewSectionReader(disk, volume.Start, volume.Size); {
	case volume.Kind == kindFAT && volume.IsCIData():
		d.Owner, id = cidata.Owner(files), cidata.InstallID(files)
	case volume.IsConfigDrive():
		d.Owner, id = cidata.ConfigDriveOwner(files), cidata.InstallID(files)
	case volume.IsOEM():
		d.Owner, id = kairos.Owner(files), kairos.InstallID(files)
	}
	if d.Owner != "" {
		d.Bootstrap, d.Install = volume.Extent, InstallName(id, d.Owner)
	}
}

// readEnds classifies a disk that starts with no table and no known signature.
func (d *Contents) readEnds(head, tail []byte) {
	for _, format := range endFormats {
		if bytes.Contains(tail, []byte(format.magic)) {
			d.Volumes = []Volume{{Kind: format.kind}}
			return
		}
	}
	wiped := partition.IsErasedMBR(head) || slices.ContainsFunc(erased, func(signatures []signature) bool {
		return !slices.ContainsFunc(signatures, func(m signature) bool { return !m.in(head) })
	})
	d.Blank = wiped || IsEmpty(head) && IsEmpty(tail)
}

func isVMFS(disk io.ReaderAt, extent partition.Extent) bool {
	magic := make([]byte, len(vmfsMagic))
	_, err := disk.ReadAt(magic, extent.Start+vmfsOffset)
	return err == nil && string(magic) == vmfsMagic
}

// VolumeAt identifies the volume in an extent of a disk or an image, which may end before
// the extent does. Kind is empty if the format is unknown.
func VolumeAt(disk io.ReaderAt, extent partition.Extent) (Volume, error) {
	head := make([]byte, volumeHead)
	if _, err := disk.ReadAt(head[:min(volumeHead, extent.Size)], extent.Start); err != nil && !errors.Is(err, io.EOF) {
		return Volume{}, err
	}
	volume := identify(head)
	volume.Extent = extent
	if volume.Kind == kindFAT {
		// Windows changes only the label in the root directory, and Linux prefers that.
		volume.Label = cmp.Or(fat.Label(io.NewSectionReader(disk, extent.Start, extent.Size)), volume.Label)
	}
	return volume, nil
}

// Clustered returns the name of a file system on the disk that several servers use at once.
func (d Contents) Clustered() string {
	for _, volume := range d.Volumes {
		if slices.Contains([]string{kindGFS, kindOCFS, kindVMFS, kindGPFS}, volume.Kind) {
			return volume.Kind
		}
	}
	return ""
}

func (d Contents) String() string {
	const maxListed = 6
	var names []string
	for _, volume := range d.Volumes[:min(len(d.Volumes), maxListed)] {
		names = append(names, volume.String())
	}
	if len(d.Volumes) > maxListed {
		names = append(names, "...")
	}
	text := cmp.Or(strings.Join(names, ", "), d.Table, "unknown data")
	if d.Table != "" && len(names) > 0 {
		text = d.Table + ": " + text
	}
	switch {
	case !d.Readable:
		return "unreadable"
	case d.Unfinished:
		return "the remains of an install or an erase"
	case d.Blank:
		return "blank"
	case d.Owner != "":
		return fmt.Sprintf("the OS of %s, %s", d.Owner, text)
	}
	return text
}

const biosBootPartition = "21686148-6449-6e6f-744e-656564454649"

// added returns the partitions that are not known to have come with the install.
func (d *Contents) added(disk io.ReaderAt, table partition.Table, partitions []partition.Extent) []partition.Extent {
	fingerprints := cidata.Fingerprints(io.NewSectionReader(disk, d.Bootstrap.Start, d.Bootstrap.Size))
	return slices.DeleteFunc(partitions, func(p partition.Extent) bool {
		switch {
		case p == d.Bootstrap:
			return true
		case fingerprints != nil:
			return slices.Contains(fingerprints, table.Fingerprint(p))
		case d.volumeIn(d.Bootstrap).IsOEM():
			return d.cameWithKairos(table, p)
		}
		return d.cameBeforeCIData(table, p)
	})
}

// cameWithKairos includes the partitions that Kairos makes at its first boot.
func (d *Contents) cameWithKairos(table partition.Table, p partition.Extent) bool {
	i := table.Index(p)
	return strings.HasPrefix(d.volumeIn(p).Label, "COS_") ||
		i >= 0 && (table.Entries[i].Type == biosBootPartition || i < table.Index(d.Bootstrap) && p.Start < d.Bootstrap.Start)
}

// cameBeforeCIData is for an install that has no fingerprints. Its cidata took the first
// free entry and the end of the disk. Cloud images also have higher entries, such as 14
// and 15, for partitions that lie before their first.
func (d *Contents) cameBeforeCIData(table partition.Table, p partition.Extent) bool {
	switch i, last := table.Index(p), table.Index(d.Bootstrap); {
	case i < 0:
		return d.volumeIn(p).Kind == "swap"
	case i < last:
		return p.Start < d.Bootstrap.Start
	default:
		return last > 0 && p.Start < table.Entries[0].Start
	}
}

func (d *Contents) volumeIn(p partition.Extent) Volume {
	if i := slices.IndexFunc(d.Volumes, func(v Volume) bool { return v.Extent == p }); i >= 0 {
		return d.Volumes[i]
	}
	return Volume{}
}
