package lifecycle

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// maxDiskSizes bounds the sizes in a summary, which is a column of a table.
const maxDiskSizes = 4

var (
	capacityPattern = regexp.MustCompile(`^\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([A-Za-z]+)\s*$`)
	capacityUnits   = map[string]float64{"mb": 1e6, "gb": 1e9, "tb": 1e12, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
)

// Totals are the sums of a report.
type Totals struct {
	Cores, DiskGB int64
	// Memory is in bytes, or many small modules would lose gigabytes to rounding.
	Memory float64
	// Unreadable has the capacities of the modules that are not counted.
	Unreadable []string
}

// Sum adds up a report.
func Sum(report wire.Report) (t Totals) {
	for _, cpu := range report.CPUs {
		t.Cores += int64(max(cpu.Cores, 0))
	}
	for _, disk := range report.Disks {
		t.DiskGB += int64(max(disk.SizeGB, 0))
	}
	for _, module := range report.Memory {
		size, ok := parseCapacity(module.Capacity)
		if t.Memory += size; !ok {
			t.Unreadable = append(t.Unreadable, module.Capacity)
		}
	}
	return t
}

// parseCapacity returns the bytes in a size with a unit, such as "32GiB" or "512 MB".
func parseCapacity(text string) (float64, bool) {
	parts := capacityPattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	unit, known := capacityUnits[strings.ToLower(parts[2])]
	number, err := strconv.ParseFloat(parts[1], 64)
	return math.Round(number * unit), known && err == nil
}

func summarize(report *infrav1.InspectionReport) *infrav1.HardwareSummary {
	if report == nil {
		return nil
	}
	totals := Sum(report.Report)
	summary := &infrav1.HardwareSummary{Cores: totals.Cores}
	switch {
	case totals.Memory >= 1<<30:
		summary.Memory = strings.TrimSuffix(fmt.Sprintf("%.1f", totals.Memory/(1<<30)), ".0") + "GiB"
	case totals.Memory > 0:
		summary.Memory = fmt.Sprintf("%.0fMiB", totals.Memory/(1<<20))
	}
	count := map[int32]int{}
	for _, disk := range report.Disks {
		count[disk.SizeGB]++
	}
	var sizes []string
	for _, size := range slices.Sorted(maps.Keys(count)) {
		sizes = append(sizes, strings.TrimPrefix(fmt.Sprintf("%dx%dGB", count[size], size), "1x"))
	}
	if len(sizes) > maxDiskSizes {
		sizes = append(sizes[:maxDiskSizes], "...")
	}
	summary.Disks = strings.Join(sizes, ",")
	return summary
}
