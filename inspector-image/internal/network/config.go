package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

// Config is the IPv4 settings of one interface.
type Config struct {
	Interface string
	Address   netip.Prefix
	// Gateway is the zero value where there is none.
	Gateway netip.Addr
	DNS     []netip.Addr
	// MTU is 0 to keep the driver's.
	MTU int
}

func (c Config) String() string {
	text := c.Address.String() + " on " + c.Interface
	if c.Gateway.IsValid() {
		text += ", gateway " + c.Gateway.String()
	}
	return text
}

func (c Config) resolvConf() []byte {
	var text []byte
	for _, server := range c.DNS {
		text = fmt.Appendln(text, "nameserver", server)
	}
	return text
}

// parseStatic reads the value of beskar7.ip.
func parseStatic(text string) (Config, error) {
	malformed := fmt.Errorf("beskar7.ip is %q; set staticIP to <ip>::[<gateway>]:<mask or prefix>[:<dns>]", text)
	fields := strings.Split(text, ":")
	if len(fields) < 4 || len(fields) > 5 || fields[1] != "" {
		return Config{}, malformed
	}
	address, err := netip.ParseAddr(fields[0])
	config := Config{Address: netip.PrefixFrom(address, prefixLength(fields[3]))}
	if err != nil || !config.Address.IsValid() {
		return Config{}, malformed
	}
	if fields[2] != "" {
		if config.Gateway, err = netip.ParseAddr(fields[2]); err != nil {
			return Config{}, malformed
		}
	}
	if len(fields) == 5 {
		server, err := netip.ParseAddr(fields[4])
		if err != nil {
			return Config{}, malformed
		}
		config.DNS = []netip.Addr{server}
	}
	return config, nil
}

// prefixLength reads "24" or "255.255.255.0", and gives -1 for anything else.
func prefixLength(text string) int {
	if length, err := strconv.Atoi(text); err == nil {
		return length
	}
	if length, bits := net.IPMask(net.ParseIP(text).To4()).Size(); bits != 0 {
		return length
	}
	return -1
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
	config := Config{Address: netip.PrefixFrom(address, length)}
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

// ipv4 gives the zero value for no address, and for 0.0.0.0.
func ipv4(ip net.IP) netip.Addr {
	if ip.IsUnspecified() {
		return netip.Addr{}
	}
	address, _ := netip.AddrFromSlice(ip.To4())
	return address
}
