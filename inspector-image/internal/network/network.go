// Package network gives the host an IPv4 address.
package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/staticip"
)

const (
	// linkTimeout outlasts a slow link and a switch port that runs spanning tree.
	linkTimeout = 2 * time.Minute
	// reminderInterval is how often a "waiting for" line is repeated.
	reminderInterval = 5 * time.Second
)

// Links is the part of the kernel and of the network that a Connector acts on.
type Links interface {
	// AwaitLink brings an interface up, and waits for its link until ctx ends.
	AwaitLink(ctx context.Context, name string) error
	// Lease gets a DHCP lease for an interface, and keeps trying until ctx ends.
	Lease(ctx context.Context, name string) (Config, error)
	// Renew extends a lease, and returns when to do so again.
	Renew(context.Context, Config) (time.Duration, error)
	// Apply configures an interface.
	Apply(Config) error
	// Add creates a bond or a VLAN, or finds a NIC, and brings it up.
	Add(Device) error
	// Reset undoes Add and Apply.
	Reset(Device) error
}

// Connector gets a host on the network.
type Connector struct {
	Links  Links
	Params wire.Params
	// NetworkConfig is the boot medium's, if it has one.
	NetworkConfig []byte
	// ManagerAnswers tries once to reach the manager.
	ManagerAnswers func(context.Context) bool
	// Rescan returns the NICs that the host has by now.
	Rescan func() []hardware.NIC
	Logf   func(format string, args ...any)
}

// Connect sets up staticIP, or else the medium's network-config, or else DHCP. Where that leaves
// a choice of NICs, it takes the one that the host booted from, or one that leads to the manager.
func (c Connector) Connect(ctx context.Context, nics []hardware.NIC) (Config, error) {
	names, err := candidates(nics, c.Params.BootMAC)
	if err != nil {
		return Config{}, err
	}
	if c.Params.StaticIP != "" {
		return c.static(ctx, names)
	}
	if config, ok := c.fromMedium(); ok {
		return c.configure(ctx, config, nics)
	}
	leases, err := c.leases(ctx, names)
	if err != nil {
		return Config{}, err
	}
	return c.applyBest(ctx, leases)
}

func (c Connector) apply(config Config) error {
	if err := c.Links.Apply(config); err != nil {
		return fmt.Errorf("cannot set %s: %w", config, err)
	}
	return nil
}

// static does not wait for spanning tree on a known NIC, because the calls to the manager are retried.
func (c Connector) static(ctx context.Context, names []string) (Config, error) {
	settings, err := staticip.Parse(c.Params.StaticIP)
	if err != nil {
		return Config{}, fmt.Errorf("beskar7.ip is %q: %w; set staticIP to %s", c.Params.StaticIP, err, staticip.Form)
	}
	config := Config{Address: settings.Address, Gateway: settings.Gateway}
	if settings.DNS.IsValid() {
		config.DNS = []netip.Addr{settings.DNS}
	}
	var all []plan
	for _, config.Interface = range names {
		all = append(all, plan{devices: []Device{{Name: config.Interface}}, static: []Config{config}})
	}
	if len(all) > 1 {
		return c.search(ctx, all)
	}
	if err := c.awaitLink(ctx, config.Interface); err != nil {
		return Config{}, err
	}
	return config, c.apply(config)
}

func (c Connector) awaitLink(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	linked := make(chan error, 1)
	go func() { linked <- c.Links.AwaitLink(ctx, name) }()
	for {
		select {
		case err := <-linked:
			if err != nil {
				return fmt.Errorf("cannot use %s; check its cable and switch port: %w", name, err)
			}
			return nil
		case <-time.After(reminderInterval):
			c.Logf("waiting for a link on %s", name)
		}
	}
}

func candidates(nics []hardware.NIC, bootMAC net.HardwareAddr) ([]string, error) {
	if len(nics) == 0 {
		return nil, errors.New("no network interface found; the inspector may lack its driver")
	}
	var names, found []string
	for _, nic := range nics {
		if bytes.Equal(nic.MAC, bootMAC) {
			return []string{nic.Name}, nil
		}
		names, found = append(names, nic.Name), append(found, nic.Name+" "+nic.MAC.String())
	}
	if len(bootMAC) > 0 {
		return nil, fmt.Errorf("no network interface has the BOOTIF address %s; the inspector may lack its driver; found %s",
			bootMAC, strings.Join(found, ", "))
	}
	return names, nil
}

// Awaited names the NIC that the host needs and does not have yet, if any.
func Awaited(nics []hardware.NIC, bootMAC net.HardwareAddr) string {
	switch _, err := candidates(nics, bootMAC); {
	case err == nil:
		return ""
	case len(bootMAC) > 0:
		return "the network interface " + bootMAC.String()
	}
	return "a network interface"
}
