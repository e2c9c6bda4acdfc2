package machine

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

const (
	gigabyte = 1e9
	// maxNamed bounds how many values of a report one message quotes.
	maxNamed = 4
)

var (
	capacityPattern = regexp.MustCompile(`^\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([A-Za-z]+)\s*$`)
	capacityUnits   = map[string]float64{"mb": 1e6, "gb": 1e9, "tb": 1e12, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
)

// shortfalls lists the ways in which a report misses the minimums.
func shortfalls(report wire.Report, minimum *infrav1.HardwareRequirements) []string {
	if minimum == nil {
		return nil
	}
	var cores, diskGB int64
	for _, cpu := range report.CPUs {
		cores += int64(max(cpu.Cores, 0))
	}
	for _, disk := range report.Disks {
		diskGB += int64(max(disk.SizeGB, 0))
	}
	// Bytes are summed before any rounding, or many small modules would lose gigabytes.
	var memory float64
	var unreadable []string
	for _, module := range report.Memory {
		size, ok := parseCapacity(module.Capacity)
		memory += size
		if !ok && len(unreadable) < maxNamed {
			unreadable = append(unreadable, fmt.Sprintf("%.32q", module.Capacity))
		}
	}

	var missing []string
	if cores < int64(minimum.MinCPUCores) {
		missing = append(missing, fmt.Sprintf("%d CPU cores where %d are required", cores, minimum.MinCPUCores))
	}
	if memory < float64(minimum.MinMemoryGB)*gigabyte {
		text := fmt.Sprintf("%.0f GB of memory where %d are required", math.Floor(memory/gigabyte), minimum.MinMemoryGB)
		if len(unreadable) > 0 {
			text += ", not counting the unreadable capacity " + strings.Join(unreadable, ", ")
		}
		missing = append(missing, text)
	}
	if diskGB < int64(minimum.MinDiskGB) {
		missing = append(missing, fmt.Sprintf("%d GB of disk where %d are required", diskGB, minimum.MinDiskGB))
	}
	return missing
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
