package simhost

import (
	"slices"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/diskhints"
)

// chooseDisk names the first disk that the hints match, unless the report has its answer already.
func chooseDisk(report *wire.Report, hints *wire.DiskHints) {
	if report.TargetDisk != "" || report.TargetDiskError != "" || len(report.Disks) == 0 {
		return
	}
	i := slices.IndexFunc(report.Disks, func(d wire.Disk) bool {
		return hints == nil || diskhints.Match(*hints, diskhints.Disk{
			Names: append([]string{"/dev/" + d.Name}, d.StableNames...), Model: d.Model, Serial: d.SerialNumber, WWN: d.WWN,
			Size: (int64(d.SizeGB)+1)*1e9 - 1, Rotational: d.Type == "HDD", // A report's size is rounded down.
		})
	})
	if i < 0 {
		report.TargetDiskError = "no disk matches the host's rootDeviceHints; correct them"
		return
	}
	report.TargetDisk = report.Disks[i].Name
}
