package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// grace is how long the other interfaces have once one has a lease.
	grace = 5 * time.Second
	// spanningTreeDelay is how long a switch port may drop all frames after its link is up.
	// Until then, a lease without a gateway does not end the search.
	spanningTreeDelay = 50 * time.Second
	// renewRetry is the pause after a renewal that failed.
	renewRetry = 30 * time.Second
)

// attempt is the progress of DHCP on one interface.
type attempt struct {
	name         string
	linked, done bool
	config       Config
	err          error
}

func (a attempt) leased() bool { return a.done && a.err == nil }

// leases asks on all interfaces at once, and on those that appear meanwhile.
// Leases with a gateway come first, and then earlier names.
func (c Connector) leases(ctx context.Context, names []string) ([]Config, error) {
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	var attempts []attempt
	updates := make(chan attempt)
	find := func(name string) int {
		return slices.IndexFunc(attempts, func(a attempt) bool { return a.name == name })
	}
	start := func(names []string) {
		for _, name := range names {
			if find(name) < 0 {
				attempts = append(attempts, attempt{name: name})
				go c.requestLease(ctx, name, updates)
			}
		}
	}
	started, reminder := time.Now(), time.NewTicker(reminderInterval)
	defer reminder.Stop()
	for start(names); slices.ContainsFunc(attempts, func(a attempt) bool { return !a.done }); {
		select {
		case a := <-updates:
			attempts[find(a.name)] = a
			if a.leased() && a.config.Gateway.IsValid() {
				time.AfterFunc(grace, cancel)
			} else if a.leased() {
				time.AfterFunc(max(grace, spanningTreeDelay-time.Since(started)), cancel)
			}
		case <-reminder.C:
			c.Logf("waiting for %s", describe(attempts))
			if len(c.Params.BootMAC) == 0 && ctx.Err() == nil {
				late, _ := candidates(c.Rescan(), nil) // If none is left, there is none to add.
				start(late)
			}
		}
	}
	return ranked(attempts)
}

func (c Connector) requestLease(ctx context.Context, name string, updates chan<- attempt) {
	a := attempt{name: name}
	if a.err = c.Links.AwaitLink(ctx, name); a.err == nil {
		a.linked = true
		updates <- a
		a.config, a.err = c.Links.Lease(ctx, name)
	}
	a.config.Interface, a.done = name, true
	updates <- a
}

func describe(attempts []attempt) string {
	var awaited []string
	for _, a := range attempts {
		switch {
		case a.done:
		case a.linked:
			awaited = append(awaited, "a DHCP lease on "+a.name)
		default:
			awaited = append(awaited, "a link on "+a.name)
		}
	}
	return strings.Join(awaited, ", ")
}

func ranked(attempts []attempt) ([]Config, error) {
	var routed, others []Config
	var errs []error
	for _, a := range attempts {
		switch {
		case !a.leased():
			errs = append(errs, fmt.Errorf("%s: %w", a.name, a.err))
		case a.config.Gateway.IsValid():
			routed = append(routed, a.config)
		default:
			others = append(others, a.config)
		}
	}
	if len(errs) == len(attempts) {
		return nil, fmt.Errorf("no DHCP lease; check the cable and the DHCP server, or set staticIP: %w", errors.Join(errs...))
	}
	return append(routed, others...), nil
}

// applyBest takes the first lease that leads to the manager. If none does, the manager may
// only be restarting, and it takes the first.
func (c Connector) applyBest(ctx context.Context, leases []Config) (Config, error) {
	for _, lease := range leases {
		if err := c.apply(lease); err != nil || len(leases) == 1 || c.reaches(ctx) {
			return lease, err
		}
		if err := c.Links.Reset(Device{Name: lease.Interface}); err != nil {
			return Config{}, fmt.Errorf("cannot remove %s: %w", lease, err)
		}
	}
	return leases[0], c.apply(leases[0])
}

// KeepLease renews a lease until ctx ends. If a renewal fails the host keeps its address,
// because without one the run would certainly fail.
func (c Connector) KeepLease(ctx context.Context, config Config) {
	delay := config.RenewAfter
	if delay <= 0 {
		return
	}
	_ = wait.DelayFunc(func() time.Duration { return delay }).Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		var err error
		if delay, err = c.Links.Renew(ctx, config); err != nil && ctx.Err() == nil {
			c.Logf("warning: cannot renew the lease of %s: %v", config.Address.Addr(), err)
			delay = renewRetry
		}
		return delay <= 0, nil
	})
}
