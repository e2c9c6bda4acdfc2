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

	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
)

// failureLimit is the most characters of a failure that the timeline shows.
const failureLimit = 20_000

//go:embed page
var pageFiles embed.FS

// worstFirst orders the scenarios, and picks the run's outcome.
var worstFirst = []Outcome{Failed, Interrupted, Passed, Skipped}

// page is all that the template prints.
type page struct {
	Outcome                       Outcome
	Counts                        string
	Lab, Accelerator, Began, Took string
	GridLines                     []gridLine
	Sections                      []section
}

// section shows one scenario.
type section struct {
	ID, Name, Description, Source string
	Outcome                       Outcome
	Took, Summary, Detail         string
	// InRun is when it ran, on the axis of the run.
	InRun     *mark
	GridLines []gridLine
	// Stops are the moments at which a step went wrong.
	Stops   []float64
	StepRow row
	Steps   []stepEntry
	Lab     lane
	Hosts   []lane
	Events  listing
}

type stepEntry struct {
	ID, Text, Took string
	Line           int
	Outcome        Outcome
}

func (r Run) timeline(w io.Writer) error {
	t := template.Must(template.ParseFS(pageFiles, "page/*"))
	out := bufio.NewWriter(w)
	return errors.Join(t.ExecuteTemplate(out, "timeline.html", r.page()), out.Flush())
}

func (r Run) page() page {
	a := axis{r.Began, r.Began.Add(r.Took)}
	p := page{
		Lab: line(r.Lab), Accelerator: line(r.Accelerator), Took: duration(r.Took),
		Began: r.Began.Format("2006-01-02 15:04:05 MST"), GridLines: a.gridLines(),
	}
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
	sec := section{
		ID: id, Name: line(s.Name), Description: printable.Text(s.Description), Source: line(s.Source),
		Outcome: s.Outcome, Summary: line(summary), Detail: shorten(detail, failureLimit),
	}
	a := s.axis()
	sec.addSteps(s.Steps, a)
	if s.Outcome == Skipped {
		return sec
	}
	sec.Took, sec.GridLines = duration(s.Took), a.gridLines()
	sec.InRun = new(run.band(s.Began, s.Began.Add(s.Took), string(s.Outcome), "", s.Name))
	sec.Lab, sec.Hosts = s.lanes(a)
	sec.Events = history{a, s.Events}.list(maxEvents)
	return sec
}

// addSteps lists every step, and draws those that began.
func (sec *section) addSteps(steps []Step, a axis) {
	var passed, stopped []mark
	for i, step := range steps {
		entry := stepEntry{ID: fmt.Sprintf("%s-step-%d", sec.ID, i+1), Text: line(step.Text), Line: step.Line, Outcome: step.Outcome}
		if step.Outcome != Skipped {
			entry.Took = duration(step.Took)
			label, ended := step.Text, step.Began.Add(step.Took)
			if step.Line > 0 {
				label = fmt.Sprintf("%d · %s", step.Line, step.Text)
			}
			band := a.band(step.Began, ended, "step "+string(step.Outcome), label, label+": "+string(step.Outcome))
			band.Link = entry.ID
			if step.Outcome == Passed {
				if band.Width < 2*labelMargin {
					band.Label = ""
				}
				passed = append(passed, band)
			} else {
				stopped, sec.Stops = append(stopped, band), append(sec.Stops, a.x(ended))
			}
		}
		sec.Steps = append(sec.Steps, entry)
	}
	// Only a step that went wrong is worth a pin; the list names the others.
	sec.StepRow = row{Name: "Steps", Marks: append(passed, strip(stopped)...)}
}
