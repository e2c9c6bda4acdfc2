package machine

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

func withMemory(capacities ...string) wire.Report {
	var report wire.Report
	for _, capacity := range capacities {
		report.Memory = append(report.Memory, wire.Memory{Capacity: capacity})
	}
	return report
}

func TestShortfalls(t *testing.T) {
	type minimum = infrav1.HardwareRequirements
	twoOfEach := wire.Report{CPUs: []wire.CPU{{Cores: 4}, {Cores: 4}}, Disks: []wire.Disk{{SizeGB: 50}, {SizeGB: 50}}}
	for name, tc := range map[string]struct {
		report  wire.Report
		minimum *minimum
		want    string
	}{
		"no minimums":    {wire.Report{}, nil, ""},
		"exactly enough": {twoOfEach, &minimum{MinCPUCores: 8, MinDiskGB: 100}, ""},
		"one short": {
			twoOfEach, &minimum{MinCPUCores: 9, MinDiskGB: 101},
			"8 CPU cores where 9 are required; 100 GB of disk where 101 are required",
		},
		"summed before rounding": {withMemory(slices.Repeat([]string{"512MiB"}, 4)...), &minimum{MinMemoryGB: 2}, ""},
		"decimal gigabytes":      {withMemory("32GiB"), &minimum{MinMemoryGB: 35}, "34 GB of memory where 35 are required"},
		"as people write it":     {withMemory(" 0.5 TB ", "500000 mb"), &minimum{MinMemoryGB: 1000}, ""},
		"unreadable": {
			withMemory("8GB", "8192", "lots"), &minimum{MinMemoryGB: 9},
			`8 GB of memory where 9 are required, not counting the unreadable capacity "8192", "lots"`,
		},
	} {
		assert.Equal(t, tc.want, strings.Join(placement.Shortfalls(tc.report, tc.minimum), "; "), name)
	}
}

func TestRank(t *testing.T) {
	host := func(name, memory string, annotations map[string]string) *infrav1.PhysicalHost {
		h := &infrav1.PhysicalHost{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
		h.Status.State = infrav1.StateAvailable
		if memory != "" {
			h.Status.InspectionReport = &infrav1.InspectionReport{Report: withMemory(memory)}
		}
		return h
	}
	var names []string
	for _, h := range rank([]*infrav1.PhysicalHost{
		host("b-small", "4GB", nil),
		host("a-failed", "16GB", map[string]string{infrav1.LastRunFailedAnnotation: infrav1.DeploymentFailedReason}),
		host("d-new", "", nil),
		host("c-new", "", nil),
		host("e-big", "16GB", nil),
	}, &infrav1.HardwareRequirements{MinMemoryGB: 8}) {
		names = append(names, h.Name)
	}
	assert.Equal(t, []string{"e-big", "c-new", "d-new", "a-failed", "b-small"}, names)
}
