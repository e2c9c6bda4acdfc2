package network

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
)

// Device is a NIC, a bond or a VLAN, before it has an address.
type Device struct {
	Name string
	// MAC and MTU replace its own, if they are set.
	MAC string
	MTU int
	// Members and Bond are set for a bond.
	Members []string
	Bond    netconfig.BondParameters
	// Parent and VLAN are set for a VLAN.
	Parent string
	VLAN   int
}

// plan is the IPv4 part of a network-config, on particular NICs.
type plan struct {
	// devices each come after those that they are made of.
	devices []Device
	// static has an entry for each address, and dhcp one with no address for each interface that asks for it.
	static, dhcp []Config
}

// plans returns each way in which a config fits the NICs. There are several only if it
// has one ethernet, and does not say which NIC that is.
func plans(config netconfig.Config, nics []hardware.NIC, bootMAC string) (all []plan, err error) {
	reported := hardware.WithDevices(wire.Report{}, nil, nics).NICs
	picked, err := config.Pick(reported, bootMAC)
	if err != nil {
		return nil, err
	}
	if len(config.Ethernets) != 1 {
		return []plan{newPlan(config, picked)}, nil
	}
	for _, nic := range reported {
		if picked, err := config.Pick([]wire.NIC{nic}, bootMAC); err == nil {
			all = append(all, newPlan(config, picked))
		}
	}
	return all, nil
}

// newPlan names bonds and VLANs itself, since the kernel may have given their names to others.
func newPlan(config netconfig.Config, picked map[string]wire.NIC) (p plan) {
	names, nics := map[string]string{}, map[string]string{}
	var dns []netip.Addr
	add := func(id, nic string, device Device, settings netconfig.Interface) {
		names[id], nics[id] = device.Name, nic
		device.MAC, device.MTU = settings.MACAddress, settings.MTU
		p.devices = append(p.devices, device)
		p.addAddresses(Config{Interface: device.Name, NIC: nic}, settings)
		dns = append(dns, slices.DeleteFunc(slices.Clone(settings.Nameservers.Addresses), netip.Addr.Is6)...)
	}
	for _, id := range slices.Sorted(maps.Keys(config.Ethernets)) {
		add(id, picked[id].Name, Device{Name: picked[id].Name}, config.Ethernets[id].Interface)
	}
	for i, id := range slices.Sorted(maps.Keys(config.Bonds)) {
		bond := config.Bonds[id]
		device := Device{Name: fmt.Sprint("b7bond", i), Bond: bond.Parameters}
		for _, member := range bond.Interfaces {
			device.Members = append(device.Members, names[member])
		}
		add(id, device.Members[0], device, bond.Interface)
	}
	for _, id := range slices.Sorted(maps.Keys(config.VLANs)) {
		vlan := config.VLANs[id]
		parent := names[vlan.Link]
		add(id, nics[vlan.Link], Device{Name: fmt.Sprint(parent, ".", vlan.ID), Parent: parent, VLAN: vlan.ID}, vlan.Interface)
	}
	for _, configs := range [][]Config{p.static, p.dhcp} {
		for i := range configs {
			configs[i].DNS = dns
		}
	}
	return p
}

// addAddresses gives an interface's routes to the address that is set last, since they may need any.
func (p *plan) addAddresses(config Config, settings netconfig.Interface) {
	var last *Config
	for _, address := range settings.Addresses {
		if address.Addr().Is4() {
			p.static = append(p.static, config)
			last = &p.static[len(p.static)-1]
			last.Address = address
		}
	}
	if settings.DHCP4 {
		p.dhcp = append(p.dhcp, config)
		last = &p.dhcp[len(p.dhcp)-1]
	}
	for _, route := range settings.Routes {
		switch {
		case last == nil || !route.To.Addr().Is4():
		case route.To.Bits() == 0 && route.Via.IsValid() && route.Metric == 0:
			last.Gateway = route.Via
		default:
			last.Routes = append(last.Routes, route)
		}
	}
}

// main returns the static address through which the manager is likeliest to be reached.
func (p plan) main() Config {
	return p.static[max(0, slices.IndexFunc(p.static, Config.hasDefaultRoute))]
}

// hasIPv4 reports whether a config gives the inspector, which knows no IPv6, any address.
func hasIPv4(config netconfig.Config) bool {
	p := newPlan(config, nil)
	return len(p.static)+len(p.dhcp) > 0
}
