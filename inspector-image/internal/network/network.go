// Package network gives the host an IPv4 address.
package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

const (
	// leaseTimeout outlasts a switch port that runs spanning tree.
	leaseTimeout = 2 * time.Minute
	// grace is how long the other interfaces have once one has a lease.
	grace = 5 * time.Second
)

// Links is the part of the kernel and of the network that Connect acts on.
type Links interface {
	// Lease gets a DHCP lease for an interface, and keeps trying until ctx ends.
	Lease(ctx context.Context, name string) (Config, error)
	// Apply configures an interface.
	Apply(Config) error
}

// Connect configures one of the NICs: the one that the host booted from, if that
// is known, or else the one that gets the best lease.
func Connect(ctx context.Context, links Links, nics []hardware.NIC, params wire.Params) (Config, error) {
	names, err := candidates(nics, params.BootMAC)
	if err != nil {
		return Config{}, err
	}
	var config Config
	switch {
	case params.StaticIP == "":
		config, err = bestLease(ctx, links, names)
	case len(names) > 1:
		err = fmt.Errorf("beskar7.ip could be for any of %s; pass ?mac= to the boot route, which then sets BOOTIF", strings.Join(names, ", "))
	default:
		config, err = parseStatic(params.StaticIP)
		config.Interface = names[0]
	}
	if err != nil {
		return Config{}, err
	}
	if err := links.Apply(config); err != nil {
		return Config{}, fmt.Errorf("cannot set %s: %w", config, err)
	}
	return config, nil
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

// bestLease asks on all interfaces at once. It prefers a lease with a gateway,
// and then the earlier name.
func bestLease(ctx context.Context, links Links, names []string) (Config, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	configs, errs := make([]Config, len(names)), make([]error, len(names))
	startGrace := sync.OnceFunc(func() { time.AfterFunc(grace, cancel) })
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			config, err := links.Lease(ctx, name)
			if err != nil {
				errs[i] = fmt.Errorf("%s: %w", name, err)
				return
			}
			config.Interface = name
			configs[i] = config
			startGrace()
		})
	}
	asking.Wait()

	if i := slices.IndexFunc(configs, func(c Config) bool { return c.Gateway.IsValid() }); i >= 0 {
		return configs[i], nil
	}
	if i := slices.Index(errs, nil); i >= 0 {
		return configs[i], nil
	}
	return Config{}, fmt.Errorf("no DHCP lease; check the cable and the DHCP server, or set staticIP: %w", errors.Join(errs...))
}
