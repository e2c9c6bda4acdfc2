package plugin

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// stepTexts explain the reasons of status.lastRun. Any other stands for itself.
var stepTexts = map[string]string{
	"Claimed":                            "Claimed by a machine",
	"InspectionStarted":                  "Powered on to boot the inspector",
	"DeploymentStarted":                  "Report accepted; writing the image",
	"InspectionFinished":                 "Inspection finished",
	"BMCFailed":                          "The BMC failed",
	"BMCConnected":                       "The BMC answered",
	infrav1.ProvisionedReason:            "Image written",
	infrav1.InspectionTimedOutReason:     "No report came in time",
	infrav1.DeploymentFailedReason:       "Writing the image failed",
	infrav1.CleaningStartedEvent:         "Erase begun",
	infrav1.CleaningFinishedEvent:        "Erase ended",
	infrav1.CleaningFailedReason:         "Erase failed",
	infrav1.AdoptedProvisionedClaimEvent: "Adopted as a running node",
}

// lastRun returns the host's changes of state, and between them what its status says of the boot.
func lastRun(status infrav1.PhysicalHostStatus) []infrav1.RunStep {
	steps := slices.Clone(status.LastRun)
	add := func(at *metav1.Time, text string) {
		// An earlier run's time may still be there.
		if at == nil || len(steps) == 0 || at.Before(&steps[0].Time) {
			return
		}
		// Times are in whole seconds. Within one, the boot comes before what it leads to.
		i := slices.IndexFunc(steps, func(s infrav1.RunStep) bool {
			return at.Before(&s.Time) || at.Equal(&s.Time) && !slices.Contains(booting, s.State)
		})
		if i < 0 {
			i = len(steps)
		}
		steps = slices.Insert(steps, i, infrav1.RunStep{Reason: text, Time: *at})
	}
	if status.Bootstrap != nil {
		add(status.Bootstrap.BootNonceConsumedAt, "Boot settings fetched")
	}
	if status.InspectionReport != nil {
		add(&status.InspectionReport.Timestamp, "Hardware reported")
	}
	return steps
}

// booting has the states that come before a boot's own steps, which have none.
var booting = []infrav1.HostState{infrav1.StateInUse, infrav1.StateInspecting, infrav1.StateCleaning, infrav1.StateNone}

func describeLastRun(t table, host *infrav1.PhysicalHost) {
	t.section("Last run:")
	steps := lastRun(host.Status)
	if len(steps) == 0 {
		t.row("  " + none)
		return
	}
	t.row("  TIME", "AFTER", "STEP")
	for i, step := range steps {
		after := "-"
		if i > 0 {
			after = step.Time.Sub(steps[i-1].Time.Time).String()
		}
		t.row("  "+step.Time.Local().Format(time.DateTime), after, cmp.Or(stepTexts[step.Reason], step.Reason))
	}
}
