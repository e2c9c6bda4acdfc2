// Package report holds the result of a run of scenarios, and writes it as JUnit
// XML and as an HTML timeline.
package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// Outcome is how a scenario or a step ended.
type Outcome string

// The outcomes. What never began is Skipped.
const (
	Passed      Outcome = "passed"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
	Skipped     Outcome = "skipped"
)

// Run is one b7lab run. Its scenarios may have overlapped.
type Run struct {
	Lab, Accelerator string
	Began            time.Time
	Took             time.Duration
	Scenarios        []Scenario
}

// count returns how many scenarios ended in that way.
func (r Run) count(outcome Outcome) int {
	n := 0
	for _, s := range r.Scenarios {
		if s.Outcome == outcome {
			n++
		}
	}
	return n
}

// Scenario is the result of one scenario.
type Scenario struct {
	Name, Description, Source string
	Outcome                   Outcome
	// Failure has several lines, of which the first is a summary.
	Failure string
	Began   time.Time
	Took    time.Duration
	Steps   []Step
	// Table is text to print beside the outcome.
	Table string
	// Hosts are those that it named or used.
	Hosts []string
	// Events are those of its hosts and of the whole lab, in order. They start
	// with each host's last State and Power from before Began.
	Events []journal.Event
}

// summary splits a failure into its first line and the rest.
func (s Scenario) summary() (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimSpace(printable.Text(s.Failure)), "\n")
	return first, rest
}

// CleanUp is the Text of the step that ends each scenario.
const CleanUp = "clean up"

// Step is the result of one step.
type Step struct {
	// Line is zero for a step that is in no file, such as the clean-up.
	Line    int
	Text    string
	Outcome Outcome
	Began   time.Time
	Took    time.Duration
}

// duration shows milliseconds below a second, as many steps take no longer.
func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// took is empty for what never began.
func took(outcome Outcome, d time.Duration) string {
	if outcome == Skipped {
		return ""
	}
	return duration(d)
}

// Write makes dir, and writes junit.xml and timeline.html into it. Each file is
// replaced whole or not at all.
func (r Run) Write(dir string) (junitPath, timelinePath string, err error) {
	junitPath, timelinePath = filepath.Join(dir, "junit.xml"), filepath.Join(dir, "timeline.html")
	if err = os.MkdirAll(dir, 0o755); err == nil {
		err = errors.Join(atomicfile.Write(junitPath, 0o644, r.junit), atomicfile.Write(timelinePath, 0o644, r.timeline))
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot write the reports to %s: %w; --reports DIR picks another directory", dir, err)
	}
	return junitPath, timelinePath, nil
}
