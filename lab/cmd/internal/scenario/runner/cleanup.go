package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// probeInterval gives a probe time to end, since the next request would cancel it.
const probeInterval = 10 * time.Second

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
		usedWhileFree := used.Has(host.Name) && isFree(before.State, before.Consumer)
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
	var notReady string
	probed := map[string]time.Time{}
	err := labclient.Await(ctx, labclient.ClusterTimeout, func() (err error) {
		notReady, err = r.checkClaimable(ctx, probed)
		return err
	})
	r.failedHosts = append(r.failedHosts, notReady)
	return err
}

// checkClaimable names the first of the scenario's hosts that the provider would not claim.
// If that is because of what it last saw of the server, it asks for a probe, as the next
// regular one is minutes away, and records the time in probed.
func (r *run) checkClaimable(ctx context.Context, probed map[string]time.Time) (name string, first error) {
	// A server may have been about to start.
	own, err := r.powerOff(ctx)
	if err != nil {
		return "", labclient.Permanent(err)
	}
	for _, host := range own {
		if host.State != string(infrav1.StateAvailable) {
			return host.Name, fmt.Errorf("%s is left %s, not Available; see: %s", host.Name, host.State, r.lab.Kubectl("describe physicalhost", host.Name))
		}
	}
	cluster := deploy.Target{Client: r.lab.Kube}
	objects, err := cluster.Hosts(ctx)
	if err != nil {
		return "", err
	}
	for _, host := range own {
		why := whyNotClaimable(objects[host.Name], host.Power)
		if why == "" {
			continue
		}
		if time.Since(probed[host.Name]) >= probeInterval {
			probed[host.Name] = time.Now()
			if err := cluster.Probe(ctx, host.Name); err != nil {
				return host.Name, err
			}
		}
		if first == nil {
			name, first = host.Name, fmt.Errorf("%s cannot be claimed: %s; see: %s", host.Name, why, r.lab.Kubectl("describe physicalhost", host.Name))
		}
	}
	return name, first
}

// whyNotClaimable is empty unless the provider took the server for another, or last saw it running.
func whyNotClaimable(host infrav1.PhysicalHost, power string) string {
	if identified := meta.FindStatusCondition(host.Status.Conditions, infrav1.ServerIdentifiedCondition); identified != nil {
		return identified.Reason
	}
	seenOn := host.Status.ObservedPowerState != "" && host.Status.ObservedPowerState != journal.Off
	if seenOn && power == journal.Off && !metav1.HasAnnotation(host.ObjectMeta, infrav1.ReleasedAnnotation) {
		return "the provider has not seen that it is off"
	}
	return ""
}

func isFree(state, consumer string) bool {
	return state == string(infrav1.StateAvailable) && consumer == ""
}
