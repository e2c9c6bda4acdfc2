package placement

import (
	"fmt"
	"math"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

const (
	gigabyte = 1e9
	// maxNamed bounds how many values of a report one message quotes.
	maxNamed = 4
)

// Shortfalls lists the ways in which a report misses the minimums.
func Shortfalls(report wire.Report, minimum *infrav1.HardwareRequirements) []string {
	if minimum == nil {
		return nil
	}
	has := lifecycle.Sum(report)
	var missing []string
	if has.Cores < int64(minimum.MinCPUCores) {
		missing = append(missing, fmt.Sprintf("%d CPU cores where %d are required", has.Cores, minimum.MinCPUCores))
	}
	if has.Memory < float64(minimum.MinMemoryGB)*gigabyte {
		text := fmt.Sprintf("%.0f GB of memory where %d are required", math.Floor(has.Memory/gigabyte), minimum.MinMemoryGB)
		var unreadable []string
		for _, capacity := range has.Unreadable[:min(len(has.Unreadable), maxNamed)] {
			unreadable = append(unreadable, fmt.Sprintf("%.32q", capacity))
		}
		if len(unreadable) > 0 {
			text += ", not counting the unreadable capacity " + strings.Join(unreadable, ", ")
		}
		missing = append(missing, text)
	}
	if has.DiskGB < int64(minimum.MinDiskGB) {
		missing = append(missing, fmt.Sprintf("%d GB of disk where %d are required", has.DiskGB, minimum.MinDiskGB))
	}
	return missing
}

// Unmatched says why a host's stored report keeps it from a machine that matches at the claim.
// The text follows the host's name.
func Unmatched(host *infrav1.PhysicalHost, minimum *infrav1.HardwareRequirements) string {
	if !MatchesAtClaim(minimum) {
		return ""
	}
	report := host.Status.InspectionReport
	if report == nil {
		return "has no report to match; give its spec.inspection.request a value"
	}
	if missing := Shortfalls(report.Report, minimum); len(missing) > 0 {
		return "has " + strings.Join(missing, " and ")
	}
	return ""
}

// MatchesAtClaim is false without minimums, since there is nothing to match.
func MatchesAtClaim(minimum *infrav1.HardwareRequirements) bool {
	return minimum != nil && minimum.MatchAt == infrav1.MatchAtClaim && *minimum != infrav1.HardwareRequirements{MatchAt: infrav1.MatchAtClaim}
}
