package lifecycle

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func withJob(job Job) event { return func(in *Input) { in.Job = job } }

var (
	erasing     = withJob(Job{Erasing: true, Cleaned: &Condition{Reason: infrav1.CleaningInProgressReason}})
	eraseFailed = withJob(Job{Cleaned: &Condition{Reason: infrav1.CleaningTimedOutReason, Message: "sda hangs"}})
	erased      = withJob(Job{Cleaned: &Condition{Reason: infrav1.HostCleanedReason}})
	inspectsOwn = withJob(Job{Inspection: infrav1.InspectionStatus{StartedAt: new(metav1.Unix(1e9, 0))}})
)

func TestEveryEventDuringAJob(t *testing.T) {
	for from, begin := range map[stage]event{cleaning: erasing, cleanFailure: eraseFailed, ownInspection: inspectsOwn} {
		for name, tc := range map[string]struct {
			events []event
			want   stage
		}{
			"a BMC outage":         {[]event{down}, from},
			"a restart":            {[]event{unprobed}, from},
			"a move":               {[]event{func(in *Input) { in.Status = infrav1.PhysicalHostStatus{} }}, from},
			"a machine's signals":  {[]event{inspect, report, validated, written, broke, timeout}, from},
			"a claim by hand":      {[]event{together(claim, withJob(Job{}))}, inUse},
			"the end":              {[]event{erased}, available},
			"the end in an outage": {[]event{down, erased}, bmcError},
			"an erase":             {[]event{erasing}, cleaning},
			"a failure":            {[]event{eraseFailed}, cleanFailure},
			"an inspection":        {[]event{inspectsOwn}, ownInspection},
		} {
			status := after(t, slices.Concat([]event{up, begin}, tc.events)...)
			assert.Equal(t, tc.want, stageOf(&status), "%s in %s", name, states[from])
			assert.Equal(t, tc.want&(cleaning|cleanFailure|bmcError) == 0, status.Ready, name)
			assert.Equal(t, tc.want == cleanFailure, status.ErrorMessage == "sda hangs", name)
			assert.Equal(t, tc.want != inUse, meta.IsStatusConditionTrue(status.Conditions, infrav1.HostAvailableCondition), name)
			assert.Nil(t, status.InspectionReport, name)
		}
	}
}

func TestAReleasedHostIsNotAvailableBeforeItsErase(t *testing.T) {
	for _, way := range ways {
		in := Input{Status: after(t, way...)}
		together(down, erasing)(&in)
		status := Next(in).Status
		assert.Equal(t, infrav1.StateCleaning, status.State, in.Status.State)
		assert.Equal(t, in.Status.InspectionReport, status.InspectionReport)
	}
}

func TestTheSummaryOfAReport(t *testing.T) {
	disks := func(sizes ...int32) (disks []wire.Disk) {
		for _, size := range sizes {
			disks = append(disks, wire.Disk{SizeGB: size})
		}
		return disks
	}
	for want, report := range map[infrav1.HardwareSummary]wire.Report{
		{}: {Memory: []wire.Memory{{Capacity: "lots"}}},
		{Cores: 16, Memory: "64GiB", Disks: "480GB,2x8000GB"}: {
			CPUs: []wire.CPU{{Cores: 8}, {Cores: 8}}, Memory: []wire.Memory{{Capacity: "32GiB"}, {Capacity: "32768 MiB"}}, Disks: disks(8000, 480, 8000),
		},
		{Memory: "1.5GiB", Disks: "11x1GB"}:              {Memory: []wire.Memory{{Capacity: "1536MiB"}}, Disks: disks(slices.Repeat([]int32{1}, 11)...)},
		{Memory: "512MiB", Disks: "1GB,2GB,3GB,4GB,..."}: {Memory: []wire.Memory{{Capacity: "512MiB"}}, Disks: disks(5, 4, 3, 2, 1)},
	} {
		status := after(t, withJob(Job{Report: &infrav1.InspectionReport{Report: report}}))
		assert.Equal(t, &want, status.HardwareSummary)
	}
	assert.Nil(t, after(t, up).HardwareSummary)
}
