package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// MaxSimNodes is how many simulated hosts, from the first, can be nodes. The kubeadm OS has
// a pod subnet for each.
const MaxSimNodes = 99

// LendSimAddress puts a simulated host's address on the provisioning bridge. It is no longer
// one of the lab's own, until ReturnSimAddress.
func LendSimAddress(address netip.Addr) error { return changeSimRoute(address, netlink.RouteReplace) }

// ReturnSimAddress undoes LendSimAddress.
func ReturnSimAddress(address netip.Addr) error { return changeSimRoute(address, netlink.RouteDel) }

func changeSimRoute(address netip.Addr, change func(*netlink.Route) error) error {
	bridge, err := netlink.LinkByName(ProvisioningBridge)
	if err == nil {
		// It is more specific than the route that makes all of them local.
		err = change(&netlink.Route{
			Dst: ipNet(netip.PrefixFrom(address, address.BitLen())), LinkIndex: bridge.Attrs().Index, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_LINK,
		})
	}
	if err != nil {
		return fmt.Errorf("changing the route to %s: %w", address, err)
	}
	return nil
}

// Neighbour returns the MAC address that the lab has last heard from for an address, or nil.
func Neighbour(address netip.Addr) (net.HardwareAddr, error) {
	neighbours, err := netlink.NeighList(0, netlink.FAMILY_V4)
	i := slices.IndexFunc(neighbours, func(n netlink.Neigh) bool { return n.IP.Equal(address.AsSlice()) && n.State&netlink.NUD_FAILED == 0 })
	if i < 0 {
		return nil, err
	}
	return neighbours[i].HardwareAddr, nil
}

// AllowBMCs makes a host the only one that may reach the BMCs, for a manager that runs on it.
// With the zero address none may.
func AllowBMCs(ctx context.Context, host netip.Addr) error {
	if err := requireLab(); err != nil {
		return err
	}
	rules := "flush set inet b7lab managers\n"
	if host.IsValid() {
		rules += fmt.Sprintf("add element inet b7lab managers { %s }\n", host)
	}
	return loadRules(ctx, rules)
}
