package network

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

func TestPlan(t *testing.T) {
	assert.Equal(t, "10.77.0.1", Gateway.String())
	assert.Equal(t, "10.77.0.102", HostAddress(2).String())
	assert.Equal(t, "52:54:00:b7:00:02", NICMAC(2, 0).String())
	assert.Equal(t, "10.77.1.102", OtherNIC(HostAddress(2), 1).String())
	assert.Equal(t, "52:54:00:b7:01:02", NICMAC(2, 1).String())
	assert.Equal(t, HostAddress(2), OtherNIC(OtherNIC(HostAddress(2), 7), 0))
	assert.Equal(t, netip.IPv6Loopback(), OtherNIC(netip.IPv6Loopback(), 0))
	assert.Equal(t, "10.78.0.102:443", BMCAddress(2).String())
	assert.Equal(t, "10.79.0.11", LoadBalancerAddress(1).String())
}

func TestEveryHostHasAddressesOfItsOwn(t *testing.T) {
	seen := map[string]bool{Gateway.String(): true}
	give := func(addresses ...fmt.Stringer) {
		for _, address := range addresses {
			require.False(t, seen[address.String()], "%s is given twice", address)
			seen[address.String()] = true
		}
	}
	for host := range MaxHosts {
		require.True(t, ProvisioningSubnet.Contains(HostAddress(host)))
		require.True(t, BMCSubnet.Contains(BMCAddress(host).Addr()))
		give(BMCAddress(host))
		for nic := range 8 {
			address := OtherNIC(HostAddress(host), nic)
			require.GreaterOrEqual(t, address.Compare(netip.MustParseAddr("10.77.0.100")), 0, "those below are kept free")
			give(address, NICMAC(host, nic))
		}
	}
	for sim := range MaxSim {
		address := SimAddress(sim)
		assert.True(t, simSubnet.Contains(address) && simBMCSubnet.Contains(SimBMCAddress(sim).Addr()), address)
		assert.Equal(t, address, OtherNIC(address, 0), "the image server would take it for another host")
		give(address, SimMAC(sim), SimBMCAddress(sim))
	}
}

func TestOnlyANewNamespaceCountsAsUnused(t *testing.T) {
	links := func(names ...string) (links []netlink.Link) {
		for _, name := range names {
			links = append(links, &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}})
		}
		return links
	}
	route := func(prefix string, kind int) []netlink.Route {
		return []netlink.Route{{Dst: ipNet(netip.MustParsePrefix(prefix)), Type: kind}}
	}

	require.NoError(t, checkUnused(links("lo", "sit0", "tunl0"), route("127.0.0.0/8", unix.RTN_LOCAL)))
	require.NoError(t, checkUnused(links("lo"), route("::/0", unix.RTN_UNREACHABLE)), "the kernel's own IPv6 entry")

	require.ErrorContains(t, checkUnused(links("lo", "eth0"), nil), "link eth0")
	require.ErrorContains(t, checkUnused(links("lo", ProvisioningBridge), nil), "link prov0")
	require.ErrorContains(t, checkUnused(links("lo"), route("0.0.0.0/0", unix.RTN_UNICAST)), "default route")
	require.ErrorContains(t, checkUnused(links("lo"), route("::/0", unix.RTN_UNICAST)), "default route")
	require.ErrorContains(t, checkUnused(links("lo"), []netlink.Route{{Type: unix.RTN_UNICAST}}), "default route")
}

func TestRulesLetVMsCallNeitherBMCsNorNodes(t *testing.T) {
	chains := rulesByHook(rules())
	require.Len(t, chains, 3)
	for _, hook := range []string{"input", "forward"} {
		lines := chains["type filter hook "+hook]
		assert.Equal(t, []string{`iifname { "data0", "vlan100" } goto data`, `iifname != "prov0" accept`, "ct direction reply accept"}, lines[:3])
		for _, rule := range lines[3 : len(lines)-1] {
			if rule == "ip saddr @managers ip daddr 10.78.0.0/16 accept" {
				assert.Contains(t, rules(), "set managers {\n\t\ttype ipv4_addr\n\t}", "no host is a manager at first")
				continue
			}
			assert.Regexp(t, `^(ip daddr (10\.77\.0\.1|10\.79\.0\.0/24|\{ 10\.77\.0\.1, 255\.255\.255\.255 \})|oifname "prov0"|icmpv6 type) `, rule,
				"a rule must name a destination that VMs may call")
		}
		assert.Equal(t, "counter reject", lines[len(lines)-1])
	}
}
