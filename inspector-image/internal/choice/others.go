package choice

import (
	"fmt"
	"slices"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/content"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

// Others parts the disks beside target into those that hold an old install of this
// host's, which is to be disabled, and the rest, which must not be written. What
// is on shared storage may be another server's copy, whichever host it names.
func (s Server) Others(target hardware.Disk) (old, foreign []hardware.Disk) {
	for _, disk := range s.Disks {
		switch {
		case disk.Is(target):
		case s.isOurs(disk) && disk.Unfit == "" && disk.Shared() == "":
			old = append(old, disk)
		default:
			foreign = append(foreign, disk)
		}
	}
	return old, foreign
}

// rival says which disk would take the place of an OS on target, whatever the image.
func (s Server) rival(target hardware.Disk) error {
	_, foreign := s.Others(target)
	for _, disk := range foreign {
		if slices.ContainsFunc(disk.Content.Volumes, content.Volume.IsCIData) {
			return Collision(disk, "has a cidata volume, from which the new OS could take its user-data")
		}
		if s.BIOS && disk.Content.BootCode && !s.precedes(target, disk) {
			return Collision(disk, "holds an OS that the BIOS could start in place of the one on "+target.Name)
		}
	}
	return nil
}

// Collision is the error for a disk that keeps the new OS from being the one that runs.
func Collision(disk hardware.Disk, why string) error {
	return fmt.Errorf("another disk collides: %s %s; wipe or remove %[1]s, or name it in the host's rootDeviceHints to overwrite it", disk.Name, why)
}

// precedes reports whether a BIOS that was left as it came tries a before b.
// Nothing tells the order of two controllers.
func (s Server) precedes(a, b hardware.Disk) bool {
	return a.Controller == b.Controller && slices.IndexFunc(s.Disks, a.Is) < slices.IndexFunc(s.Disks, b.Is)
}

// BIOSDrive returns the place of target among the BIOS's drives, if a data disk
// before it has a partition table: to start that disk would hang the server.
// Otherwise, and where the order is not known, it returns 0.
func (s Server) BIOSDrive(target hardware.Disk) int32 {
	var place int32
	var blocked bool
	for _, disk := range s.Disks {
		switch {
		case !disk.HasMedium() || disk.Is(target):
		case disk.Controller != target.Controller:
			return 0
		case s.precedes(disk, target):
			place++
			blocked = blocked || disk.Content.BootSector && !s.isOurs(disk)
		}
	}
	if !s.BIOS || !blocked {
		return 0
	}
	return place
}
