package chaos

import (
	"fmt"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// progressInterval is how often a round says how far it has come.
const progressInterval = 15 * time.Second

// Round turns a plan into parsed steps, and reports thousands of them in a few lines.
type Round struct {
	Plan *Plan
	// Head is the scenario without its steps. Its Source is where File would be saved.
	Head scenario.Scenario
	Show progress.Reporter
	// Began is the start of the first round. After Deadline, the round starts its ending.
	Began, Deadline time.Time

	parser step.Parser
	// lines are the steps so far.
	lines []string
	// showStep is set while a step about the whole lab runs.
	showStep bool
}

// fileHead comes before the steps in a round's file.
const fileHead = "name: %s\ndescription: %q\nsteps:\n"

// File returns the steps so far as a scenario file.
func (r *Round) File() []byte {
	text := fmt.Appendf(nil, fileHead, r.Head.Name, r.Head.Description)
	for _, line := range r.lines {
		text = fmt.Appendf(text, "  - %s\n", line)
	}
	return text
}

// add parses a step from its text, so that the saved file does the same again.
func (r *Round) add(line string) (step.Step, error) {
	r.lines = append(r.lines, line)
	r.parser.Hosts = r.Plan.fleet.Hosts
	file := yamlfile.New(r.Head.Source)
	s := r.parser.Parse(file.Document([]byte(line)))
	s.Line = strings.Count(fileHead, "\n") + len(r.lines)
	return s, file.Err()
}

// Steps yields the round's steps, one at a time.
func (r *Round) Steps(yield func(step.Step, error) bool) {
	byKind, noted := map[string]int{}, time.Now()
	emit := func(line string) bool {
		s, err := r.add(line)
		byKind[s.Kind]++
		scope := s.Scope()
		r.showStep = scope.Host == "" && scope.Machine == "" && !scope.Arbitrary
		return yield(s, err)
	}
	note := func(more string) {
		r.Show.Note(fmt.Sprintf("After %s: steps %d, claims %d, releases %d, faults %d.%s",
			time.Since(r.Began).Round(time.Second), len(r.lines), byKind["provision"], byKind["release"], byKind["fault"], more))
		noted = time.Now()
	}
	for len(r.lines) < RoundSteps && time.Now().Before(r.Deadline) {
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
