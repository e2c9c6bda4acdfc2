package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
)

const (
	// searchTimeout bounds the search for the NIC that leads to the manager, unless beskar7.timeout does.
	searchTimeout = 30 * time.Minute
	// trialTimeout is how long a NIC has for its link, and again for the manager's answer, in one round.
	trialTimeout = 5 * time.Second
)

// fromMedium returns the medium's network-config, unless the inspector cannot use it.
func (c Connector) fromMedium() (netconfig.Config, bool) {
	if len(c.NetworkConfig) == 0 {
		return netconfig.Config{}, false
	}
	config, err := netconfig.Parse(c.NetworkConfig)
	if len(config.Unsupported) > 0 {
		c.Logf("warning: the inspector leaves these parts of the network data to the OS: %s", strings.Join(config.Unsupported, ", "))
	}
	if err == nil && !hasIPv4(config) {
		err = errors.New("the network data give no ethernet, bond or VLAN an IPv4 address")
	}
	if err != nil {
		c.Logf("warning: asking DHCP, because %v", err)
	}
	return config, err == nil
}

// configure sets up a network-config.
func (c Connector) configure(ctx context.Context, config netconfig.Config, nics []hardware.NIC) (Config, error) {
	all, err := c.awaitPlans(ctx, config, nics)
	switch {
	case err != nil:
		return Config{}, fmt.Errorf("the network data do not fit this server: %w", err)
	case len(all) == 1:
		return c.carryOut(ctx, all[0])
	case len(all[0].devices) == 1 && len(all[0].static) == 0:
		// Only DHCP is asked for, and all NICs can ask at once.
		var merged plan
		for _, p := range all {
			merged.devices, merged.dhcp = append(merged.devices, p.devices...), append(merged.dhcp, p.dhcp...)
		}
		return c.carryOut(ctx, merged)
	}
	return c.search(ctx, all)
}

// awaitPlans waits for NICs that are late, and for the links without which a NIC has no speed.
func (c Connector) awaitPlans(ctx context.Context, config netconfig.Config, nics []hardware.NIC) (all []plan, err error) {
	_ = wait.PollUntilContextTimeout(ctx, reminderInterval, linkTimeout, true, func(context.Context) (bool, error) {
		if err != nil {
			nics = c.Rescan()
		}
		if all, err = plans(config, nics, c.Params.BootMAC.String()); err == nil {
			return true, nil
		}
		c.Logf("waiting for the NICs of the network data")
		for _, nic := range nics {
			_ = c.Links.Add(Device{Name: nic.Name}) // One that does not start will not be picked for its speed.
		}
		return false, nil
	})
	return all, err
}

// carryOut returns the address that a plan has from DHCP, or else its main one.
func (c Connector) carryOut(ctx context.Context, p plan) (Config, error) {
	if err := c.setUp(p); err != nil {
		return Config{}, err
	}
	if len(p.dhcp) > 0 {
		config, err := c.leaseFor(ctx, p)
		if err == nil || len(p.static) == 0 {
			return config, err
		}
		c.Logf("warning: %v", err)
	}
	return p.main(), c.awaitLink(ctx, p.main().Interface)
}

func (c Connector) setUp(p plan) error {
	for _, device := range p.devices {
		if err := c.Links.Add(device); err != nil {
			return fmt.Errorf("cannot set up %s: %w", device.Name, err)
		}
	}
	for _, config := range p.static {
		if err := c.apply(config); err != nil {
			return err
		}
	}
	return nil
}

// leaseFor takes one lease. What the plan says wins over what the server says.
func (c Connector) leaseFor(ctx context.Context, p plan) (Config, error) {
	var names []string
	for _, config := range p.dhcp {
		names = append(names, config.Interface)
	}
	c.Rescan = func() []hardware.NIC { return nil } // No other NIC may stand in.
	leases, err := c.leases(ctx, names)
	if err != nil {
		return Config{}, err
	}
	for i, lease := range leases {
		planned := p.dhcp[slices.Index(names, lease.Interface)]
		if slices.ContainsFunc(p.static, Config.hasDefaultRoute) || planned.hasDefaultRoute() {
			lease.Gateway = planned.Gateway
		}
		lease.NIC, lease.Routes, lease.DNS = planned.NIC, planned.Routes, slices.Concat(planned.DNS, lease.DNS)
		leases[i] = lease
	}
	return c.applyBest(ctx, leases)
}

// search tries each plan in turn, round after round, until the manager answers. A switch
// port may need a minute, and the manager may be restarting.
func (c Connector) search(ctx context.Context, all []plan) (found Config, err error) {
	var names []string
	for _, p := range all {
		names = append(names, p.devices[0].Name)
		_ = c.Links.Add(Device{Name: p.devices[0].Name}) // All links come up side by side. A failure comes up again below.
	}
	timeout := cmp.Or(c.Params.Timeout, searchTimeout)
	var failure error
	if wait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(ctx context.Context) (bool, error) {
		c.Logf("looking for the manager on %s", strings.Join(names, ", "))
		for _, p := range all {
			if found, err = c.try(ctx, p); err == nil {
				return true, nil
			}
			failure = cmp.Or(failure, err)
			for _, device := range slices.Backward(p.devices) {
				failure = cmp.Or(c.Links.Reset(device), failure)
			}
		}
		return false, nil
	}) != nil {
		return Config{}, fmt.Errorf("none of %s has led to the manager in %s; check the address, the cables and the switch ports: %w",
			strings.Join(names, ", "), timeout, failure)
	}
	return found, nil
}

func (c Connector) try(ctx context.Context, p plan) (Config, error) {
	linking, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	nic := p.devices[0].Name
	if err := c.Links.AwaitLink(linking, nic); err != nil {
		return Config{}, fmt.Errorf("%s: %w", nic, err)
	}
	config, err := c.carryOut(ctx, p)
	if err == nil && !c.reaches(ctx) {
		err = fmt.Errorf("no answer with %s", config)
	}
	return config, err
}

func (c Connector) reaches(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	return c.ManagerAnswers(ctx)
}
