package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// cleanUp undoes all that the scenario has done. It goes on after an error,
// unless the lab is lost.
func (p *play) cleanUp(ctx context.Context) error {
	var errs []error
	try := func(do func() error) bool {
		if slices.ContainsFunc(errs, isLost) {
			return false
		}
		err := do()
		errs = append(errs, err)
		return err == nil
	}
	restoreFlags := func() error { return p.setFlags(ctx, scenario.Manager{}) }

	try(func() error { return p.heal(ctx, fault.Fault{}) })
	if p.flags == flagsFailed {
		try(restoreFlags) // No release ends without a manager.
	}
	try(func() error { _, err := p.powerOff(ctx); return err })
	for _, host := range slices.Clone(p.holds) {
		try(func() error { return p.resume(ctx, host) })
	}
	// A change may stand in the way of a release, and a release may need what was created.
	for _, a := range slices.Backward(p.applied) {
		if !a.created {
			try(func() error { return p.revert(ctx, a) })
		}
	}
	try(func() error { return p.removeMachines(ctx) })
	for _, a := range slices.Backward(p.applied) {
		if a.created {
			try(func() error { return p.remove(ctx, a.object) })
		}
	}
	if p.flags == flagsChanged {
		try(restoreFlags)
	}
	try(func() error { return p.awaitAvailable(ctx) })
	return errors.Join(errs...)
}

// removeMachines removes many at a time, since each takes Cluster API a few steps.
func (p *play) removeMachines(ctx context.Context) error {
	const width = 32
	names := slices.Sorted(maps.Keys(p.machines))
	errs := make([]error, len(names))
	var removing errgroup.Group
	var stuck, skipped atomic.Int32
	removing.SetLimit(width)
	for i, name := range names {
		removing.Go(func() error {
			// After so many it is the cluster's fault, and each further one would take minutes.
			if stuck.Load() >= width {
				skipped.Add(1)
				return nil
			}
			// One by one: Cluster API cannot delete a Machine whose Cluster is gone.
			for _, object := range slices.Backward(p.machines[name].objects) {
				if errs[i] = p.remove(ctx, object); errs[i] != nil {
					stuck.Add(1)
					break
				}
			}
			return nil
		})
	}
	_ = removing.Wait() // The errors are in errs.
	if n := skipped.Load(); n > 0 {
		errs = append(errs, fmt.Errorf("%d more machines were left as they are; see: %s", n, p.lab.kubectl("get clusters")))
	}
	return errors.Join(errs...)
}

// made reports whether the scenario has created a machine.
func (p *play) made(machine string) bool {
	return p.machines[machine] != nil || slices.ContainsFunc(p.applied, func(a applied) bool {
		return a.created && a.object.GetKind() == "Beskar7Machine" && a.object.GetName() == machine
	})
}

// powerOff returns the hosts that the scenario must leave Available, and cuts the
// power of those that it has run. One that is booting would miss the provider's
// request to shut down, and one that was released behind a dead BMC never got it.
func (p *play) powerOff(ctx context.Context) (own []lab.Host, err error) {
	history, err := p.lab.history(ctx)
	if isLost(err) {
		return nil, err
	}
	status, statusErr := p.lab.Status(ctx)
	err = errors.Join(err, statusErr)
	used := p.usedHosts(history)
	wasHeld, wasStarted := map[string]bool{}, map[string]bool{}
	for _, event := range history[p.first:] {
		wasHeld[event.Host] = wasHeld[event.Host] || event.Kind == journal.State && p.made(event.Machine)
		wasStarted[event.Host] = wasStarted[event.Host] || event.Kind == journal.Power
	}
	for _, host := range status.Hosts {
		held, started := p.made(host.Consumer) || wasHeld[host.Name], wasStarted[host.Name]
		before := p.before[host.Name]
		borrowed := slices.Contains(used, host.Name) && before.State == string(infrav1.StateAvailable) && before.Consumer == ""
		taken := host.Consumer != "" && !p.made(host.Consumer)
		if taken || (!held && !borrowed) {
			continue
		}
		own = append(own, host)
		if host.Power == journal.On && host.State != unknown && (held || started) {
			err = errors.Join(err, p.lab.ask(ctx, control.Request{Op: control.Fault, Fault: fault.PowerCut, Host: host.Name}, nil))
		}
	}
	return own, err
}

// awaitAvailable waits until the hosts are fit for the next scenario.
func (p *play) awaitAvailable(ctx context.Context) error {
	var left []string
	defer func() { p.suspects = append(p.suspects, left...) }()
	probed := map[string]time.Time{}
	return await(ctx, clusterTimeout, func() error {
		// A server may have been about to start.
		own, err := p.powerOff(ctx)
		if left = nil; err != nil {
			return final{err}
		}
		for _, host := range own {
			if host.State != string(infrav1.StateAvailable) {
				left = []string{host.Name}
				return fmt.Errorf("%s is left %s, not Available; see: %s", host.Name, host.State, p.lab.kubectl("describe physicalhost", host.Name))
			}
		}
		name, err := p.checkClaimable(ctx, own, probed)
		if name != "" {
			left = []string{name}
		}
		return err
	})
}
