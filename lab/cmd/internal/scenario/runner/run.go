package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// run is one scenario while it runs.
type run struct {
	lab      *labclient.Client
	scenario scenario.Scenario
	env      *step.Env
	show     progress.Reporter
	// label starts each line that it shows.
	label string

	result report.Scenario
	// failedHosts are the hosts of the steps that have failed. A name may be empty.
	failedHosts []string
	// before has the hosts as they were when the scenario began.
	before map[string]lab.Host
}

func (l *Lab) newRun(s scenario.Scenario, show progress.Reporter) *run {
	r := &run{lab: l.client, scenario: s}
	// A scenario's text must not control the terminal.
	r.show = func(event progress.Event) {
		event.Text = printable.Text(event.Text)
		show(event)
	}
	r.env = &step.Env{Lab: r.lab, Show: r.show, Dir: s.Dir, Watch: r.watch}
	return r
}

// execute checks the lab, calls runSteps and cleans up.
func (r *run) execute(ctx context.Context, runSteps func(context.Context)) report.Scenario {
	s := r.scenario
	r.result = report.Scenario{Name: s.Name, Description: s.Description, Source: s.Source, Began: time.Now(), Outcome: report.Passed}
	r.show.Note(strings.TrimSuffix("Scenario "+s.Name+": "+strings.Join(strings.Fields(s.Description), " "), ": "))

	prepare, cleanUp := r.prepare, r.cleanUp
	if s.Move {
		m := &move{run: r}
		prepare, runSteps, cleanUp = m.prepare, m.rehearse, m.cleanUp
	}
	if err := prepare(ctx); err != nil {
		r.fail(ctx, fmt.Errorf("it cannot start: %w", err))
		r.result.Took = time.Since(r.result.Began)
		return r.result
	}
	runSteps(ctx)

	ctx = context.WithoutCancel(ctx)
	r.record(ctx, step.Step{Text: report.CleanUp}, func() error {
		err := cleanUp(ctx)
		if labclient.IsLost(err) {
			return errors.Join(err, r.violations(r.lab.CachedHistory()))
		}
		_, broken := r.watch(ctx)
		return errors.Join(err, broken)
	})
	history := r.lab.CachedHistory()
	r.result.Hosts = r.hosts(history)
	r.result.Events = r.eventsOf(history, r.result.Hosts)
	r.result.Took = time.Since(r.result.Began)
	return r.result
}

// stateUnknown is a host's state when the cluster does not answer.
const stateUnknown = "Unknown"

// prepare refuses a lab in which the clean-up would undo something of the user's.
func (r *run) prepare(ctx context.Context) error {
	status, err := r.statusAfterOwnRuns(ctx)
	if err != nil {
		return err
	}
	if len(status.Faults) > 0 {
		return fmt.Errorf("the lab has %s; end that with: %s", strings.Join(status.Faults, ", "), r.lab.Command("heal"))
	}
	r.before = map[string]lab.Host{}
	hosts := r.scenario.Hosts()
	for _, host := range status.Hosts {
		r.before[host.Name] = host
		if host.State == stateUnknown {
			return fmt.Errorf("the cluster does not say which hosts are free; try again when this shows their states: %s", r.lab.Command("status"))
		}
		named := r.scenario.Move || hosts.Has(host.Name)
		if named && cmp.Or(host.Cluster, lab.MgmtCluster) != lab.MgmtCluster {
			return fmt.Errorf("%s is held by %s, and scenarios start on %s; bring it back with: %s", host.Name, host.Cluster, lab.MgmtCluster, r.moveBackCommand(host.Cluster))
		}
		if named && len(host.Faults) > 0 {
			return fmt.Errorf("%s has %s; end that with: %s", host.Name, strings.Join(host.Faults, ", "), r.lab.Command("heal "+host.Name))
		}
	}
	released := map[string]bool{}
	for _, s := range r.scenario.Steps {
		if scope := s.Scope(); scope.Deletes {
			released[scope.Machine] = true
		}
	}
	for _, s := range r.scenario.Steps {
		scope := s.Scope()
		if holder := r.before[scope.Host].Consumer; scope.Creates && holder != "" && !released[holder] {
			return fmt.Errorf("the machine %s holds %s; free it with: %s", holder, scope.Host, r.lab.Kubectl("delete machine", holder))
		}
		if err := s.Preflight(ctx, r.env); err != nil {
			return err
		}
	}
	history, err := r.lab.History(ctx)
	r.env.Start = len(history)
	return err
}

// statusAfterOwnRuns waits until none of the scenario's hosts is being erased or inspected
// while free, as one is just after a release. It does not wait behind a fault.
func (r *run) statusAfterOwnRuns(ctx context.Context) (status lab.Status, err error) {
	hosts, noted := r.scenario.Hosts(), false
	err = labclient.Await(ctx, labclient.ClusterTimeout, func() error {
		if status, err = r.lab.Status(ctx); err != nil {
			return labclient.Permanent(err)
		}
		for _, host := range status.Hosts {
			if (r.scenario.Move || hosts.Has(host.Name)) && hasOwnRun(host) && len(host.Faults)+len(status.Faults) == 0 {
				if !noted {
					r.show.Note(fmt.Sprintf("%sWaiting for %s, which is %s ...", r.label, host.Name, host.State))
				}
				noted = true
				return fmt.Errorf("%s is still %s; see why with: %s", host.Name, host.State, r.lab.Command("status"))
			}
		}
		return nil
	})
	return status, err
}

func (r *run) runFileSteps(ctx context.Context) {
	for _, s := range r.scenario.Steps {
		if r.canContinue(ctx) {
			r.runStep(ctx, s, func() error { return s.Action.Run(ctx, r.env) })
		} else {
			r.result.Steps = append(r.result.Steps, report.Step{Line: s.Line, Text: s.Text, Outcome: report.Skipped})
		}
	}
}

// canContinue reports whether the scenario has neither failed nor been interrupted.
func (r *run) canContinue(ctx context.Context) bool {
	if ctx.Err() != nil && r.result.Outcome == report.Passed {
		r.fail(ctx, context.Cause(ctx))
	}
	return r.result.Outcome == report.Passed
}

// runStep records a step, and also fails it if an invariant has been broken.
func (r *run) runStep(ctx context.Context, s step.Step, do func() error) {
	r.record(ctx, s, func() error {
		if err := do(); err != nil {
			return err
		}
		_, err := r.watch(ctx)
		return err
	})
}

// record calls do, shows it as a step, and adds it to the result.
func (r *run) record(ctx context.Context, s step.Step, do func() error) {
	result := report.Step{Line: s.Line, Text: s.Text, Began: time.Now(), Outcome: report.Passed}
	if err := r.show.Step(ctx, r.label+s.Text, do); err != nil {
		where := s.Text
		if s.Line > 0 {
			where = fmt.Sprintf("%s:%d: %s", r.scenario.Source, s.Line, s.Text)
		}
		if !labclient.IsLost(err) {
			_, _ = r.lab.History(ctx) // If that fails, the cached events will do.
		}
		r.failedHosts = append(r.failedHosts, r.hostsOf(s)...)
		result.Outcome = r.fail(ctx, fmt.Errorf("%s\n%w%s", where, err, r.lastEvents(s)))
	}
	result.Took = time.Since(result.Began)
	r.result.Steps = append(r.result.Steps, result)
}

// fail adds an error to the result, and returns the outcome.
func (r *run) fail(ctx context.Context, err error) report.Outcome {
	outcome := report.Failed
	if ctx.Err() != nil {
		outcome, err = report.Interrupted, context.Cause(ctx)
	}
	r.result.Outcome = outcome
	r.result.Failure = strings.TrimPrefix(r.result.Failure+"\n\n"+printable.Text(err.Error()), "\n\n")
	return outcome
}

// watch returns the lab's history, and an error once an invariant has been
// broken. One that is broken anywhere fails every scenario that is running.
func (r *run) watch(ctx context.Context) ([]journal.Event, error) {
	history, err := r.lab.History(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.violations(history); err != nil {
		return nil, err
	}
	return history, nil
}

// violations returns the broken invariants that are not in the scenario's failure yet.
func (r *run) violations(history []journal.Event) error {
	var broken []string
	for _, event := range history[r.env.Start:] {
		if event.Kind != journal.Violation || len(broken) == shownEvents {
			continue
		}
		line := "invariant broken: " + event.Text
		if !slices.Contains(broken, line) && !slices.Contains(strings.Split(r.result.Failure, "\n"), line) {
			broken = append(broken, line)
		}
	}
	if len(broken) == 0 {
		return nil
	}
	return labclient.Permanent(errors.New(strings.Join(broken, "\n")))
}
