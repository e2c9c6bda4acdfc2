package network

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/internal/netconfig"
)

// Kernel is the real Links, of the machine that this process runs on.
type Kernel struct{}

// Lease asks for a lease until it gets one.
func (Kernel) Lease(ctx context.Context, name string) (Config, error) {
	// The DHCP client polls for random numbers, and an idle machine with no hardware source
	// never has any. A blocking read makes the kernel gather entropy.
	_, _ = rand.Read(make([]byte, 1))
	client, err := newClient(name)
	if err != nil {
		return Config{}, err
	}
	defer client.Close()
	failure := errors.New("no server answered")
	var lease *nclient4.Lease
	if wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		lease, err = client.Request(ctx, dhcpv4.WithRequestedOptions(dhcpv4.OptionInterfaceMTU))
		if err != nil && ctx.Err() == nil && !errors.Is(err, nclient4.ErrNoResponse) {
			failure = err
		}
		return err == nil, nil
	}) != nil {
		return Config{}, failure
	}
	config, err := fromLease(lease.ACK)
	config.lease = lease
	return config, err
}

// Renew tries once to extend the lease.
func (Kernel) Renew(ctx context.Context, config Config) (time.Duration, error) {
	client, err := newClient(config.Interface)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	lease, err := client.Renew(ctx, config.lease)
	if err != nil {
		return 0, err
	}
	return renewAfter(lease.ACK), nil
}

func newClient(name string) (*nclient4.Client, error) {
	return nclient4.New(name, nclient4.WithTimeout(time.Second), nclient4.WithRetry(3))
}

// AwaitLink waits for a carrier. A request sent before that would be dropped, and cost a timeout.
func (Kernel) AwaitLink(ctx context.Context, name string) error {
	if _, err := bringUp(name); err != nil {
		return fmt.Errorf("it does not start, perhaps for want of firmware: %w", err)
	}
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		link, err := net.InterfaceByName(name)
		return err == nil && link.Flags&net.FlagRunning != 0, err
	})
	if wait.Interrupted(err) {
		return errors.New("the link is down")
	}
	return err
}

// Apply sets the address, the routes and the resolver.
func (Kernel) Apply(config Config) error {
	link, err := bringUp(config.Interface)
	if err != nil {
		return err
	}
	if config.MTU != 0 {
		_ = netlink.LinkSetMTU(link, config.MTU) // A NIC that cannot do it still works with its own.
	}
	address := &net.IPNet{IP: config.Address.Addr().AsSlice(), Mask: net.CIDRMask(config.Address.Bits(), 32)}
	if err := netlink.AddrReplace(link, &netlink.Addr{IPNet: address}); err != nil {
		return err
	}
	routes := slices.Clone(config.Routes)
	if config.Gateway.IsValid() {
		routes = append(routes, netconfig.Route{To: netconfig.Everywhere(config.Gateway), Via: config.Gateway})
	}
	for _, route := range routes {
		if err := netlink.RouteReplace(kernelRoute(link, route)); err != nil {
			return fmt.Errorf("the route to %s: %w", route.To, err)
		}
	}
	if err := os.MkdirAll("/etc", 0o755); err != nil {
		return err
	}
	return os.WriteFile("/etc/resolv.conf", config.resolvConf(), 0o644)
}

func kernelRoute(link netlink.Link, route netconfig.Route) *netlink.Route {
	to := &net.IPNet{IP: route.To.Masked().Addr().AsSlice(), Mask: net.CIDRMask(route.To.Bits(), 32)}
	if !route.Via.IsValid() {
		return &netlink.Route{LinkIndex: link.Attrs().Index, Dst: to, Priority: route.Metric, Scope: netlink.SCOPE_LINK}
	}
	// On-link, because a host with a /32 address has its gateway outside it.
	return &netlink.Route{LinkIndex: link.Attrs().Index, Dst: to, Priority: route.Metric, Gw: route.Via.AsSlice(), Flags: int(netlink.FLAG_ONLINK)}
}

func bringUp(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return nil, err
	}
	return link, netlink.LinkSetUp(link)
}
