package redfish

import (
	"context"
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	// nicTimeout is short, because a probe keeps the host's commands waiting.
	nicTimeout = 10 * time.Second
	// nicsTime is how long a probe goes on asking for interfaces.
	nicsTime = 20 * time.Second
)

type nic struct {
	mac string
	ips []netip.Addr
}

// addInterfaces gives found the server's MAC and IP addresses.
//
// Many BMCs keep their inventory back while the server is off, or from an
// account with few rights, or fail over one card. They can still boot it. So an
// interface that gives no answer keeps its last one.
func (c *Client) addInterfaces(ctx context.Context, collection link, found *System) error {
	defer func(usual time.Duration) { c.transport.timeout = usual }(c.transport.timeout)
	c.transport.timeout = min(c.transport.timeout, nicTimeout)

	paths, err := c.members(ctx, collection)
	if dispensable(err) {
		found.NICsUnknown = true
		return nil
	}
	if err != nil {
		return err
	}
	nics, err := c.readInterfaces(ctx, paths)
	if err != nil {
		return err
	}
	c.memory.nics = nics

	var macs []string
	for _, path := range paths {
		if mac := nics[path].mac; mac != "" {
			macs = append(macs, mac)
		}
		found.IPs = append(found.IPs, nics[path].ips...)
	}
	slices.Sort(macs)
	found.Details.MACAddresses, found.IPs = slices.Compact(macs), found.IPs[:min(len(found.IPs), maxMembers)]
	// Some BMCs list nothing but blanks until the server has started. Given a
	// serial number, what is known of that server can safely stand.
	blank := collection != "" && len(macs)+len(found.IPs) == 0
	found.NICsUnknown = blank && (found.Details.SerialNumber != "" || len(nics) < len(paths))
	return nil
}

// readInterfaces asks first for those that it does not know, so that a BMC too
// slow for one probe is read in the course of several.
func (c *Client) readInterfaces(ctx context.Context, paths []string) (map[string]nic, error) {
	nics := map[string]nic{}
	var known, unknown []string
	for _, path := range paths {
		if last, ok := c.memory.nics[path]; ok {
			nics[path], known = last, append(known, path)
		} else {
			unknown = append(unknown, path)
		}
	}
	deadline := time.Now().Add(nicsTime)
	for _, path := range slices.Concat(unknown, known) {
		if !time.Now().Before(deadline) {
			break
		}
		switch read, err := c.readInterface(ctx, path); {
		case err == nil:
			nics[path] = read
		case !dispensable(err):
			return nil, err
		}
	}
	return nics, nil
}

func (c *Client) readInterface(ctx context.Context, path string) (nic, error) {
	var resource struct {
		MACAddress, PermanentMACAddress string
		IPv4Addresses, IPv6Addresses    []struct{ Address string }
	}
	if _, err := c.get(ctx, path, &resource); err != nil {
		return nic{}, err
	}
	read := nic{mac: parseMAC(resource.MACAddress)}
	if read.mac == "" {
		read.mac = parseMAC(resource.PermanentMACAddress)
	}
	for _, address := range slices.Concat(resource.IPv4Addresses, resource.IPv6Addresses) {
		text, _, _ := strings.Cut(strings.TrimSpace(address.Address), "/")
		if ip, err := netip.ParseAddr(text); err == nil && !ip.IsUnspecified() && len(read.ips) < maxMembers {
			read.ips = append(read.ips, ip.WithZone(""))
		}
	}
	return read, nil
}

// parseMAC reads an Ethernet address with any separators or none. The
// placeholders of all zeros and all ones give "", as does any other text.
func parseMAC(text string) string {
	groups := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(":-.", r) || unicode.IsSpace(r) })
	for i, group := range groups {
		if len(groups) == 6 && len(group) == 1 {
			groups[i] = "0" + group
		}
	}
	digits := strings.TrimPrefix(strings.Join(groups, ""), "0x")
	mac, err := hex.DecodeString(digits)
	if err != nil || len(mac) != 6 || strings.Trim(digits, "0") == "" || strings.Trim(digits, "f") == "" {
		return ""
	}
	return net.HardwareAddr(mac).String()
}
