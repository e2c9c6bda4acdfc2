package runner

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
)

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
