package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// linkMonitorInterval is set on every bond. The kernel's default is never to notice a dead link.
const linkMonitorInterval netconfig.Milliseconds = 100

// Config fills the record's Network, which must be set, with the host's addresses. Its NICs are not picked yet.
func (r Record) Config(host string) (netconfig.Config, error) {
	nics, err := r.configure(host)
	if err != nil {
		return netconfig.Config{}, err
	}
	config := netconfig.Config{Ethernets: selectors(r.Network), Bonds: map[string]netconfig.Bond{}, VLANs: map[string]netconfig.VLAN{}}
	for _, bond := range r.Network.Bonds {
		var members []string
		for _, name := range bond.Interfaces {
			members = append(members, string(name))
		}
		config.Bonds[string(bond.Name)] = netconfig.Bond{Interface: *nics[bond.Name], Interfaces: members, Parameters: netconfig.BondParameters{
			Mode: bond.Mode, LACPRate: bond.LACPRate, TransmitHashPolicy: bond.TransmitHashPolicy, MIIMonitorInterval: linkMonitorInterval,
		}}
	}
	for _, vlan := range r.Network.VLANs {
		config.VLANs[string(vlan.Name)] = netconfig.VLAN{Interface: *nics[vlan.Name], ID: int(vlan.ID), Link: string(vlan.Link)}
	}
	for id, ethernet := range config.Ethernets {
		ethernet.Interface = *nics[infrav1.InterfaceName(id)]
		config.Ethernets[id] = ethernet
	}
	return config, nil
}

// Render returns the network-config of the OS, with NICs from the host's report.
func (r Record) Render(host *infrav1.PhysicalHost) ([]byte, error) {
	config, err := r.Config(host.Name)
	if err != nil {
		return nil, err
	}
	if config, err = config.Resolve(cmp.Or(host.Status.InspectionReport, &infrav1.InspectionReport{}).NICs, BootMAC(host)); err != nil {
		return nil, err
	}
	return config.Render(), nil
}

// Misfits reports whether a host's stored report shows that it lacks the NICs for the settings.
func (s Settings) Misfits(host *infrav1.PhysicalHost) bool {
	if s.Network == nil || host.Status.InspectionReport == nil {
		return false
	}
	_, err := netconfig.Config{Ethernets: selectors(s.Network)}.Pick(host.Status.InspectionReport.NICs, BootMAC(host))
	return err != nil
}

// BootMAC returns that of the NIC which the inspector last used, or else the host's own word for it.
func BootMAC(host *infrav1.PhysicalHost) string {
	report := cmp.Or(host.Status.InspectionReport, &infrav1.InspectionReport{})
	if report.BootMACAddress != "" {
		return report.BootMACAddress
	}
	// The original's inspector does not name the NIC, but gives only that one an address.
	for _, nic := range report.NICs {
		if len(nic.IPAddresses) > 0 {
			return nic.MACAddress
		}
	}
	return strings.ReplaceAll(host.Spec.BootMACAddress, "-", ":")
}

func selectors(network *infrav1.Network) map[string]netconfig.Ethernet {
	ethernets := map[string]netconfig.Ethernet{}
	for _, ethernet := range network.Ethernets {
		match := ethernet.Match
		ethernets[string(ethernet.Name)] = netconfig.Ethernet{SetName: string(ethernet.Name), Match: netconfig.Match{
			AnyMAC: match.MACAddresses, Name: match.Name, Driver: match.Driver,
			MinMbps: int(match.MinSpeedMbps), MaxMbps: int(match.MaxSpeedMbps), Boot: match.Boot,
		}}
	}
	return ethernets
}

// configure returns the addresses, routes, DNS and MTU of each interface.
func (r Record) configure(host string) (map[infrav1.InterfaceName]*netconfig.Interface, error) {
	held := map[infrav1.InterfaceName][]Address{}
	for _, want := range r.Wants(host) {
		address, ok := r.Find(want)
		if !ok {
			return nil, fmt.Errorf("the host holds no address for %s", cmp.Or(want.Interface, "the staticIP"))
		}
		held[want.Interface] = append(held[want.Interface], address)
	}
	all, nics := interfaces(r.Network), map[infrav1.InterfaceName]*netconfig.Interface{}
	// routed says, by whether the family is IPv4, that it has a default route.
	routed := map[bool]bool{}
	for _, spec := range all {
		nic, err := configureOne(spec, held[spec.Name], r.Network.DNS)
		if err != nil {
			return nil, err
		}
		nics[spec.Name], routed[true], routed[false] = nic, routed[true] || spec.DHCP4, routed[false] || spec.DHCP6
		for _, route := range nic.Routes {
			routed[route.To.Addr().Is4()] = routed[route.To.Addr().Is4()] || route.To.Bits() == 0
		}
	}
	for _, spec := range all {
		for _, address := range held[spec.Name] {
			if gateway := address.Gateway; gateway.IsValid() && !routed[gateway.Is4()] {
				nics[spec.Name].AddRoute(netconfig.Route{To: netconfig.Everywhere(gateway), Via: gateway})
				routed[gateway.Is4()] = true
			}
		}
	}
	raiseMTUs(r.Network, nics)
	return nics, nil
}

func configureOne(spec infrav1.Interface, held []Address, dns *infrav1.DNS) (*netconfig.Interface, error) {
	nic := &netconfig.Interface{MTU: int(spec.MTU), DHCP4: spec.DHCP4, DHCP6: spec.DHCP6}
	if spec.DHCP4 {
		nic.DHCPIdentifier = "mac"
	}
	for _, address := range held {
		nic.Addresses = append(nic.Addresses, address.Address)
	}
	// The CRD has checked the texts.
	for _, route := range spec.Routes {
		to, _ := netip.ParsePrefix(string(route.To))
		via, _ := netip.ParseAddr(string(route.Via))
		if !via.IsValid() {
			i := slices.IndexFunc(held, func(a Address) bool { return a.Gateway.IsValid() && a.Gateway.Is4() == to.Addr().Is4() })
			if i < 0 {
				return nil, fmt.Errorf("the route to %s needs a via, since no pool gives %s a gateway of that family", route.To, spec.Name)
			}
			via = held[i].Gateway
		}
		nic.AddRoute(netconfig.Route{To: to.Masked(), Via: via, Metric: int(route.Metric)})
	}
	if dns != nil && (len(held) > 0 || spec.DHCP4 || spec.DHCP6) {
		nic.Nameservers.Search = dns.Search
		for _, text := range dns.Servers {
			server, _ := netip.ParseAddr(string(text))
			nic.Nameservers.Addresses = append(nic.Nameservers.Addresses, server)
		}
	}
	return nic, nil
}

// raiseMTUs gives each link room for the frames of what it carries, which the kernel would else refuse.
func raiseMTUs(network *infrav1.Network, nics map[infrav1.InterfaceName]*netconfig.Interface) {
	const defaultMTU = 1500
	for _, vlan := range network.VLANs {
		if link, mtu := nics[vlan.Link], int(vlan.MTU); link != nil && mtu > cmp.Or(link.MTU, defaultMTU) {
			link.MTU = mtu
		}
	}
	for _, bond := range network.Bonds {
		for _, name := range bond.Interfaces {
			if member := nics[name]; member != nil {
				member.MTU = cmp.Or(nics[bond.Name].MTU, member.MTU)
			}
		}
	}
}

// MachineAddresses returns those of a host's OS. The host's own are mostly the inspector's
// lease, so they are left out if the OS does not ask DHCP.
func MachineAddresses(host *infrav1.PhysicalHost) []clusterv1.MachineAddress {
	record := Of(host)
	if !record.Current(host) {
		return host.Status.Addresses
	}
	var ips []netip.Addr
	for _, want := range record.Wants(host.Name) {
		// The staticIP is the OS's only by default.
		inOS := want.Interface != "" || record.Network == nil && host.Spec.NetworkDataSecretRef == ""
		if held, ok := record.Find(want); ok && inOS {
			ips = append(ips, held.Address.Addr())
		}
	}
	addresses := lifecycle.MachineAddresses(ips)
	if record.Network == nil || slices.ContainsFunc(interfaces(record.Network), func(i infrav1.Interface) bool { return i.DHCP4 || i.DHCP6 }) {
		for _, address := range host.Status.Addresses {
			if !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}
