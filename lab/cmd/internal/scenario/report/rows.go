package report

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// colours maps states and reasons to classes of the style sheet.
var colours = map[string]string{
	string(v1beta2.StateAvailable):  "idle",
	string(v1beta2.StateInUse):      "claimed",
	string(v1beta2.StateInspecting): "inspecting",
	string(v1beta2.StateDeploying):  "busy",
	string(v1beta2.StateReady):      "good",
	string(v1beta2.StateCleaning):   "cleaning",
	string(v1beta2.StateError):      "bad",

	v1beta2.ProvisionedReason:                  "good",
	v1beta2.WaitingForBMCReason:                "warning",
	v1beta2.HardwareRequirementsNotMetReason:   "bad",
	v1beta2.InspectionFailedReason:             "bad",
	v1beta2.InspectionTimedOutReason:           "bad",
	v1beta2.DeploymentFailedReason:             "bad",
	v1beta2.DeploymentTimedOutReason:           "bad",
	v1beta2.PhysicalHostErrorReason:            "bad",
	v1beta2.BootstrapDataUnavailableReason:     "bad",
	v1beta2.InvalidHostSelectorReason:          "bad",
	v1beta2.BootstrapCredentialsConflictReason: "warning",
}

// history is the events of one lane, and the axis on which to draw them.
type history struct {
	axis
	events []journal.Event
}

func (h history) where(keep func(journal.Event) bool) history {
	h.events = slices.DeleteFunc(slices.Clone(h.events), func(e journal.Event) bool { return !keep(e) })
	return h
}

func (h history) of(kinds ...journal.Kind) history {
	return h.where(func(e journal.Event) bool { return slices.Contains(kinds, e.Kind) })
}

// during leaves out the events that only give the starting state.
func (h history) during() history {
	return h.where(func(e journal.Event) bool { return !e.Time.Before(h.began) })
}

// bands draws each event until the next one that looks different. An event
// without a class only ends the band before it.
func (h history) bands(look func(journal.Event) (class, label string)) []mark {
	var marks []mark
	var class, label string
	var from time.Time
	end := func(at time.Time) {
		if class != "" && !at.Before(h.began) {
			marks = append(marks, h.band(from, at, class, label, label))
		}
	}
	for _, e := range h.events {
		if newClass, newLabel := look(e); newClass != class || newLabel != label {
			end(e.Time)
			class, label, from = newClass, newLabel, e.Time
		}
	}
	end(h.ended)
	return marks
}

// pins draws each event that has a class.
func (h history) pins(look func(journal.Event) (class, label string)) []mark {
	var marks []mark
	for _, e := range h.during().events {
		if class, label := look(e); class != "" {
			marks = append(marks, h.point(e.Time, pinShape, class, label, cmp.Or(e.Text, label)))
		}
	}
	return marks
}

func stateLook(e journal.Event) (class, label string) {
	return cmp.Or(colours[e.Value], "plain"), cmp.Or(e.Value, "No state")
}

func consumerLook(e journal.Event) (class, label string) {
	if e.Machine == "" {
		return "", ""
	}
	return "plain", e.Machine
}

func connectionLook(e journal.Event) (class, label string) {
	if e.Value == v1beta2.RedfishConnectedReason {
		return "plain", e.Value
	}
	return "warning", e.Value
}

func violationLook(e journal.Event) (class, label string) { return "violation", e.Value }

func actionLook(e journal.Event) (class, label string) { return "action", e.Text }

// machines returns a row for each machine, as two may overlap.
func (h history) machines() []row {
	var rows []row
	h = h.of(journal.Machine)
	seen := map[string]bool{}
	for _, first := range h.events {
		if seen[first.Machine] {
			continue
		}
		seen[first.Machine] = true
		own := h.where(func(e journal.Event) bool { return e.Machine == first.Machine })
		rows = append(rows, row{Name: "Machine " + line(first.Machine), Marks: strip(own.bands(func(e journal.Event) (string, string) {
			if e.Value == journal.Deleted {
				return "", ""
			}
			return cmp.Or(colours[e.Value], "plain"), e.Value
		}))})
	}
	return rows
}

func (h history) faults() []mark {
	var marks []mark
	var open []journal.Event
	for _, e := range h.of(journal.Fault, journal.Heal).events {
		kind, _ := fault.Find(e.Value)
		i := slices.IndexFunc(open, func(o journal.Event) bool { return o.Value == e.Value })
		switch {
		case e.Kind == journal.Fault && !kind.Once:
			if i < 0 {
				open = append(open, e)
			}
		case i >= 0:
			if !e.Time.Before(h.began) {
				marks = append(marks, h.band(open[i].Time, e.Time, "fault", e.Value, e.Value+". "+kind.Effect))
			}
			open = slices.Delete(open, i, i+1)
		case e.Time.Before(h.began):
		case e.Kind == journal.Fault:
			marks = append(marks, h.point(e.Time, pinShape, "fault", e.Value, e.Value+". "+kind.Effect))
		default: // The fault is older than the events.
			marks = append(marks, h.point(e.Time, pinShape, "finished", e.Value+" healed", e.Text))
		}
	}
	for _, e := range open {
		kind, _ := fault.Find(e.Value)
		marks = append(marks, h.band(e.Time, h.ended, "fault", e.Value+", not healed", e.Value+". "+kind.Effect))
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.X, b.X) })
	return stack(marks, 0)
}

func (h history) power() []mark {
	bands := h.of(journal.Power).bands(func(e journal.Event) (string, string) {
		if e.Value == journal.Off {
			return "off", journal.Off
		}
		return "on", journal.On
	})
	return strip(dropLabels("off", bands), h.of(journal.Power, journal.Netboot, journal.MediaBoot).pins(func(e journal.Event) (string, string) {
		switch {
		case e.Kind == journal.Netboot:
			return "netboot", "Netboot"
		case e.Kind == journal.MediaBoot:
			return "netboot", "Virtual media"
		case e.Value == journal.Reboot:
			return "reboot", e.Value
		}
		return "", ""
	})...)
}

// runs draws what the inspector runs for on a free host, until the power changes. The
// other rows tell a machine's run.
func (h history) runs() []mark {
	classes := map[string]string{journal.Erasing: "cleaning", journal.Inspecting: "inspecting"}
	return strip(h.of(journal.Run, journal.Power).bands(func(e journal.Event) (string, string) { return classes[e.Value], e.Value }))
}

// erases draws each disk's erase, which ends without a tick if the power is cut.
func (h history) erases() []mark {
	bands := h.of(journal.Erase, journal.Power).bands(func(e journal.Event) (string, string) {
		if e.Value == journal.Started {
			return "cleaning", e.Text
		}
		return "", ""
	})
	return strip(bands, h.of(journal.Erase).pins(func(e journal.Event) (string, string) {
		if e.Value == journal.Finished {
			return "finished", e.Value
		}
		return "", ""
	})...)
}

func (h history) downloads() []mark {
	h = h.of(journal.Download)
	running := map[string]string{journal.Started: "busy", journal.Resumed: "busy", journal.Continued: "busy", journal.Held: "held"}
	endings := map[string]string{journal.Finished: "finished", journal.Cut: "cut", journal.Abandoned: "cut"}
	bands := h.bands(func(e journal.Event) (string, string) { return running[e.Value], e.Value })
	// Most downloads are over at once: their endings say enough.
	return strip(dropLabels("busy", bands), h.pins(func(e journal.Event) (string, string) { return endings[e.Value], e.Value })...)
}

func (h history) requests(kind journal.Kind) []mark {
	var marks []mark
	for _, e := range h.of(kind).during().events {
		class := "write"
		if e.Value == http.MethodGet || e.Value == http.MethodHead {
			class = "read"
		}
		if e.Status >= http.StatusBadRequest {
			class += " refused"
		}
		marks = append(marks, h.point(e.Time, tickShape, class, "", e.Text))
	}
	return merge(marks)
}
