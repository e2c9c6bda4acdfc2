package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/chaos"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/output/suggest"
)

// Chaos describes a run of random steps.
type Chaos struct {
	Seed     uint64
	Duration time.Duration
	// File is where the caller would save the steps. Failures name its lines.
	File string
}

// Chaos runs rounds until the time is up or one does not pass. It returns their
// results, and the last one's steps as a scenario file.
func (l *Lab) Chaos(ctx context.Context, c Chaos, show progress.Reporter) (rounds []report.Scenario, file []byte, err error) {
	defer l.announceInterrupt(ctx, show)()
	began := time.Now()
	for deadline := began.Add(c.Duration); ; {
		fleet, err := l.freeFleet(ctx)
		if err != nil {
			return rounds, file, err
		}
		name := fmt.Sprint("chaos-", c.Seed)
		if len(rounds) > 0 {
			name += fmt.Sprint("-round-", len(rounds)+1)
		}
		description := fmt.Sprintf("Random claims, releases and faults on %s, from the seed %d.", suggest.List(fleet.Hosts), c.Seed)
		round := &chaos.Round{
			Plan: chaos.New(c.Seed, len(rounds), fleet), Head: scenario.Scenario{Name: name, Description: description, Source: c.File},
			Show: show, Began: began, Deadline: deadline,
		}
		r := l.newRun(round.Head, round.Filter)
		result := r.execute(ctx, func(ctx context.Context) { r.runRound(ctx, round) })
		rounds, file = append(rounds, result), round.File()
		if result.Outcome != report.Passed || !time.Now().Before(deadline) {
			return rounds, file, nil
		}
	}
}

func (r *run) runRound(ctx context.Context, round *chaos.Round) {
	for s, err := range round.Steps {
		if err != nil {
			r.fail(ctx, err)
			return
		}
		r.scenario.Steps = append(r.scenario.Steps, s)
		if r.runStep(ctx, s, func() error { return s.Action.Run(ctx, r.env) }); !r.canContinue(ctx) {
			return
		}
	}
}

// freeFleet leaves the VMs out of a lab that has simulated hosts: without KVM, one
// that boots takes more of the processor than all of those.
func (l *Lab) freeFleet(ctx context.Context) (fleet chaos.Fleet, err error) {
	status, err := l.client.Status(ctx)
	if err != nil {
		return fleet, err
	}
	for _, host := range status.Hosts {
		fleet.Simulated = fleet.Simulated || host.Simulated
	}
	for _, host := range status.Hosts {
		free := isFree(host.State, host.Consumer) && len(host.Faults) == 0
		if free && host.Simulated == fleet.Simulated && host.Cluster != lab.TargetCluster {
			fleet.Hosts = append(fleet.Hosts, host.Name)
		}
	}
	if len(fleet.Hosts) == 0 {
		err = fmt.Errorf("chaos needs a host in %s that is Available and has no fault; see which to release or heal: %s", lab.MgmtCluster, l.client.Command("status"))
	}
	return fleet, err
}
