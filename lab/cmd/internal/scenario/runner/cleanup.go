package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// cleanUp undoes the steps, and leaves the hosts ready for the next scenario.
func (r *run) cleanUp(ctx context.Context) error {
	return r.env.CleanUp(ctx, map[step.Stage]func(context.Context) error{
		step.PowerOff:   func(ctx context.Context) error { _, err := r.powerOff(ctx); return err },
		step.AwaitHosts: r.awaitAvailable,
	})
}

// powerOff returns the hosts that the scenario must leave Available, and cuts the
// power of those that it has run. One that is booting would miss the provider's
// request to shut down, and one that was released behind a dead BMC never got it.
func (r *run) powerOff(ctx context.Context) (own []lab.Host, err error) {
	history, err := r.lab.History(ctx)
	if labclient.IsLost(err) {
		return nil, err
	}
	status, statusErr := r.lab.Status(ctx)
	err = errors.Join(err, statusErr)
	used := r.usedHosts(history)
	wasHeld, wasStarted := map[string]bool{}, map[string]bool{}
	for _, event := range history[r.env.Start:] {
		wasHeld[event.Host] = wasHeld[event.Host] || event.Kind == journal.State && r.env.Created(event.Machine)
		wasStarted[event.Host] = wasStarted[event.Host] || event.Kind == journal.Power
	}
	for _, host := range status.Hosts {
		held, started := r.env.Created(host.Consumer) || wasHeld[host.Name], wasStarted[host.Name]
		before := r.before[host.Name]
		usedWhileFree := slices.Contains(used, host.Name) && before.State == string(infrav1.StateAvailable) && before.Consumer == ""
		taken := host.Consumer != "" && !r.env.Created(host.Consumer)
		if taken || (!held && !usedWhileFree) {
			continue
		}
		own = append(own, host)
		if host.Power == journal.On && host.State != stateUnknown && (held || started) {
			err = errors.Join(err, r.lab.Ask(ctx, control.Request{Op: control.Fault, Fault: fault.PowerCut, Host: host.Name}, nil))
		}
	}
	return own, err
}

// awaitAvailable waits until the hosts are ready for the next scenario.
func (r *run) awaitAvailable(ctx context.Context) error {
	var left []string
	defer func() { r.failedHosts = append(r.failedHosts, left...) }()
	probed := map[string]time.Time{}
	return labclient.Await(ctx, labclient.ClusterTimeout, func() error {
		// A server may have been about to start.
		own, err := r.powerOff(ctx)
		if left = nil; err != nil {
			return labclient.Permanent(err)
		}
		for _, host := range own {
			if host.State != string(infrav1.StateAvailable) {
				left = []string{host.Name}
				return fmt.Errorf("%s is left %s, not Available; see: %s", host.Name, host.State, r.lab.Kubectl("describe physicalhost", host.Name))
			}
		}
		name, err := r.checkClaimable(ctx, own, probed)
		if name != "" {
			left = []string{name}
		}
		return err
	})
}
