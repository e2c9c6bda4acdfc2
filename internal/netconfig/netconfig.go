// Package netconfig reads and writes the part of cloud-init's network-config, version 2,
// that servers need: ethernets, bonds and VLANs, with addresses, routes and DNS.
package netconfig

import (
	"bytes"
	"net"
	"net/netip"

	"go.yaml.in/yaml/v3"

	"github.com/beskar7-lab/beskar7/internal/staticip"
)

const version = 2

// Config is a server's interfaces, by their IDs. That of a bond or a VLAN is its name.
type Config struct {
	Ethernets map[string]Ethernet `yaml:"ethernets,omitempty"`
	Bonds     map[string]Bond     `yaml:"bonds,omitempty"`
	VLANs     map[string]VLAN     `yaml:"vlans,omitempty"`
	// Unsupported has the paths of the keys that Parse has left out, such as "bridges".
	Unsupported []string `yaml:"-"`
}

// Interface is what all kinds of interface have.
type Interface struct {
	// MACAddress replaces the interface's own.
	MACAddress     string         `yaml:"macaddress,omitempty"`
	MTU            int            `yaml:"mtu,omitempty"`
	DHCP4          bool           `yaml:"dhcp4,omitempty"`
	DHCP6          bool           `yaml:"dhcp6,omitempty"`
	DHCPIdentifier string         `yaml:"dhcp-identifier,omitempty"`
	Addresses      []netip.Prefix `yaml:"addresses,omitempty"`
	Routes         []Route        `yaml:"routes,omitempty"`
	Nameservers    Nameservers    `yaml:"nameservers,omitempty"`
}

// Ethernet is a NIC. Config.Pick finds it.
type Ethernet struct {
	Match Match `yaml:"match"`
	// SetName renames the NIC. Empty keeps the name that the OS gives it.
	SetName   string `yaml:"set-name,omitempty"`
	Interface `yaml:",inline"`
}

// Bond joins the ethernets with the IDs in Interfaces.
type Bond struct {
	Interfaces []string       `yaml:"interfaces"`
	Parameters BondParameters `yaml:"parameters,omitempty"`
	Interface  `yaml:",inline"`
}

// BondParameters have the kernel's words, such as "802.3ad", "fast" and "layer3+4".
type BondParameters struct {
	Mode               string       `yaml:"mode,omitempty"`
	LACPRate           string       `yaml:"lacp-rate,omitempty"`
	TransmitHashPolicy string       `yaml:"transmit-hash-policy,omitempty"`
	MIIMonitorInterval Milliseconds `yaml:"mii-monitor-interval,omitempty"`
}

// Milliseconds is a time that may be written as 100, 100ms or 1s.
type Milliseconds int

// VLAN is a tagged interface on the ethernet or bond with the ID in Link.
type VLAN struct {
	ID        int    `yaml:"id"`
	Link      string `yaml:"link"`
	Interface `yaml:",inline"`
}

// Route is a static route. A default route has a To of length 0.
type Route struct {
	To netip.Prefix
	// Via is the zero value for a destination on the link itself.
	Via    netip.Addr
	Metric int
	// OnLink means that Via is on the link, although it is in none of its subnets.
	OnLink bool
}

// Nameservers say how names are resolved.
type Nameservers struct {
	Addresses []netip.Addr `yaml:"addresses,omitempty"`
	Search    []string     `yaml:"search,omitempty"`
}

// Default brings up one NIC: with static, or by DHCP if that is nil. The NIC keeps the
// name that the OS gives it. With no MAC, it is the first.
func Default(mac net.HardwareAddr, static *staticip.Settings) Config {
	// The inspector is known to DHCP by its MAC, so the OS gets the same lease.
	nic := Interface{DHCP4: true, DHCPIdentifier: "mac"}
	if static != nil {
		nic = Interface{Addresses: []netip.Prefix{static.Address}}
		if static.Gateway.IsValid() {
			nic.AddRoute(Route{To: Everywhere(static.Gateway), Via: static.Gateway})
		}
		if static.DNS.IsValid() {
			nic.Nameservers.Addresses = []netip.Addr{static.DNS}
		}
	}
	return Config{Ethernets: map[string]Ethernet{"boot0": {Match: Match{MACAddress: mac.String()}, Interface: nic}}}
}

// Everywhere returns the destination of the default route in an address's family.
func Everywhere(family netip.Addr) netip.Prefix { return netip.PrefixFrom(family, 0).Masked() }

// AddRoute adds a route after the addresses have been set. The kernel refuses a gateway
// outside their subnets, as with a /32, unless it is told that the gateway is on the link.
func (i *Interface) AddRoute(route Route) {
	route.OnLink = route.Via.Is4() && !i.DHCP4 || route.Via.Is6() && !i.DHCP6 && !route.Via.IsLinkLocalUnicast()
	for _, address := range i.Addresses {
		route.OnLink = route.OnLink && !address.Contains(route.Via)
	}
	i.Routes = append(i.Routes, route)
}

// Render returns network-config, version 2. An OS needs the result of Config.Resolve
// rendered, since it knows only some fields of a Match.
func (c Config) Render() []byte {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	// It holds only texts, numbers and booleans, and the buffer takes any amount.
	_ = encoder.Encode(struct {
		Version int `yaml:"version"`
		Config  `yaml:",inline"`
	}{version, c})
	_ = encoder.Close()
	return text.Bytes()
}

type routeText struct {
	To     string `yaml:"to"`
	Via    string `yaml:"via,omitempty"`
	Metric int    `yaml:"metric,omitempty"`
	OnLink bool   `yaml:"on-link,omitempty"`
}

// MarshalYAML writes a default route as a prefix, since older cloud-init knows no "default".
func (r Route) MarshalYAML() (any, error) {
	text := routeText{To: r.To.String(), Metric: r.Metric, OnLink: r.OnLink}
	if r.Via.IsValid() {
		text.Via = r.Via.String()
	}
	return text, nil
}
