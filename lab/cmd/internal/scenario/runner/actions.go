package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// do carries out a step. What it will have to undo is noted first, since a step
// that fails may have had its effect.
func (p *play) do(ctx context.Context, action any) error {
	switch a := action.(type) {
	case scenario.Check:
		return p.check(ctx, a)
	case scenario.Provision:
		return p.provision(ctx, a)
	case scenario.Release:
		return p.release(ctx, a)
	case scenario.Apply:
		return p.apply(ctx, a)
	case scenario.Exec:
		return p.exec(ctx, a)
	case scenario.Fault:
		p.faults = append(p.faults, fault.Fault(a))
		return p.lab.ask(ctx, control.Request{Op: control.Fault, Fault: a.Kind, Host: a.Host, With: a.With}, nil)
	case scenario.Heal:
		return p.heal(ctx, fault.Fault{Kind: a.Kind, Host: a.Host})
	case scenario.Hold:
		p.holds = append(p.holds, a.Host)
		return p.lab.ask(ctx, control.Request{Op: control.Hold, Host: a.Host, Percent: a.Percent}, nil)
	case scenario.Resume:
		return p.resume(ctx, a.Host)
	case scenario.Netboot:
		return p.netboot(ctx, a.Host)
	case scenario.Checksum:
		var sight control.Sight
		err := p.lab.ask(ctx, control.Request{Op: control.ReadDisk, Host: a.Host}, &sight)
		p.checksums[a.Host] = sight.Checksum
		return err
	case scenario.Manager:
		return p.setFlags(ctx, a)
	}
	return fmt.Errorf("this b7lab cannot run a step of type %T", action)
}

// heal ends those of the scenario's own faults that fit. The lab's come first,
// because healing a host may need the API server.
func (p *play) heal(ctx context.Context, pattern fault.Fault) error {
	slices.SortStableFunc(p.faults, func(a, b fault.Fault) int { return strings.Compare(a.Host, b.Host) })
	var errs []error
	p.faults = slices.DeleteFunc(p.faults, func(f fault.Fault) bool {
		if !f.Fits(pattern) || slices.ContainsFunc(errs, isLost) {
			return false
		}
		err := p.lab.ask(ctx, control.Request{Op: control.Heal, Fault: f.Kind, Host: f.Host}, nil)
		errs = append(errs, err)
		return err == nil
	})
	return errors.Join(errs...)
}

func (p *play) resume(ctx context.Context, host string) error {
	err := p.lab.ask(ctx, control.Request{Op: control.Resume, Host: host}, nil)
	if err == nil {
		p.holds = slices.DeleteFunc(p.holds, func(held string) bool { return held == host })
	}
	return err
}

// netboot returns when the lab has seen the new boot, so that the next step is
// not about the old one.
func (p *play) netboot(ctx context.Context, host string) error {
	boots := func() (int, error) {
		history, err := p.watch(ctx)
		return p.evidence(history, host).boots, err
	}
	before, err := boots()
	if err != nil {
		return err
	}
	if err := p.lab.ask(ctx, control.Request{Op: control.Netboot, Host: host}, nil); err != nil {
		return err
	}
	return await(ctx, time.Minute, func() error {
		now, err := boots()
		if err == nil && now == before {
			return errors.New(host + " has not been powered on")
		}
		return err
	})
}

// flagState is what a scenario has done to the manager's flags.
type flagState int

const (
	flagsUsual flagState = iota
	flagsChanged
	// With flagsFailed, there may be no manager running.
	flagsFailed
)

func (p *play) setFlags(ctx context.Context, settings scenario.Manager) error {
	var flags []string
	for flag, value := range map[string]time.Duration{
		"--inspection-timeout=": settings.InspectionTimeout,
		"--deployment-timeout=": settings.DeploymentTimeout,
		"--bmc-poll-interval=":  settings.BMCPollInterval,
	} {
		if value != 0 {
			flags = append(flags, flag+value.String())
		}
	}
	slices.Sort(flags)
	err := p.lab.ask(ctx, control.Request{Op: control.SetFlags, Flags: flags}, nil)
	switch {
	case err != nil:
		p.flags = flagsFailed
	case len(flags) > 0:
		p.flags = flagsChanged
	default:
		p.flags = flagsUsual
	}
	return err
}
