package runner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

const cleanUpText = "clean up"

// play is one scenario, while it runs.
type play struct {
	lab      *Lab
	scenario scenario.Scenario
	show     progress.Reporter
	// label starts each line that it shows.
	label string

	// script, if set, gets the lines as its steps, and the scenario gets them from it.
	script *scenario.Script
	lines  iter.Seq[string]

	result report.Scenario
	// suspects are the hosts of the steps that have failed.
	suspects []string
	// first is the place in the lab's history at which it began.
	first int
	// before has the hosts as they were then.
	before    map[string]lab.Host
	checksums map[string]string

	// What it has to undo.
	faults   []fault.Fault
	holds    []string
	flags    flagState
	machines map[string]*machine
	applied  []applied
}

func (p *play) run(ctx context.Context) report.Scenario {
	s := p.scenario
	p.result = report.Scenario{Name: s.Name, Description: s.Description, Source: s.Source, Began: time.Now(), Outcome: report.Passed}
	p.checksums, p.machines = map[string]string{}, map[string]*machine{}
	p.show.Note(strings.TrimSuffix("Scenario "+s.Name+": "+strings.Join(strings.Fields(s.Description), " "), ": "))

	prepare, perform, cleanUp := p.prepare, p.perform, p.cleanUp
	if s.Move {
		m := &move{play: p}
		prepare, perform, cleanUp = m.prepare, m.rehearse, m.cleanUp
	} else if p.script != nil {
		perform = p.improvise
	}
	if err := prepare(ctx); err != nil {
		p.fail(ctx, fmt.Errorf("it cannot start: %w", err))
		p.result.Took = time.Since(p.result.Began)
		return p.result
	}
	perform(ctx)

	ctx = context.WithoutCancel(ctx)
	p.step(ctx, scenario.Step{Text: cleanUpText}, func() error {
		err := cleanUp(ctx)
		if isLost(err) {
			return errors.Join(err, p.violations(p.lab.seen()))
		}
		_, broken := p.watch(ctx)
		return errors.Join(err, broken)
	})
	history := p.lab.seen()
	p.result.Hosts = p.hosts(history)
	p.result.Events = p.eventsOf(history, p.result.Hosts)
	p.result.Took = time.Since(p.result.Began)
	return p.result
}

func (p *play) perform(ctx context.Context) {
	for _, step := range p.scenario.Steps {
		if !p.proceeds(ctx) {
			p.result.Steps = append(p.result.Steps, report.Step{Line: step.Line, Text: step.Text, Outcome: report.Skipped})
			continue
		}
		p.watchedStep(ctx, step, func() error { return p.do(ctx, step.Action) })
	}
}

// proceeds reports whether the scenario has neither failed nor been interrupted.
func (p *play) proceeds(ctx context.Context) bool {
	if ctx.Err() != nil && p.result.Outcome == report.Passed {
		p.fail(ctx, context.Cause(ctx))
	}
	return p.result.Outcome == report.Passed
}

// watchedStep is a step that also fails if an invariant has been broken.
func (p *play) watchedStep(ctx context.Context, step scenario.Step, do func() error) {
	p.step(ctx, step, func() error {
		if err := do(); err != nil {
			return err
		}
		_, err := p.watch(ctx)
		return err
	})
}

// step shows and records one step.
func (p *play) step(ctx context.Context, step scenario.Step, do func() error) {
	result := report.Step{Line: step.Line, Text: step.Text, Began: time.Now(), Outcome: report.Passed}
	if err := p.show.Step(ctx, p.label+step.Text, do); err != nil {
		where := step.Text
		if step.Line > 0 {
			where = fmt.Sprintf("%s:%d: %s", p.scenario.Source, step.Line, step.Text)
		}
		if !isLost(err) {
			_, _ = p.lab.history(ctx) // If that fails, what was seen last will do.
		}
		p.suspects = append(p.suspects, p.hostsOf(step)...)
		result.Outcome = p.fail(ctx, fmt.Errorf("%s\n%w%s", where, err, p.lastEvents(step)))
	}
	result.Took = time.Since(result.Began)
	p.result.Steps = append(p.result.Steps, result)
}

// fail notes an error, and returns what it amounts to.
func (p *play) fail(ctx context.Context, err error) report.Outcome {
	outcome := report.Failed
	if ctx.Err() != nil {
		outcome, err = report.Interrupted, context.Cause(ctx)
	}
	p.result.Outcome = outcome
	p.result.Failure = strings.TrimPrefix(p.result.Failure+"\n\n"+printable.Text(err.Error()), "\n\n")
	return outcome
}

// watch returns the lab's history, and an error once an invariant has been
// broken. One that is broken anywhere fails every scenario that is running.
func (p *play) watch(ctx context.Context) ([]journal.Event, error) {
	history, err := p.lab.history(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.violations(history); err != nil {
		return nil, err
	}
	return history, nil
}

// violations returns those that the scenario's failure does not tell yet.
func (p *play) violations(history []journal.Event) error {
	var broken []string
	for _, event := range history[p.first:] {
		if event.Kind != journal.Violation || len(broken) == shownEvents {
			continue
		}
		line := "invariant broken: " + event.Text
		if !slices.Contains(broken, line) && !slices.Contains(strings.Split(p.result.Failure, "\n"), line) {
			broken = append(broken, line)
		}
	}
	if len(broken) == 0 {
		return nil
	}
	return final{errors.New(strings.Join(broken, "\n"))}
}
