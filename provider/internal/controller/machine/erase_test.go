package machine

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

// oneDisk is the report of a run that is about to write the server's only disk.
func oneDisk(features ...string) wire.Report {
	return wire.Report{
		Features: append(features, wire.FeatureDiskChoice), InstallID: "new", TargetDisk: "sda",
		Disks: []wire.Disk{{Name: "sda", SerialNumber: "S1", SizeGB: 100}},
	}
}

func TestWhatAReleaseErases(t *testing.T) {
	const osDisk, metadata, full = infrav1.CleaningOSDisk, infrav1.CleaningMetadata, infrav1.CleaningFull
	for name, tc := range map[string]struct {
		mode                      infrav1.CleaningMode
		cannot, unwritten, forced bool
		noID                      bool
		want                      infrav1.CleaningMode
		warns                     bool
	}{
		"by default":                 {want: osDisk},
		"Full":                       {mode: full, want: full},
		"Disabled":                   {mode: infrav1.CleaningDisabled},
		"forced":                     {forced: true},
		"nothing written":            {unwritten: true},
		"Metadata, nothing written":  {mode: metadata, unwritten: true, want: metadata},
		"another inspector":          {cannot: true, warns: true},
		"Full, another inspector":    {mode: full, cannot: true, warns: true},
		"a report without its ID":    {noID: true, warns: true},
		"Metadata, with any of them": {mode: metadata, cannot: true, want: metadata},
	} {
		t.Run(name, func(t *testing.T) {
			g, report := newHarness(t), oneDisk(wire.FeatureErase)
			if tc.cannot {
				report = oneDisk()
			}
			if tc.noID {
				report.InstallID = ""
			}
			g.Edit(g.Host, func() { g.Host.Spec.Cleaning = &infrav1.Cleaning{Mode: tc.mode} })
			if g.SetState(infrav1.StateInspecting); !tc.unwritten {
				g.setHost(reported(report))
			}
			g.pass()
			if tc.forced {
				g.annotateMachine(infrav1.ForceReleaseAnnotation, "true")
			}
			g.Delete(g.Machine)
			g.done = true
			g.pass()

			require.True(t, g.machineGone())
			assert.Equal(t, tc.want, ptr.Deref(ownership.JobOf(g.Host), ownership.Job{}).Cleaning)
			assert.Equal(t, tc.unwritten, len(installs.Of(g.Host).Installs) == 0, "what was written is on record")
			assert.Equal(t, tc.warns, strings.Contains(g.eventLog(), "Warning CleaningSkipped"))
		})
	}
}

func TestARunOwesTheEraseOfAnInstallFromBeforeTheRecord(t *testing.T) {
	g := newHarness(t)
	g.Annotate(infrav1.OSDiskAnnotation, `{"name":"sda","serialNumber":"S1"}`)
	g.setHost(reported(oneDisk(wire.FeatureErase)))
	g.pass()
	require.Equal(t, infrav1.RequestInspectComplete, g.request())
	assert.Equal(t, []wire.Install{{Disk: &wire.Disk{Name: "sda", SerialNumber: "S1"}}}, g.Open().EraseOrder().Installs)
}

func TestAnEraseThatGetsFurtherOutlastsTheDeploymentTimeout(t *testing.T) {
	for last, fails := range map[time.Duration]bool{0: false, -30 * time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			g := newHarness(t)
			// The host's status has yet to show the progress.
			g.setHost(hostStatus{State: infrav1.StateDeploying, DeployingTimestamp: ago(time.Hour)})
			require.NoError(t, g.r.runs.NoteProgress(t.Context(), g.Credentials(), wire.EraseProgress{Disk: "sda", Done: 1}, time.Now().Add(last)))
			g.pass()
			assert.Equal(t, fails, g.Machine.Status.Phase == infrav1.PhaseFailed, last)
		})
	}
}

func TestMatchAtClaimTakesOnlyAHostWhoseReportFits(t *testing.T) {
	g := newHarness(t)
	g.free()
	g.Edit(g.Machine, func() {
		g.Machine.Spec.HardwareRequirements = &infrav1.HardwareRequirements{MinMemoryGB: 8, MatchAt: infrav1.MatchAtClaim}
	})
	inspected := func(name, memory string) {
		host := g.addHost(name, infrav1.StateAvailable)
		g.EditStatus(host, func() { host.Status.InspectionReport = &infrav1.InspectionReport{Report: withMemory(memory)} })
	}
	inspected("small", "4GB")
	g.pass()
	message := g.expect(infrav1.PhasePending, infrav1.NoMatchingPhysicalHostReason)
	for _, want := range []string{"spec.hardwareRequirements: 2", "has no report", "4 GB of memory where 8 are required"} {
		assert.Contains(t, message, want)
	}
	inspected("wide", "8GB")
	g.pass()
	assert.Equal(t, "wide", g.Machine.Annotations[infrav1.ClaimedHostAnnotation])
	assert.Empty(t, placement.Unmatched(g.Host, &infrav1.HardwareRequirements{MatchAt: infrav1.MatchAtClaim}), "there is nothing to match")
}

func TestAHostWithAJobIsNotClaimedBeforeItsStatusShowsIt(t *testing.T) {
	for mode, want := range map[infrav1.CleaningMode]string{infrav1.CleaningOSDisk: "is being erased", "": "is being inspected"} {
		g := newHarness(t)
		g.free()
		g.Edit(g.Host, func() { ownership.StoreJob(g.Host, ownership.NewJob(g.Host, ownership.Observed(g.Host), mode, "")) })
		g.pass()
		assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForPhysicalHostReason), want)
	}
}
