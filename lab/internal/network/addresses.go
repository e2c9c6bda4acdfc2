// Package network lays out the inside of a lab's network namespace: the
// address plan, which is the same in every lab, and the links and rules that
// carry it.
package network

import (
	"net"
	"net/netip"
)

// MaxHosts is how many hosts the address plan has room for.
const MaxHosts = 100

// MaxSim is how many simulated hosts it has room for beside them.
const MaxSim = 1000

// The lab's bridges.
const (
	// ProvisioningBridge joins the VMs, dnsmasq and the image server.
	ProvisioningBridge = "prov0"
	// BMCBridge holds the addresses of the BMCs.
	BMCBridge = "bmc0"
	// DataBridge joins the NICs that a lab file puts on the data network. It has no DHCP.
	DataBridge = "data0"
	// KindBridge joins the kind nodes. Podman creates it.
	KindBridge = "kind0"
)

// DataVLAN is the tag of the one VLAN on DataBridge on which the lab has an address.
const DataVLAN = 100

// The ports of the lab's services.
const (
	// ImagePort is the image server's, on Gateway.
	ImagePort = 80
	// BMCPort is Redfish's, on each BMC's address.
	BMCPort = 443
	// BMCProxyPort is where, on a BMC's address, the lab answers in its place.
	BMCProxyPort = 8443
	// CallbackPort and NetbootPort are the provider's, on a cluster's
	// load-balancer address.
	CallbackPort = 8082
	NetbootPort  = 8083
)

// The lab's networks.
var (
	ProvisioningSubnet = netip.MustParsePrefix("10.77.0.0/16")
	BMCSubnet          = netip.MustParsePrefix("10.78.0.0/16")
	LoadBalancerSubnet = netip.MustParsePrefix("10.79.0.0/24")
	DataSubnet         = netip.MustParsePrefix("10.80.0.0/24")
	KindSubnet         = netip.MustParsePrefix("10.89.0.0/24")
	// These parts of the first two are for simulated hosts, and are the lab's own addresses.
	simSubnet    = netip.MustParsePrefix("10.77.128.0/22")
	simBMCSubnet = netip.MustParsePrefix("10.78.128.0/22")

	// ProvisioningSubnet6 carries no traffic. It exists so that dnsmasq answers
	// iPXE's router solicitation, for which iPXE would otherwise wait 14 s.
	ProvisioningSubnet6 = netip.MustParsePrefix("fd77::/64")
)

// Gateway is the lab's own address on the provisioning network. It routes for
// the VMs, and dnsmasq and the image server listen on it.
var Gateway = nth(ProvisioningSubnet, 1)

// DataGateway is the lab's own address on DataVLAN. It routes nothing.
var DataGateway = nth(DataSubnet, 1)

// LeasePool is the first and the last address of DHCP's pool. No host has one of them.
var LeasePool = [2]netip.Addr{netip.MustParseAddr("10.77.64.100"), netip.MustParseAddr("10.77.64.200")}

// Decoy looks like one more BMC. Nobody has a reason to send it credentials.
var Decoy = netip.AddrPortFrom(nth(BMCSubnet, firstHost-1), BMCPort)

const (
	firstHost    = 100
	firstCluster = 10
)

// HostAddress returns the address that a host's first NIC leases. Hosts and NICs count from 0.
func HostAddress(host int) netip.Addr { return nth(ProvisioningSubnet, firstHost+host) }

// NICMAC returns the MAC address of one of a host's NICs.
func NICMAC(host, nic int) net.HardwareAddr {
	return net.HardwareAddr{0x52, 0x54, 0x00, 0xb7, byte(nic), byte(host)}
}

// OtherNIC returns the address of another NIC of the host that has address:
// 10.77.NIC.100 for the first host's. Any address that is no VM's stays as it is.
func OtherNIC(address netip.Addr, nic int) netip.Addr {
	if !ProvisioningSubnet.Contains(address) || simSubnet.Contains(address) {
		return address
	}
	bytes := address.As4()
	bytes[2] = byte(nic)
	return netip.AddrFrom4(bytes)
}

// BMCAddress returns where a host's BMC listens.
func BMCAddress(host int) netip.AddrPort {
	return netip.AddrPortFrom(nth(BMCSubnet, firstHost+host), BMCPort)
}

// SimAddress returns the address of a simulated host: 10.77.128.1 for the first.
func SimAddress(sim int) netip.Addr { return nthSim(simSubnet, sim) }

// SimMAC returns its MAC address.
func SimMAC(sim int) net.HardwareAddr {
	return net.HardwareAddr{0x52, 0x54, 0x00, 0xb8, byte(sim >> 8), byte(sim)}
}

// SimBMCAddress returns where its BMC listens.
func SimBMCAddress(sim int) netip.AddrPort {
	return netip.AddrPortFrom(nthSim(simBMCSubnet, sim), BMCPort)
}

// nthSim leaves out the last bytes that look like a network or a broadcast.
func nthSim(subnet netip.Prefix, sim int) netip.Addr {
	const perByte = 250
	bytes := subnet.Addr().As4()
	bytes[2], bytes[3] = bytes[2]+byte(sim/perByte), byte(1+sim%perByte)
	return netip.AddrFrom4(bytes)
}

// LoadBalancerAddress returns the address at which hosts reach a cluster's
// provider. Clusters count from 0.
func LoadBalancerAddress(cluster int) netip.Addr {
	return nth(LoadBalancerSubnet, firstCluster+cluster)
}

// nth returns the address in subnet whose last byte is n.
func nth(subnet netip.Prefix, n int) netip.Addr {
	bytes := subnet.Addr().AsSlice()
	bytes[len(bytes)-1] = byte(n)
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}
