package report

import (
	"bufio"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/internal/truncate"
)

// The most characters of a failure, and of one line, that the timeline shows.
const (
	failureLimit = 20_000
	lineLimit    = 500
)

//go:embed page
var pageFiles embed.FS

// worstFirst orders the scenarios, and picks the run's outcome.
var worstFirst = []Outcome{Failed, Interrupted, Passed, Skipped}

// pageFuncs format values in the template. Any text from a user or a guest must go through one.
var pageFuncs = template.FuncMap{"line": line, "printable": printable.Text, "duration": duration, "took": took}

// page is a run, with what the template cannot work out.
type page struct {
	Run
	Outcome   Outcome
	Counts    string
	GridLines []gridLine
	Sections  []section
}

// section shows one scenario.
type section struct {
	Scenario
	ID, Summary, Detail string
	// InRun is when it ran, on the axis of the run.
	InRun     *mark
	GridLines []gridLine
	// Stops are the moments at which a step went wrong.
	Stops     []float64
	StepRow   row
	LabLane   lane
	HostLanes []lane
	EventList listing
}

// shorten makes text printable, and cuts it to size characters.
func shorten(text string, size int) string { return truncate.Chars(printable.Text(text), size) }

func line(text string) string { return shorten(text, lineLimit) }

func (r Run) timeline(w io.Writer) error {
	t := template.Must(template.New("").Funcs(pageFuncs).ParseFS(pageFiles, "page/*"))
	out := bufio.NewWriter(w)
	return errors.Join(t.ExecuteTemplate(out, "timeline.html", r.page()), out.Flush())
}

func (r Run) page() page {
	a := axis{r.Began, r.Began.Add(r.Took)}
	p := page{Run: r, GridLines: a.gridLines()}
	var counts []string
	for _, outcome := range worstFirst {
		if n := r.count(outcome); n > 0 {
			p.Outcome = cmp.Or(p.Outcome, outcome)
			counts = append(counts, fmt.Sprintf("%d %s", n, outcome))
		}
	}
	p.Outcome, p.Counts = cmp.Or(p.Outcome, Skipped), cmp.Or(strings.Join(counts, ", "), "No scenarios")
	for i, s := range r.Scenarios {
		p.Sections = append(p.Sections, s.section(fmt.Sprintf("scenario-%d", i+1), a))
	}
	slices.SortStableFunc(p.Sections, func(a, b section) int {
		return slices.Index(worstFirst, a.Outcome) - slices.Index(worstFirst, b.Outcome)
	})
	return p
}

func (s Scenario) section(id string, run axis) section {
	summary, detail := s.summary()
	sec := section{Scenario: s, ID: id, Summary: line(summary), Detail: shorten(detail, failureLimit)}
	if s.Outcome == Skipped {
		return sec
	}
	a := s.axis()
	sec.GridLines = a.gridLines()
	sec.InRun = new(run.band(s.Began, s.Began.Add(s.Took), string(s.Outcome), "", s.Name))
	sec.LabLane, sec.HostLanes = s.lanes(a)
	sec.EventList = history{a, s.Events}.list(maxEvents)
	sec.drawSteps(a)
	return sec
}

// StepID returns the anchor of the step with that index.
func (sec section) StepID(i int) string { return fmt.Sprintf("%s-step-%d", sec.ID, i+1) }

// drawSteps draws those that began.
func (sec *section) drawSteps(a axis) {
	var passed, stopped []mark
	for i, step := range sec.Steps {
		label, ended := step.Text, step.Began.Add(step.Took)
		if step.Line > 0 {
			label = fmt.Sprintf("%d · %s", step.Line, step.Text)
		}
		band := a.band(step.Began, ended, "step "+string(step.Outcome), label, label+": "+string(step.Outcome))
		band.Link = sec.StepID(i)
		if step.Outcome == Passed {
			if band.Width < 2*labelMargin {
				band.Label = ""
			}
			passed = append(passed, band)
		} else if step.Outcome != Skipped {
			stopped, sec.Stops = append(stopped, band), append(sec.Stops, a.x(ended))
		}
	}
	// Only a step that went wrong is worth a pin; the list names the others.
	sec.StepRow = row{Name: "Steps", Marks: append(passed, strip(stopped)...)}
}
