package chaos

import (
	"fmt"
	"time"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// progressInterval is how often a round says how far it has come.
const progressInterval = 15 * time.Second

// Round turns a plan into parsed steps, and reports thousands of them in a few lines.
type Round struct {
	Plan *Plan
	// Script gets each step's line.
	Script *scenario.Script
	Show   progress.Reporter
	// Began is the start of the first round. After Deadline, the round starts its ending.
	Began, Deadline time.Time

	// showStep is set while a step about the whole lab runs.
	showStep bool
}

// Steps yields the round's steps, one at a time.
func (r *Round) Steps(yield func(step.Step, error) bool) {
	total, byKind, noted := 0, map[string]int{}, time.Now()
	emit := func(line string) bool {
		s, err := r.Script.Add(line)
		if err == nil {
			total++
			byKind[s.Kind]++
			scope := s.Scope()
			r.showStep = scope.Host == "" && scope.Machine == "" && !scope.Arbitrary
		}
		return yield(s, err)
	}
	note := func(more string) {
		r.Show.Note(fmt.Sprintf("After %s: steps %d, claims %d, releases %d, faults %d.%s",
			time.Since(r.Began).Round(time.Second), total, byKind["provision"], byKind["release"], byKind["fault"], more))
		noted = time.Now()
	}
	for total < RoundSteps && time.Now().Before(r.Deadline) {
		if !emit(r.Plan.Next()) {
			return
		}
		if time.Since(noted) >= progressInterval {
			note("")
		}
	}
	note(" Healing all, and waiting for the fleet to settle ...")
	for _, line := range r.Plan.Ending() {
		if !emit(line) {
			return
		}
	}
	note(" It has settled.")
}

// Filter shows notes, failures, the clean-up and the steps about the whole lab.
func (r *Round) Filter(event progress.Event) {
	if r.showStep || event.Text == report.CleanUp || event.Kind == progress.Note || event.Kind == progress.Failed {
		r.Show(event)
	}
}
