package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/scenario"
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
		return p.lab.ask(ctx, control.Request{Op: control.Fault, Fault: a.Kind, Host: a.Host}, nil)
	case scenario.Heal:
		return p.heal(ctx, fault.Fault(a))
	case scenario.Hold:
		p.holds = append(p.holds, a.Host)
		return p.lab.ask(ctx, control.Request{Op: control.Hold, Host: a.Host, Percent: a.Percent}, nil)
	case scenario.Resume:
		return p.lab.ask(ctx, control.Request{Op: control.Resume, Host: a.Host}, nil)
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
		if !f.Fits(pattern) {
			return false
		}
		err := p.lab.ask(ctx, control.Request{Op: control.Heal, Fault: f.Kind, Host: f.Host}, nil)
		errs = append(errs, err)
		return err == nil
	})
	return errors.Join(errs...)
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
	p.flagged = true
	err := p.lab.ask(ctx, control.Request{Op: control.SetFlags, Flags: flags}, nil)
	p.flagged = err != nil || len(flags) > 0
	return err
}

// shownOutput is how many of a command's last lines are shown.
const shownOutput = 40

func (p *play) exec(ctx context.Context, action scenario.Exec) error {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer nothing.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	output := make(chan string, 1)
	go func() { output <- process.TailOf(reader, shownOutput) }()

	ctx, cancel := context.WithTimeoutCause(ctx, action.Within, fmt.Errorf("the command has not ended after %s; give it longer with within", action.Within))
	defer cancel()
	status, err := p.lab.Exec(ctx, lab.Command{Args: action.Args, Dir: p.scenario.Dir, Stdin: nothing, Stdout: writer, Stderr: writer})
	// A background job may keep the pipe open.
	err = errors.Join(err, writer.Close(), reader.SetReadDeadline(time.Now().Add(time.Second)))
	text := <-output
	if text != "" {
		text = "    " + strings.ReplaceAll(text, "\n", "\n    ")
	}
	if err == nil && status != 0 {
		err = fmt.Errorf("expected: exit status 0\nactual:   exit status %d", status)
	}
	switch {
	case text == "":
	case err == nil:
		p.show.Note(text)
	default:
		err = fmt.Errorf("%w\nThe end of its output:\n%s", err, text)
	}
	return err
}
