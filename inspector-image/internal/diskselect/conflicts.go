package diskselect

import (
	"fmt"
	"slices"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

// Others splits the disks other than target into those with an old install of this host,
// which will be disabled, and the rest, which must not be written. An install on shared
// storage may be another server's copy, whichever host it names.
func (s Server) Others(target hardware.Disk) (old, foreign []hardware.Disk) {
	for _, disk := range s.Disks {
		switch {
		case disk.Is(target):
		case s.isOurs(disk) && disk.Unusable == "" && disk.Shared() == "":
			old = append(old, disk)
		default:
			foreign = append(foreign, disk)
		}
	}
	return old, foreign
}

// checkOld refuses to disable an old install to whose disk someone has added partitions.
func (s Server) checkOld(target hardware.Disk) error {
	old, _ := s.Others(target)
	for _, disk := range old {
		if added := disk.Content.Added; len(added) > 0 {
			return fmt.Errorf("another disk collides: %s holds this host's old OS, and a partition at %d MiB that did not come with it; "+
				"delete the old OS's partitions and boot code from %[1]s, or remove that disk", disk.Name, added[0].Start>>20)
		}
	}
	return nil
}

// checkConflicts fails if another disk would boot or configure the server instead of an OS
// on target, whatever the image.
func (s Server) checkConflicts(target hardware.Disk) error {
	_, foreign := s.Others(target)
	for _, disk := range foreign {
		if slices.ContainsFunc(disk.Content.Volumes, diskscan.Volume.IsCIData) {
			return Collision(disk, "has a cidata volume, from which the new OS could take its user-data")
		}
		if !s.BIOS || disk.Media {
			continue
		}
		switch order, confidence := target.Position.Compare(disk.Position); {
		case disk.Content.BootCode && (order > 0 || confidence != hardware.Known):
			return Collision(disk, "holds an OS that the BIOS could start in place of the one on "+target.Name)
		case disk.Content.BootSector && confidence == hardware.Unknown:
			return Collision(disk, "has a partition table, on which the BIOS would hang if it comes before "+target.Name)
		}
	}
	return nil
}

// Collision is the error for a disk that could stop the new OS from running.
func Collision(disk hardware.Disk, why string) error {
	if disk.Media {
		return fmt.Errorf("another disk collides: %s %s; unplug or eject it, which for virtual media is done in the BMC", disk.Name, why)
	}
	return fmt.Errorf("another disk collides: %s %s; wipe or remove %[1]s, or name it in the host's rootDeviceHints to overwrite it", disk.Name, why)
}

// BIOSDrive returns the index of target among the BIOS's drives if an earlier data disk
// has a partition table, because booting that disk would hang the server. Otherwise it
// returns 0.
func (s Server) BIOSDrive(target hardware.Disk) int32 {
	var index int32
	var blocked bool
	for _, disk := range s.Disks {
		if !disk.HasMedium() || disk.Media || disk.Is(target) {
			continue
		}
		if order, confidence := disk.Position.Compare(target.Position); order < 0 && confidence != hardware.Unknown {
			index++
			blocked = blocked || disk.Content.BootSector && !s.isOurs(disk)
		}
	}
	switch {
	case !s.BIOS || !blocked:
		return 0
	case target.Position.Drive != 0:
		return s.firstSafeDrive(target) - hardware.FirstDrive
	}
	return index
}

// firstSafeDrive returns the lowest drive number from which a search for a boot sector
// finds target first. It stays correct if a medium between the two is ejected.
func (s Server) firstSafeDrive(target hardware.Disk) int32 {
	drive := int32(hardware.FirstDrive)
	for _, disk := range s.Disks {
		switch other := disk.Position.Drive; {
		case !disk.Content.BootSector || disk.Is(target):
		case other == 0:
			return target.Position.Drive
		case other < target.Position.Drive:
			drive = max(drive, other+1)
		}
	}
	return drive
}
