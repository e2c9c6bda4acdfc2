// Package diskhints matches disks against root device hints, by Metal3's rules.
package diskhints

import (
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// shortWWN is the length of a WWN without the vendor's extension, with its "0x".
const shortWWN = 18

// Disk is what hints are compared with.
type Disk struct {
	// Names are its paths in /dev.
	Names                            []string
	HCTL, Model, Vendor, Serial, WWN string
	// Size is in bytes.
	Size       int64
	Rotational bool
}

// Match reports whether all hints that are given hold for a disk.
func Match(hints wire.DiskHints, disk Disk) bool {
	wwn, extension := disk.WWN, ""
	if strings.HasPrefix(wwn, "0x") && len(wwn) > shortWWN {
		wwn, extension = wwn[:shortWWN], "0x"+wwn[shortWWN:]
	}
	return isOneOf(hints.DeviceName, disk.Names...) && isOneOf(hints.HCTL, disk.HCTL) && isOneOf(hints.SerialNumber, disk.Serial) &&
		// A report has the whole WWN, since the volumes of one controller share its first half.
		isOneOf(hints.WWN, wwn, disk.WWN) && isOneOf(hints.WWNWithExtension, disk.WWN) && isOneOf(hints.WWNVendorExtension, extension) &&
		strings.Contains(fold(disk.Model), fold(hints.Model)) && strings.Contains(fold(disk.Vendor), fold(hints.Vendor)) &&
		disk.Size>>30 >= int64(hints.MinSizeGigabytes) && (hints.Rotational == nil || *hints.Rotational == disk.Rotational)
}

// IdentifyDisk reports whether hints identify one disk, rather than a kind of disk.
func IdentifyDisk(hints wire.DiskHints) bool {
	return fold(hints.DeviceName+hints.HCTL+hints.SerialNumber+hints.WWN+hints.WWNWithExtension+hints.WWNVendorExtension) != ""
}

func isOneOf(hint string, values ...string) bool {
	return hint == "" || slices.ContainsFunc(values, func(value string) bool { return value != "" && fold(value) == fold(hint) })
}

func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
