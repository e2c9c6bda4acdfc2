package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Create builds the provisioning and BMC networks, for hosts 0 to hosts-1 and, if
// asked, for simulated ones, in the current network namespace. That must be a new one,
// so that a mistake cannot rewire the machine. Nothing needs undoing: all of it goes
// with the namespace.
func Create(ctx context.Context, hosts int, simulated bool) error {
	if hosts < 0 || hosts > MaxHosts {
		return fmt.Errorf("a lab has room for 0 to %d hosts, not %d", MaxHosts, hosts)
	}
	links, err := netlink.LinkList()
	if err != nil {
		return fmt.Errorf("listing links: %w", err)
	}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	if err != nil {
		return fmt.Errorf("listing routes: %w", err)
	}
	if err := checkUnused(links, routes); err != nil {
		return fmt.Errorf("refusing to build the lab's network outside a new network namespace: %w", err)
	}

	// The rules come first, so that nothing is ever forwarded without them.
	if err := loadRules(ctx, rules()); err != nil {
		return err
	}
	if err := setSysctls(); err != nil {
		return err
	}
	provisioning := []netip.Prefix{netip.PrefixFrom(Gateway, ProvisioningSubnet.Bits())}
	if HasIPv6() {
		provisioning = append(provisioning,
			netip.PrefixFrom(nth(ProvisioningSubnet6, 1), ProvisioningSubnet6.Bits()),
			// The kernel would add one only once a VM is on, and dnsmasq needs it sooner.
			netip.MustParsePrefix("fe80::1/64"))
	}
	bmcs := []netip.Prefix{netip.PrefixFrom(Decoy.Addr(), BMCSubnet.Bits())}
	for host := range hosts {
		bmcs = append(bmcs, netip.PrefixFrom(BMCAddress(host).Addr(), BMCSubnet.Bits()))
	}
	if err := errors.Join(addBridge(ProvisioningBridge, 1, provisioning), addBridge(BMCBridge, 2, bmcs)); err != nil {
		return err
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(loopback); err != nil || !simulated {
		return err
	}
	return addSimAddresses(loopback)
}

// addSimAddresses makes those of every simulated host and its BMC local ones. Two
// routes do that, where a thousand addresses on a link would slow every change to it.
func addSimAddresses(loopback netlink.Link) error {
	for _, subnet := range []netip.Prefix{simSubnet, simBMCSubnet} {
		err := netlink.RouteAdd(&netlink.Route{
			Dst: ipNet(subnet), LinkIndex: loopback.Attrs().Index, Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST,
		})
		if err != nil {
			return fmt.Errorf("taking the addresses %s: %w", subnet, err)
		}
	}
	return nil
}

// RouteTo sends traffic for a load-balancer address to a node, in place of
// any node that had it before.
func RouteTo(loadBalancer, node netip.Addr) error {
	if !LoadBalancerSubnet.Contains(loadBalancer) || !KindSubnet.Contains(node) && !ProvisioningSubnet.Contains(node) {
		return fmt.Errorf("cannot route %s to %s: the first must be in %s and the second in %s or %s",
			loadBalancer, node, LoadBalancerSubnet, KindSubnet, ProvisioningSubnet)
	}
	if err := requireLab(); err != nil {
		return err
	}
	route := &netlink.Route{Dst: ipNet(netip.PrefixFrom(loadBalancer, loadBalancer.BitLen())), Gw: node.AsSlice()}
	if err := netlink.RouteReplace(route); err != nil {
		return fmt.Errorf("routing %s to %s: %w", loadBalancer, node, err)
	}
	return nil
}

func requireLab() error {
	if _, err := netlink.LinkByName(ProvisioningBridge); err != nil {
		return fmt.Errorf("refusing to change a network namespace that is not a lab's: %s: %w", ProvisioningBridge, err)
	}
	return nil
}

// HasIPv6 reports whether the kernel has IPv6. A lab works without it, but each
// network boot is slower.
func HasIPv6() bool {
	_, err := os.Stat("/proc/sys/net/ipv6/conf/default")
	return err == nil
}

// builtInLinks appear in every new namespace, the tunnels once their modules
// are loaded.
var builtInLinks = []string{"lo", "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}

func checkUnused(links []netlink.Link, routes []netlink.Route) error {
	for _, link := range links {
		if name := link.Attrs().Name; !slices.Contains(builtInLinks, name) {
			return fmt.Errorf("this one has the link %s", name)
		}
	}
	for _, route := range routes {
		isDefault := route.Dst == nil || route.Dst.IP.IsUnspecified()
		if isDefault && route.Type != unix.RTN_UNREACHABLE {
			return errors.New("this one has a default route")
		}
	}
	return nil
}

func setSysctls() error {
	values := map[string]string{"ipv4/ip_forward": "1"}
	if HasIPv6() {
		// For the links that are made from now on, whatever the host's defaults.
		values["ipv6/conf/default/disable_ipv6"] = "0"
		values["ipv6/conf/default/accept_ra"] = "0"
		values["ipv6/conf/default/accept_dad"] = "0"
	}
	for name, value := range values {
		if err := os.WriteFile(filepath.Join("/proc/sys/net", name), []byte(value), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func addBridge(name string, number byte, addresses []netip.Prefix) error {
	bridge := &netlink.Bridge{
		LinkAttrs: netlink.NewLinkAttrs(),
		// Snooping would drop a router solicitation that comes too early.
		MulticastSnooping: new(false),
	}
	bridge.Name = name
	// Without an address of its own, a bridge borrows that of a port, and
	// changes it as ports come and go.
	bridge.HardwareAddr = net.HardwareAddr{0x52, 0x54, 0x00, 0xb7, 0xff, number}
	if err := netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("creating the bridge %s: %w", name, err)
	}
	if err := netlink.LinkSetUp(bridge); err != nil {
		return fmt.Errorf("bringing up %s: %w", name, err)
	}
	for _, address := range addresses {
		if err := netlink.AddrAdd(bridge, &netlink.Addr{IPNet: ipNet(address), Flags: unix.IFA_F_NODAD}); err != nil {
			return fmt.Errorf("giving %s the address %s: %w", name, address, err)
		}
	}
	return nil
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// rules confine what comes from the VMs. They may answer anyone, but may call
// only each other, the gateway's boot services and the load balancers. The
// BMCs' addresses are local ones, so the input chain is what guards them, from all
// but a host that runs a manager. On the data network they may call only each other, and
// ping the lab.
func rules() string {
	return fmt.Sprintf(`table inet b7lab {
	set managers {
		type ipv4_addr
	}
	chain input {
		type filter hook input priority filter - 10; policy accept;
		iifname { %[5]q, %[6]q } goto data
		iifname != %[1]q accept
		ct direction reply accept
		ip daddr { %[2]s, 255.255.255.255 } udp dport { 67, 4011 } accept
		ip daddr %[2]s udp dport 69 accept
		ip daddr %[2]s tcp dport %[3]d accept
		ip daddr %[2]s icmp type echo-request accept
		ip saddr @managers ip daddr %[8]s accept
		icmpv6 type { nd-router-solicit, nd-neighbor-solicit, nd-neighbor-advert } accept
		counter reject
	}
	chain forward {
		type filter hook forward priority filter - 10; policy accept;
		iifname { %[5]q, %[6]q } goto data
		iifname != %[1]q accept
		ct direction reply accept
		oifname %[1]q accept
		ip daddr %[4]s accept
		counter reject
	}
	chain data {
		iifname %[5]q oifname %[5]q accept
		ct direction reply accept
		ip daddr %[7]s icmp type echo-request accept
		counter reject
	}
}
`, ProvisioningBridge, Gateway, ImagePort, LoadBalancerSubnet, DataBridge, dataVLANLink, DataGateway, BMCSubnet)
}

func loadRules(ctx context.Context, rules string) error {
	cmd := exec.CommandContext(ctx, "nft", "-f", "-")
	cmd.Stdin = strings.NewReader(rules)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("loading the lab's firewall rules with nft: %w\n%s", err, bytes.TrimSpace(output))
	}
	return nil
}
