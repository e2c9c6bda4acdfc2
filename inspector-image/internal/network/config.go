package network

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"

	"github.com/beskar7-lab/beskar7/internal/netconfig"
)

// Config is the IPv4 settings of one interface.
type Config struct {
	Interface string
	// NIC is the first NIC below a bond or a VLAN. Empty means Interface.
	NIC     string
	Address netip.Prefix
	// Gateway is the zero value where there is none.
	Gateway netip.Addr
	Routes  []netconfig.Route
	DNS     []netip.Addr
	// MTU is 0 to keep the driver's.
	MTU int
	// RenewAfter is 0 for an address that does not expire.
	RenewAfter time.Duration

	lease *nclient4.Lease
}

func (c Config) String() string {
	text := c.Address.String() + " on " + c.Interface
	if c.Gateway.IsValid() {
		text += ", gateway " + c.Gateway.String()
	}
	return text
}

// IsOn reports whether the address is on that NIC, or on a bond or a VLAN that stands on it.
func (c Config) IsOn(nic string) bool { return nic == cmp.Or(c.NIC, c.Interface) }

func (c Config) hasDefaultRoute() bool {
	return c.Gateway.IsValid() || slices.ContainsFunc(c.Routes, func(r netconfig.Route) bool { return r.To.Bits() == 0 })
}

func (c Config) resolvConf() []byte {
	var text []byte
	for _, server := range c.DNS {
		text = fmt.Appendln(text, "nameserver", server)
	}
	return text
}

// fromLease reads a DHCP server's acknowledgement.
func fromLease(ack *dhcpv4.DHCPv4) (Config, error) {
	const smallestMTU = 576
	address := ipv4(ack.YourIPAddr)
	if !address.IsValid() {
		return Config{}, errors.New("the DHCP server's answer holds no address")
	}
	length, bits := ack.SubnetMask().Size()
	if bits == 0 {
		length, _ = ack.YourIPAddr.DefaultMask().Size()
	}
	config := Config{Address: netip.PrefixFrom(address, length), RenewAfter: renewAfter(ack)}
	if routers := ack.Router(); len(routers) > 0 {
		config.Gateway = ipv4(routers[0])
	}
	for _, ip := range ack.DNS() {
		if server := ipv4(ip); server.IsValid() {
			config.DNS = append(config.DNS, server)
		}
	}
	if mtu, err := dhcpv4.GetUint16(dhcpv4.OptionInterfaceMTU, ack.Options); err == nil && mtu >= smallestMTU {
		config.MTU = int(mtu)
	}
	return config, nil
}

// renewAfter is half of the lease's time, or less if the server asks for that.
func renewAfter(ack *dhcpv4.DHCPv4) time.Duration {
	const minInterval = 10 * time.Second
	lifetime := ack.IPAddressLeaseTime(0)
	if lifetime == 0 || lifetime == dhcpv4.MaxLeaseTime {
		return 0
	}
	return max(minInterval, min(lifetime/2, ack.IPAddressRenewalTime(lifetime)))
}

// ipv4 gives the zero value for no address, and for 0.0.0.0.
func ipv4(ip net.IP) netip.Addr {
	if ip.IsUnspecified() {
		return netip.Addr{}
	}
	address, _ := netip.AddrFromSlice(ip.To4())
	return address
}
