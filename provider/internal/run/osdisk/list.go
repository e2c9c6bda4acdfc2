package osdisk

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// maxListSize is room for the bays of a large server. A SAN may show thousands of paths.
const maxListSize = 6 << 10

// List has a line for each disk of a report: what it holds, and the setting that picks it.
func List(report wire.Report) string {
	local := slices.DeleteFunc(slices.Clone(report.Disks), func(d wire.Disk) bool { return d.Shared })
	shared := slices.DeleteFunc(slices.Clone(report.Disks), func(d wire.Disk) bool { return !d.Shared })
	var list strings.Builder
	for i, disk := range slices.Concat(local, shared) {
		line := fmt.Sprintf("- %s: %s. To overwrite it, set %s\n", Describe(disk), cmp.Or(disk.Contents, "contents unknown"), Setting(disk, report))
		if list.Len()+len(line) > maxListSize {
			fmt.Fprintf(&list, "- %d more, in the host's status.inspectionReport\n", len(report.Disks)-i)
			break
		}
		list.WriteString(line)
	}
	return list.String()
}

// Setting returns the YAML that picks one of a report's disks, for the inspector that sent it.
func Setting(disk wire.Disk, report wire.Report) string {
	if choosesSafely(report) {
		return "rootDeviceHints: {" + hint(disk, report.Disks) + "}"
	}
	return "targetDisk: " + path.Join("/dev", path.Base(disk.Name))
}

// hint returns the most lasting one that matches no other disk.
func hint(disk wire.Disk, all []wire.Disk) string {
	for _, h := range []struct {
		field string
		value func(wire.Disk) string
	}{
		{"wwn", func(d wire.Disk) string { return d.WWN }},
		{"serialNumber", func(d wire.Disk) string { return d.SerialNumber }},
		{"deviceName", byPath},
	} {
		value := h.value(disk)
		if value != "" && !slices.ContainsFunc(all, func(d wire.Disk) bool { return d.Name != disk.Name && strings.EqualFold(h.value(d), value) }) {
			return fmt.Sprintf("%s: %q", h.field, value)
		}
	}
	return fmt.Sprintf("deviceName: %q", path.Join("/dev", path.Base(disk.Name)))
}

func byPath(disk wire.Disk) string {
	for _, name := range disk.StableNames {
		if strings.HasPrefix(name, "/dev/disk/by-path/") {
			return name
		}
	}
	return ""
}

// Describe names a disk for a message.
func Describe(disk wire.Disk) string {
	facts := []string{fmt.Sprintf("%d GB", disk.SizeGB)}
	if disk.Model != "" {
		facts = append(facts, disk.Model)
	}
	if disk.SerialNumber != "" {
		facts = append(facts, "serial number "+disk.SerialNumber)
	}
	if disk.Shared {
		facts = append(facts, "shared storage")
	}
	return fmt.Sprintf("%s (%s)", disk.Name, strings.Join(facts, ", "))
}
