// Package runner runs scenarios on a lab, and judges them.
package runner

import (
	"context"
	"slices"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// Run runs scenarios, up to parallel at once where they cannot disturb each
// other. When ctx ends it starts no more, and returns once those that have begun
// have cleaned up.
func (l *Lab) Run(ctx context.Context, scenarios []scenario.Scenario, parallel int, show progress.Reporter) []report.Scenario {
	defer l.tellOfInterruption(ctx, show)()
	return schedule(ctx, scenarios, parallel, func(s scenario.Scenario) report.Scenario {
		p := &play{lab: l, scenario: s, show: plainly(show)}
		if len(scenarios) > 1 {
			p.label = "[" + s.Name + "] "
		}
		return p.run(ctx)
	})
}

// tellOfInterruption says so if ctx ends before done is called.
func (l *Lab) tellOfInterruption(ctx context.Context, show progress.Reporter) (done func()) {
	told := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(told)
		show.Note("Interrupted; cleaning up. A second Ctrl-C would leave that to kubectl and " + l.command("heal") + ".")
	})
	return func() {
		if !stop() {
			<-told
		}
	}
}

// plainly keeps a scenario's text from controlling the terminal.
func plainly(show progress.Reporter) progress.Reporter {
	return func(event progress.Event) {
		event.Text = printable.Text(event.Text)
		show(event)
	}
}

func schedule(ctx context.Context, scenarios []scenario.Scenario, parallel int, run func(scenario.Scenario) report.Scenario) []report.Scenario {
	results := make([]report.Scenario, len(scenarios))
	var waiting, running []int
	for i, s := range scenarios {
		results[i] = report.Scenario{Name: s.Name, Description: s.Description, Source: s.Source, Outcome: report.Skipped, Failure: "the run was interrupted"}
		waiting = append(waiting, i)
	}
	ended := make(chan int)
	for {
		waiting = slices.DeleteFunc(waiting, func(i int) bool {
			disturbs := func(other int) bool { return clash(scenarios[i], scenarios[other]) }
			if ctx.Err() != nil || len(running) >= parallel || slices.ContainsFunc(running, disturbs) {
				return false
			}
			running = append(running, i)
			go func() {
				results[i] = run(scenarios[i])
				ended <- i
			}()
			return true
		})
		if len(running) == 0 {
			return results
		}
		done := <-ended
		running = slices.DeleteFunc(running, func(i int) bool { return i == done })
	}
}

// clash reports whether two scenarios must not overlap.
func clash(a, b scenario.Scenario) bool {
	share := func(some, others []string) bool {
		return slices.ContainsFunc(some, func(name string) bool { return slices.Contains(others, name) })
	}
	return needsWholeLab(a) || needsWholeLab(b) || share(a.Hosts(), b.Hosts()) || share(a.Machines(), b.Machines())
}

// needsWholeLab reports whether a scenario may touch more than it names.
func needsWholeLab(s scenario.Scenario) bool {
	own := ownMachines(s)
	return s.Move || slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
		switch action := step.Action.(type) {
		case scenario.Manager, scenario.Apply, scenario.Exec:
			return true
		case scenario.Fault:
			return action.Host == ""
		case scenario.Provision:
			return action.Host == ""
		case scenario.Release:
			return !slices.Contains(own, action.Machine)
		case scenario.Check:
			return action.Host == "" && action.Machine == ""
		}
		return false
	})
}

// provisions returns a scenario's provision steps.
func provisions(s scenario.Scenario) (all []scenario.Provision) {
	for _, step := range s.Steps {
		if provision, ok := step.Action.(scenario.Provision); ok {
			all = append(all, provision)
		}
	}
	return all
}

// ownMachines returns the machines that a scenario provisions.
func ownMachines(s scenario.Scenario) (names []string) {
	for _, provision := range provisions(s) {
		names = append(names, provision.Machine)
	}
	return names
}
