package installs_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
)

func install(id, serial string) installs.Install {
	return installs.Install{Install: wire.Install{ID: id, Disk: &wire.Disk{Name: "sda", SerialNumber: serial}}}
}

func TestAHostWithNoRecordShowsWhatWasWritten(t *testing.T) {
	type status = infrav1.PhysicalHostStatus
	const lastDisk = `{"name":"sda","serialNumber":"OLD"}`
	report := &infrav1.InspectionReport{Report: wire.Report{InstallID: "new", TargetDisk: "sda", Disks: []wire.Disk{{Name: "sda", SerialNumber: "NEW"}}}}
	noTarget := &infrav1.InspectionReport{Report: wire.Report{InstallID: "new", TargetDiskError: "none fits"}}
	now := new(metav1.Now())
	for name, tc := range map[string]struct {
		lastDisk string
		status   status
		want     []installs.Install
	}{
		"new":                   {},
		"only inspected":        {"", status{State: infrav1.StateAvailable, InspectionReport: report}, nil},
		"released":              {lastDisk, status{State: infrav1.StateAvailable}, []installs.Install{install("", "OLD")}},
		"its next run reported": {lastDisk, status{State: infrav1.StateInspecting, InspectionReport: report}, []installs.Install{install("", "OLD")}},
		"its next run gave up":  {lastDisk, status{DeployingTimestamp: now, InspectionReport: noTarget}, []installs.Install{install("", "OLD")}},
		"being written":         {"", status{DeployingTimestamp: now, InspectionReport: report}, []installs.Install{install("new", "NEW")}},
		"on an unknown disk":    {"", status{State: infrav1.StateReady}, []installs.Install{{}}},
	} {
		host := &infrav1.PhysicalHost{Status: tc.status}
		host.Annotations = map[string]string{infrav1.OSDiskAnnotation: tc.lastDisk}
		assert.Equal(t, tc.want, installs.Of(host).Installs, name)

		installs.Edit(host, func(r *installs.Record) { r.Installs = nil })
		assert.Empty(t, installs.Of(host).Installs, "%s, and then erased", name)
	}
}

func TestARecordIsBoundedAndKeepsTheLastInstallOfEachDisk(t *testing.T) {
	var record installs.Record
	record.Add(install("alone", "A"))
	record.Add(install("alone", "A"))
	assert.Len(t, record.Installs, 1, "a repeated write adds nothing")
	for i := range 40 {
		record.Add(install(fmt.Sprint(i), "B"))
	}
	assert.Len(t, record.Installs, 16)
	assert.Equal(t, []string{"alone", "25", "39"}, []string{record.Installs[0].ID, record.Installs[1].ID, record.Installs[15].ID})
}

func TestALaterModeDoesNotWidenADebtBeyondTheOSDisk(t *testing.T) {
	const off, osDisk, metadata, full = infrav1.CleaningDisabled, infrav1.CleaningOSDisk, infrav1.CleaningMetadata, infrav1.CleaningFull
	for _, tc := range []struct{ owes, mode, want infrav1.CleaningMode }{
		{"", "", osDisk},
		{"", full, osDisk},
		{osDisk, metadata, osDisk},
		{off, full, osDisk},
		{full, full, full},
		{full, metadata, metadata},
		{metadata, full, metadata},
		{full, "", osDisk},
		{full, off, off},
		{full, "Unknown", off},
	} {
		host := &infrav1.PhysicalHost{Spec: infrav1.PhysicalHostSpec{Cleaning: &infrav1.Cleaning{Mode: tc.mode}}}
		record := installs.Record{Owes: tc.owes}
		assert.Equal(t, off, record.Debt(host), "nothing was written")
		record.Add(install("1", "A"))
		assert.Equal(t, tc.want, record.Debt(host), tc)
	}
}

func TestOnlyTheInspectorThatAnnouncedItCanErase(t *testing.T) {
	const url = "http://127.0.0.1:1/inspector"
	var record installs.Record
	assert.False(t, record.CanErase(""))
	record.NoteInspector(url+"/", wire.Report{Features: []string{wire.FeatureErase}})
	assert.True(t, record.CanErase(url))
	assert.False(t, record.CanErase(url+"2"))
	record.NoteInspector(url, wire.Report{})
	assert.False(t, record.CanErase(url), "another build is served there")
}
