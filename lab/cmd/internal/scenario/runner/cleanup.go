package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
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
// An erase or an inspection is left to end by itself.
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
		if hasOwnRun(host) && !missedItsBoot(history[r.env.Start:], host.Name) {
			continue
		}
		if host.Power == journal.On && host.State != stateUnknown && (held || started) {
			err = errors.Join(err, r.lab.Ask(ctx, control.Request{Op: control.Fault, Fault: fault.PowerCut, Host: host.Name}, nil))
		}
	}
	return own, err
}

// hasOwnRun reports whether a free host is being erased or inspected.
func hasOwnRun(host lab.Host) bool {
	return host.Consumer == "" && (host.State == string(infrav1.StateCleaning) || host.State == string(infrav1.StateInspecting))
}

// missedItsBoot reports whether a server was started with no network, and has not got
// its inspector since. Firmware gives up, and the provider boots again only a server that is off.
func missedItsBoot(events []journal.Event, host string) (missed bool) {
	for _, event := range events {
		switch {
		case event.Host != host && event.Host != "":
		case event.Kind == journal.Power:
			missed = false
		case event.Kind == journal.Heal && (event.Value == fault.LinkDown || event.Value == fault.DHCPDown):
			missed = true
		}
	}
	return missed && !slices.ContainsFunc(step.LastBoot(events, host).Console, func(line string) bool {
		return strings.HasPrefix(line, invariant.InspectorPrefix)
	})
}

// awaitAvailable waits until the hosts are ready for the next scenario.
func (r *run) awaitAvailable(ctx context.Context) error {
	var notReady string
	probed, retried := map[string]time.Time{}, map[string]bool{}
	err := labclient.Await(ctx, labclient.ClusterTimeout, func() (err error) {
		notReady, err = r.checkClaimable(ctx, probed, retried)
		return err
	})
	r.failedHosts = append(r.failedHosts, notReady)
	return err
}

// checkClaimable names the first of the scenario's hosts that the provider would not claim.
// If that is because of what it last saw of the server, it asks for a probe, as the next
// regular one is minutes away, and records the time in probed. A failed erase gets one more try.
func (r *run) checkClaimable(ctx context.Context, probed map[string]time.Time, retried map[string]bool) (name string, first error) {
	// A server may have been about to start.
	own, err := r.powerOff(ctx)
	if err != nil {
		return "", labclient.Permanent(err)
	}
	for _, host := range own {
		if host.State == string(infrav1.StateError) && !retried[host.Name] {
			if retried[host.Name], err = r.retryErase(ctx, host.Name); err != nil {
				return host.Name, err
			}
		}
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

// retryErase asks for another erase if a failed one holds the host.
func (r *run) retryErase(ctx context.Context, name string) (asked bool, err error) {
	host := &infrav1.PhysicalHost{ObjectMeta: labclient.Named(name)}
	if err := r.lab.Kube.Get(ctx, client.ObjectKeyFromObject(host), host); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	cleaned := meta.FindStatusCondition(host.Status.Conditions, infrav1.HostCleanedCondition)
	if cleaned == nil || (cleaned.Reason != infrav1.CleaningFailedReason && cleaned.Reason != infrav1.CleaningTimedOutReason) {
		return false, nil
	}
	err = deploy.Target{Client: r.lab.Kube}.SetOnHost(ctx, name, deploy.CleaningRequest, deploy.NewRequest())
	return err == nil, err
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
