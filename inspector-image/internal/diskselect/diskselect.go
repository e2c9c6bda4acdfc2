// Package diskselect decides which disk gets the OS, and checks the other disks for conflicts.
package diskselect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/diskhints"
)

const hintAdvice = "name a disk in the host's rootDeviceHints"

// Server is a host's disks, with their contents, and its kernel parameters.
type Server struct {
	Params wire.Params
	Disks  []hardware.Disk
	// BIOS is true unless the server boots by UEFI.
	BIOS bool
}

// Candidates returns the disks that may be written, best first. There are several
// only where all of them are blank or ours, so that the image's size may decide.
func (s Server) Candidates() ([]hardware.Disk, error) {
	disks, err := s.permitted()
	if err != nil {
		return nil, err
	}
	// Do not fall back to the next disk: it may hold the partition that must be preserved.
	if err := s.checkOld(disks[0]); err != nil {
		return nil, err
	}
	var bootable []hardware.Disk
	for _, disk := range disks {
		if s.checkOld(disk) == nil && s.checkConflicts(disk) == nil {
			bootable = append(bootable, disk)
		}
	}
	if len(bootable) == 0 {
		return nil, s.checkConflicts(disks[0])
	}
	return bootable, nil
}

// Awaited names the disk that is expected and has not appeared. It needs no contents.
func (s Server) Awaited() string {
	switch usable := s.usable(); {
	case s.Params.DiskHints != nil:
		if len(s.matches()) == 0 {
			return "a disk that matches rootDeviceHints"
		}
	case s.Params.Disk != "":
		if _, err := hardware.Named(s.Disks, s.Params.Disk); err != nil {
			return "disk " + s.Params.Disk
		}
	case len(usable) == 0:
		return "a disk"
	case s.Params.LastDisk != "" && !slices.ContainsFunc(usable, s.isLast) && !slices.ContainsFunc(usable, s.hasLastPath):
		return "disk " + s.Params.LastDisk + ", which was last written"
	}
	return ""
}

// permitted returns the disks that the parameters allow. If they name one, there is no fallback.
func (s Server) permitted() ([]hardware.Disk, error) {
	var disk hardware.Disk
	var err error
	switch usable := s.usable(); {
	case s.Params.DiskHints != nil:
		disk, err = s.hinted()
	case s.Params.Disk != "":
		disk, err = hardware.Named(s.Disks, s.Params.Disk)
		err = wire.CauseConfiguration.Wrap(err)
	case len(usable) == 0:
		err = errors.New("no disk to write; check the cabling and that the inspector has the controller's driver" + hardware.Found(s.Disks, ""))
	case len(usable) == 1:
		disk, err = usable[0], s.checkSingleDisk(usable[0])
	default:
		return s.rankFree(usable)
	}
	return []hardware.Disk{disk}, err
}

// hinted takes the first match, as Metal3 does, but prefers local disks and those with no
// data to lose.
func (s Server) hinted() (hardware.Disk, error) {
	matches := s.matches()
	for _, acceptable := range []func(hardware.Disk) bool{
		func(d hardware.Disk) bool { return d.Shared() == "" && s.isFree(d) },
		func(d hardware.Disk) bool { return d.Shared() == "" },
		s.isFree,
		func(hardware.Disk) bool { return diskhints.IdentifyDisk(*s.Params.DiskHints) },
	} {
		if i := slices.IndexFunc(matches, acceptable); i >= 0 {
			return matches[i], nil
		}
	}
	if len(matches) > 0 {
		return hardware.Disk{}, fmt.Errorf("no disk to write: rootDeviceHints match only shared storage that holds data, such as %s; name a disk by its wwn", matches[0].Name)
	}
	return hardware.Disk{}, errors.New("no disk matches the host's rootDeviceHints; correct them")
}

func (s Server) checkSingleDisk(disk hardware.Disk) error {
	// The manager has no record of an old install, but the disk itself names its owner.
	elsewhere := s.Params.LastDisk != "" && !s.isLast(disk) || slices.ContainsFunc(s.Disks, s.isOurs)
	switch {
	case disk.Shared() != "":
		return fmt.Errorf("no disk to write: the only one, %s, is shared storage (%s); to write it all the same, %s", disk.Name, disk.Shared(), hintAdvice)
	case elsewhere && !s.isFree(disk):
		return fmt.Errorf("no disk to write: the one that was last written is missing or unusable, and %s is not blank; fix that disk, or %s", disk.Name, hintAdvice)
	}
	return nil
}

func (s Server) rankFree(usable []hardware.Disk) ([]hardware.Disk, error) {
	free := slices.DeleteFunc(usable, func(d hardware.Disk) bool { return d.Shared() != "" || !s.isFree(d) })
	if len(free) == 0 {
		return nil, errors.New("no disk to write: each one holds data that are not this host's OS, is shared storage or cannot be read; " + hintAdvice)
	}
	slices.SortStableFunc(free, func(a, b hardware.Disk) int {
		return cmp.Or(trueFirst(s.isLast(a), s.isLast(b)), trueFirst(s.isOurs(a), s.isOurs(b)),
			trueFirst(s.hasLastPath(a), s.hasLastPath(b)), cmp.Compare(a.Size, b.Size))
	})
	return free, nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (s Server) usable() []hardware.Disk {
	return slices.DeleteFunc(slices.Clone(s.Disks), func(d hardware.Disk) bool { return d.Unusable != "" })
}

func (s Server) matches() []hardware.Disk {
	return slices.DeleteFunc(s.usable(), func(d hardware.Disk) bool { return !d.Matches(*s.Params.DiskHints) })
}

func (s Server) isOurs(disk hardware.Disk) bool {
	return disk.Content.Owner != "" && disk.Content.Owner == s.Params.ProviderID
}

// isFree looks only at the contents, because the disk that was last written may have been
// reused since.
func (s Server) isFree(disk hardware.Disk) bool { return disk.Content.Blank || s.isOurs(disk) }

// isLast reports whether the disk was last written, judging only by its own identifiers.
func (s Server) isLast(disk hardware.Disk) bool {
	last := s.Params.LastDisk
	return last != "" && !s.hasLastPath(disk) &&
		slices.ContainsFunc(append(disk.StableNames(), disk.WWN, disk.Serial), func(id string) bool { return strings.EqualFold(id, last) })
}

// hasLastPath reports whether the disk has the port or the kernel name of the one that was
// last written. That is weak evidence: another disk may have taken either.
func (s Server) hasLastPath(disk hardware.Disk) bool {
	last := s.Params.LastDisk
	return strings.TrimPrefix(last, "/dev/") == disk.Name || strings.Contains(last, "/by-path/") && slices.Contains(disk.StableNames(), last)
}

// List returns a line for each disk, with its contents and the hint that selects it.
func (s Server) List() (lines []string) {
	for _, disk := range s.usable() {
		line := fmt.Sprintf("%s: %s", disk, disk.Content)
		if disk.Shared() != "" {
			line += ", shared (" + disk.Shared() + ")"
		}
		lines = append(lines, line+", "+s.hint(disk))
	}
	return lines
}

// hint returns the most stable hint that matches no other disk.
func (s Server) hint(disk hardware.Disk) string {
	names := disk.StableNames()
	path := "/dev/" + disk.Name
	if i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "/by-path/") }); i >= 0 {
		path = names[i]
	}
	switch sameSerial := func(d hardware.Disk) bool { return d.Serial == disk.Serial && !d.Is(disk) }; {
	case disk.WWN != "":
		return fmt.Sprintf("{wwn: %q}", disk.WWN)
	case disk.Serial != "" && !slices.ContainsFunc(s.Disks, sameSerial):
		return fmt.Sprintf("{serialNumber: %q}", disk.Serial)
	}
	return fmt.Sprintf("{deviceName: %q}", path)
}
