package runner

import (
	"context"
	"fmt"
	"iter"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/chaos"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/output/suggest"
)

// tallyInterval is how often chaos says how far it has come.
const tallyInterval = 15 * time.Second

// Chaos describes a run of random steps.
type Chaos struct {
	Seed     uint64
	Duration time.Duration
	// File is where the caller would save the steps. Failures name its lines.
	File string
}

// Chaos plays rounds until the time is up or one does not pass. It returns their
// results, and the last one's steps as a scenario file.
func (l *Lab) Chaos(ctx context.Context, c Chaos, show progress.Reporter) (rounds []report.Scenario, file []byte, err error) {
	defer l.tellOfInterruption(ctx, show)()
	t := &tally{show: show, began: time.Now()}
	for deadline := t.began.Add(c.Duration); ; {
		fleet, err := l.freeFleet(ctx)
		if err != nil {
			return rounds, file, err
		}
		name := fmt.Sprint("chaos-", c.Seed)
		if len(rounds) > 0 {
			name += fmt.Sprint("-round-", len(rounds)+1)
		}
		description := fmt.Sprintf("Random claims, releases and faults on %s, from the seed %d.", suggest.List(fleet.Hosts), c.Seed)
		script := scenario.NewScript(c.File, name, description, fleet.Hosts)
		p := &play{lab: l, scenario: script.Head, show: plainly(t.filter)}
		p.script, p.lines = script, t.lines(chaos.New(c.Seed, len(rounds), fleet), deadline)
		t.play = p
		rounds, file = append(rounds, p.run(ctx)), script.Text()
		if p.result.Outcome != report.Passed || !time.Now().Before(deadline) {
			return rounds, file, nil
		}
	}
}

// freeFleet leaves the VMs out of a lab that has simulated hosts: without KVM, one
// that boots takes more of the processor than all of those.
func (l *Lab) freeFleet(ctx context.Context) (fleet chaos.Fleet, err error) {
	status, err := l.Status(ctx)
	if err != nil {
		return fleet, err
	}
	for _, host := range status.Hosts {
		fleet.Simulated = fleet.Simulated || host.Simulated
	}
	for _, host := range status.Hosts {
		free := host.State == string(infrav1.StateAvailable) && host.Consumer == "" && len(host.Faults) == 0
		if free && host.Simulated == fleet.Simulated && host.Cluster != lab.TargetCluster {
			fleet.Hosts = append(fleet.Hosts, host.Name)
		}
	}
	if len(fleet.Hosts) == 0 {
		err = fmt.Errorf("chaos needs a host in %s that is Available and has no fault; see which to release or heal: %s", lab.MgmtCluster, l.command("status"))
	}
	return fleet, err
}

// improvise performs the steps of a script, as they come.
func (p *play) improvise(ctx context.Context) {
	for line := range p.lines {
		step, err := p.script.Add(line)
		if err != nil {
			p.fail(ctx, err)
			return
		}
		p.scenario.Steps = append(p.scenario.Steps, step)
		if p.watchedStep(ctx, step, func() error { return p.do(ctx, step.Action) }); !p.proceeds(ctx) {
			return
		}
	}
}

// tally tells of thousands of steps in a few lines.
type tally struct {
	show  progress.Reporter
	began time.Time
	play  *play
}

// filter lets through the steps that fail, or are about the whole lab.
func (t *tally) filter(event progress.Event) {
	wholeLab := event.Text == cleanUpText
	if steps := t.play.scenario.Steps; len(steps) > 0 {
		switch action := steps[len(steps)-1].Action.(type) {
		case scenario.Manager:
			wholeLab = true
		case scenario.Fault:
			wholeLab = wholeLab || action.Host == ""
		case scenario.Heal:
			wholeLab = wholeLab || action.Host == ""
		}
	}
	if wholeLab || event.Kind == progress.Note || event.Kind == progress.Failed {
		t.show(event)
	}
}

// lines are a round's steps.
func (t *tally) lines(plan *chaos.Plan, deadline time.Time) iter.Seq[string] {
	return func(yield func(string) bool) {
		for step, told := 0, time.Now(); step < chaos.RoundSteps && time.Now().Before(deadline); step++ {
			if !yield(plan.Next()) {
				return
			}
			if time.Since(told) >= tallyInterval {
				t.tell("")
				told = time.Now()
			}
		}
		t.tell(" Healing all, and waiting for the fleet to settle ...")
		for _, line := range plan.Ending() {
			if !yield(line) {
				return
			}
		}
		t.tell(" It has settled.")
	}
}

func (t *tally) tell(more string) {
	var claims, releases, faults int
	for _, step := range t.play.scenario.Steps {
		switch step.Action.(type) {
		case scenario.Provision:
			claims++
		case scenario.Release:
			releases++
		case scenario.Fault:
			faults++
		}
	}
	t.show.Note(fmt.Sprintf("After %s: steps %d, claims %d, releases %d, faults %d.%s",
		time.Since(t.began).Round(time.Second), len(t.play.scenario.Steps), claims, releases, faults, more))
}
