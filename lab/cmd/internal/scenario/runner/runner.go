// Package runner runs scenarios on a lab: it schedules them, checks that they can start,
// runs their steps, cleans up and collects the results. Package step has the steps.
package runner

import (
	"context"
	"fmt"
	"os"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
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
