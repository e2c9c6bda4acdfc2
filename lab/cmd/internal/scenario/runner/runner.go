// Package runner runs scenarios on a lab: it schedules them, checks that they can start,
// runs their steps, cleans up and collects the results. Package step has the steps.
package runner

import (
	"context"
	"fmt"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// Lab is a running lab that is locked for scenarios.
type Lab struct {
	client *labclient.Client
	lock   *os.File
}

// Open locks a lab until Close, since two runs would heal each other's faults.
func Open(ctx context.Context, l *lab.Lab) (*Lab, error) {
	paths, err := state.For(l.Name())
	if err != nil {
		return nil, err
	}
	client, err := labclient.New(ctx, l, paths.Socket())
	if err != nil {
		return nil, err
	}
	busy := fmt.Errorf("the lab %q is running scenarios already; wait for that, or name several scenarios in one b7lab run", l.Name())
	lock, err := cache.TryLock(paths.RunLock(), os.O_CREATE, busy)
	if err != nil {
		return nil, err
	}
	return &Lab{client: client, lock: lock}, nil
}

// Close lets another run take the lab.
func (l *Lab) Close() error { return l.lock.Close() }

// Run runs scenarios, up to parallel at once where they cannot disturb each
// other. When ctx ends it starts no more, and returns once those that have begun
// have cleaned up.
func (l *Lab) Run(ctx context.Context, scenarios []scenario.Scenario, parallel int, show progress.Reporter) []report.Scenario {
	defer l.announceInterrupt(ctx, show)()
	return schedule(ctx, scenarios, parallel, func(s scenario.Scenario) report.Scenario {
		r := l.newRun(s, show)
		if len(scenarios) > 1 {
			r.label = "[" + s.Name + "] "
		}
		return r.execute(ctx, r.runFileSteps)
	})
}

// announceInterrupt shows a note if ctx ends before done is called.
func (l *Lab) announceInterrupt(ctx context.Context, show progress.Reporter) (done func()) {
	announced := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(announced)
		show.Note("Interrupted; cleaning up. A second Ctrl-C would leave that to kubectl and " + l.client.Command("heal") + ".")
	})
	return func() {
		if !stop() {
			<-announced
		}
	}
}

func schedule(ctx context.Context, scenarios []scenario.Scenario, parallel int, run func(scenario.Scenario) report.Scenario) []report.Scenario {
	results := make([]report.Scenario, len(scenarios))
	var pending, running []int
	for i, s := range scenarios {
		results[i] = report.Scenario{Name: s.Name, Description: s.Description, Source: s.Source, Outcome: report.Skipped, Failure: "the run was interrupted"}
		pending = append(pending, i)
	}
	ended := make(chan int)
	for {
		pending = slices.DeleteFunc(pending, func(i int) bool {
			conflicts := func(other int) bool { return conflict(scenarios[i], scenarios[other]) }
			if ctx.Err() != nil || len(running) >= parallel || slices.ContainsFunc(running, conflicts) {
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

// conflict reports whether two scenarios must not overlap.
func conflict(a, b scenario.Scenario) bool {
	return needsWholeLab(a) || needsWholeLab(b) || a.Hosts().HasAny(sets.List(b.Hosts())...) || a.Machines().HasAny(sets.List(b.Machines())...)
}

// needsWholeLab reports whether a scenario may touch more than it names.
func needsWholeLab(s scenario.Scenario) bool {
	own := map[string]bool{}
	for _, scope := range provisions(s) {
		own[scope.Machine] = true
	}
	return s.Move || slices.ContainsFunc(s.Steps, func(item step.Step) bool {
		scope := item.Scope()
		// A machine of the user's may be on any host.
		return scope.WholeLab || scope.Arbitrary || (scope.Deletes && !own[scope.Machine])
	})
}

// provisions returns the scopes of the steps that create a machine.
func provisions(s scenario.Scenario) (scopes []step.Scope) {
	for _, item := range s.Steps {
		if scope := item.Scope(); scope.Creates {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}
