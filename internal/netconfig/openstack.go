package netconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

type networkData struct {
	Links    []link    `json:"links"`
	Networks []network `json:"networks"`
	Services []service `json:"services"`
}

type link struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Name string `json:"name,omitempty"`
	MAC  string `json:"ethernet_mac_address,omitempty"`
	MTU  int    `json:"mtu,omitempty"`

	BondLinks      []string     `json:"bond_links,omitempty"`
	BondMode       string       `json:"bond_mode,omitempty"`
	BondMIIMon     Milliseconds `json:"bond_miimon,omitempty"`
	BondHashPolicy string       `json:"bond_xmit_hash_policy,omitempty"`
	BondLACPRate   string       `json:"bond_lacp_rate,omitempty"`

	VLANLink string `json:"vlan_link,omitempty"`
	VLANID   int    `json:"vlan_id,omitempty"`
	// VLANMAC is a pointer because cloud-init needs the key on a VLAN, even with no value.
	VLANMAC *string `json:"vlan_mac_address,omitempty"`
}

type network struct {
	ID        string       `json:"id"`
	NetworkID string       `json:"network_id"`
	Link      string       `json:"link"`
	Type      string       `json:"type"`
	Address   netip.Addr   `json:"ip_address,omitzero"`
	Netmask   string       `json:"netmask,omitempty"`
	Routes    []route      `json:"routes,omitempty"`
	DNS       []netip.Addr `json:"dns_nameservers,omitempty"`
	Search    []string     `json:"dns_search,omitempty"`

	subnet netip.Prefix
}

type route struct {
	Network netip.Addr `json:"network"`
	Netmask string     `json:"netmask"`
	Gateway netip.Addr `json:"gateway"`
	Metric  int        `json:"metric,omitempty"`
}

type service struct {
	Type    string     `json:"type"`
	Address netip.Addr `json:"address"`
}

// IsOpenStack reports whether network data have the form of network_data.json.
func IsOpenStack(data []byte) bool {
	var native struct{ Links []json.RawMessage }
	return json.Unmarshal(data, &native) == nil && native.Links != nil
}

// ToOpenStack turns network data into OpenStack's network_data.json. Data that have that
// form already are returned as they are.
func ToOpenStack(data []byte) ([]byte, error) {
	if IsOpenStack(data) {
		return data, nil
	}
	config, err := Parse(data)
	if err != nil {
		return nil, err
	}
	return config.OpenStack()
}

// OpenStack renders network_data.json. It fails rather than leave something out.
func (c Config) OpenStack() ([]byte, error) {
	data, lost := networkData{Links: []link{}, Networks: []network{}, Services: []service{}}, slices.Clone(c.Unsupported)
	for _, id := range sorted(c.Ethernets) {
		ethernet := c.Ethernets[id]
		l := link{ID: id, Type: "phy", Name: ethernet.SetName, MAC: ethernet.Match.MACAddress}
		if l.MAC == "" {
			if l.Name = ethernet.Match.Name; l.Name == "" || strings.ContainsAny(l.Name, "*?[") || ethernet.SetName != "" {
				lost = append(lost, "ethernets."+id+".match without a macaddress")
			}
		}
		if ethernet.MACAddress != "" {
			lost = append(lost, "ethernets."+id+".macaddress")
		}
		lost = append(lost, data.add(l, ethernet.Interface)...)
	}
	for _, id := range sorted(c.Bonds) {
		bond := c.Bonds[id]
		lost = append(lost, data.add(link{
			ID: id, Type: "bond", Name: id, MAC: c.macOf(id), BondLinks: bond.Interfaces, BondMode: bond.Parameters.Mode,
			BondMIIMon: bond.Parameters.MIIMonitorInterval, BondHashPolicy: bond.Parameters.TransmitHashPolicy, BondLACPRate: bond.Parameters.LACPRate,
		}, bond.Interface)...)
	}
	for _, id := range sorted(c.VLANs) {
		vlan := c.VLANs[id]
		mac := cmp.Or(vlan.MACAddress, c.macOf(vlan.Link))
		lost = append(lost, data.add(link{ID: id, Type: "vlan", Name: id, VLANLink: vlan.Link, VLANID: vlan.ID, VLANMAC: &mac}, vlan.Interface)...)
	}
	if len(lost) > 0 {
		return nil, fmt.Errorf("network_data.json cannot express %s; leave that out, or give the network data in OpenStack's form", strings.Join(lost, ", "))
	}
	return json.MarshalIndent(data, "", "  ")
}

// add appends a link and its networks, and returns what they cannot hold.
func (d *networkData) add(l link, nic Interface) (lost []string) {
	l.MTU = nic.MTU
	d.Links = append(d.Links, l)
	var networks []network
	for _, address := range nic.Addresses {
		kind := "ipv6"
		if address.Addr().Is4() {
			kind = "ipv4"
		}
		networks = append(networks, network{Type: kind, Address: address.Addr(), Netmask: netmask(address), subnet: address})
	}
	if nic.DHCP4 {
		networks = append(networks, network{Type: "ipv4_dhcp", subnet: Everywhere(netip.IPv4Unspecified())})
	}
	if nic.DHCP6 {
		networks = append(networks, network{Type: "ipv6_dhcp", subnet: Everywhere(netip.IPv6Unspecified())})
	}
	for _, r := range nic.Routes {
		i := slices.IndexFunc(networks, func(n network) bool { return n.subnet.Contains(r.Via) })
		if i < 0 {
			i = slices.IndexFunc(networks, func(n network) bool { return n.subnet.Addr().Is4() == r.To.Addr().Is4() })
		}
		if i < 0 || !r.Via.IsValid() {
			lost = append(lost, fmt.Sprintf("the route to %s on %s, which needs a gateway and an address of its family", r.To, l.ID))
			continue
		}
		networks[i].Routes = append(networks[i].Routes, route{Network: r.To.Addr(), Netmask: netmask(r.To), Gateway: r.Via, Metric: r.Metric})
	}
	for _, n := range networks {
		n.ID, n.Link = fmt.Sprintf("network%d", len(d.Networks)), l.ID
		n.NetworkID, n.DNS, n.Search = n.ID, nic.Nameservers.Addresses, nic.Nameservers.Search
		d.Networks = append(d.Networks, n)
	}
	for _, server := range nic.Nameservers.Addresses {
		if s := (service{"dns", server}); !slices.Contains(d.Services, s) {
			d.Services = append(d.Services, s)
		}
	}
	return lost
}

func netmask(prefix netip.Prefix) string {
	mask, _ := netip.AddrFromSlice(net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen()))
	return mask.String()
}
