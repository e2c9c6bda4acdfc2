package redfish

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/stmcginnis/gofish/redfish"
)

const (
	// nicTimeout is short, because a probe keeps the host's commands waiting.
	nicTimeout = 10 * time.Second
	// allNICsTimeout is how long a probe goes on asking for interfaces.
	allNICsTimeout = 20 * time.Second
)

// ethernetInterface is gofish's type without its UnmarshalJSON, which fails the
// whole resource on one mistyped property, such as "SpeedMbps": "N/A".
type ethernetInterface redfish.EthernetInterface

type nic struct {
	mac string
	ips []netip.Addr
}

// addInterfaces adds the server's MAC and IP addresses to found.
//
// Many BMCs hide the interfaces while the server is off or from an account with
// few rights, or fail on one card, and can still boot the server. So an interface
// that cannot be read keeps the addresses that it last had.
func (c *Client) addInterfaces(ctx context.Context, collection link, found *System) error {
	defer func(usual time.Duration) { c.transport.timeout = usual }(c.transport.timeout)
	c.transport.timeout = min(c.transport.timeout, nicTimeout)

	paths, err := c.members(ctx, collection)
	if isIgnorable(err) {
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
	c.cache.nics = nics

	var macs []string
	for _, path := range paths {
		if mac := nics[path].mac; mac != "" {
			macs = append(macs, mac)
		}
		found.IPs = append(found.IPs, nics[path].ips...)
	}
	slices.Sort(macs)
	found.Details.MACAddresses, found.IPs = slices.Compact(macs), found.IPs[:min(len(found.IPs), maxMembers)]
	// Some BMCs list only blank interfaces until the server has started. If a
	// serial number identifies the server, its known addresses can be kept.
	blank := collection != "" && len(macs)+len(found.IPs) == 0
	found.NICsUnknown = blank && (found.Details.SerialNumber != "" || len(nics) < len(paths))
	return nil
}

// readInterfaces reads the unknown interfaces first, so that a BMC that is too
// slow for one probe is read completely over several.
func (c *Client) readInterfaces(ctx context.Context, paths []string) (map[string]nic, error) {
	nics := map[string]nic{}
	var known, unknown []string
	for _, path := range paths {
		if last, ok := c.cache.nics[path]; ok {
			nics[path], known = last, append(known, path)
		} else {
			unknown = append(unknown, path)
		}
	}
	deadline := time.Now().Add(allNICsTimeout)
	for _, path := range slices.Concat(unknown, known) {
		if !time.Now().Before(deadline) {
			break
		}
		switch read, err := c.readInterface(ctx, path); {
		case err == nil:
			nics[path] = read
		case !isIgnorable(err):
			return nil, err
		}
	}
	return nics, nil
}

func (c *Client) readInterface(ctx context.Context, path string) (nic, error) {
	var resource ethernetInterface
	if _, err := c.get(ctx, path, &resource); err != nil {
		return nic{}, err
	}
	read := nic{mac: cmp.Or(parseMAC(resource.MACAddress), parseMAC(resource.PermanentMACAddress))}
	for _, v4 := range resource.IPv4Addresses {
		read.addIP(v4.Address)
	}
	for _, v6 := range resource.IPv6Addresses {
		read.addIP(v6.Address)
	}
	return read, nil
}

func (n *nic) addIP(text string) {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "/")
	if ip, err := netip.ParseAddr(text); err == nil && !ip.IsUnspecified() && len(n.ips) < maxMembers {
		n.ips = append(n.ips, ip.WithZone(""))
	}
}
