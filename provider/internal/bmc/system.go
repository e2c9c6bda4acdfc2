package bmc

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/stmcginnis/gofish/redfish"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

const (
	// maxTextSize bounds each string of a BMC's that ends up in a status.
	maxTextSize = 256
	// maxListedSystems bounds the systems that a message names.
	maxListedSystems = 8
)

// System is what a probe learns about a server.
type System struct {
	PowerState string
	Details    infrav1.HardwareDetails
	IPs        []netip.Addr
	// NICsUnknown means that the BMC would not list the interfaces this time,
	// so that Details.MACAddresses and IPs say nothing.
	NICsUnknown bool
}

// computerSystem is the part of the Redfish resource that the provider uses.
type computerSystem struct {
	Manufacturer, Model, SerialNumber string

	PowerState         redfish.PowerState
	Status             struct{ Health, HealthRollup, State string }
	EthernetInterfaces link
	Boot               struct {
		bootOverride
		AllowedTargets []redfish.BootSourceOverrideTarget `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	}
	Settings struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions  struct {
		Reset struct {
			Target string `json:"target"`
		} `json:"#ComputerSystem.Reset"`
	}

	etag string
}

// system reads the ComputerSystem afresh.
func (c *Client) system(ctx context.Context) (*computerSystem, error) {
	var err error
	if c.systemPath == "" {
		if c.systemPath, err = c.findSystem(ctx); err != nil {
			return nil, err
		}
	}
	system := &computerSystem{}
	if system.etag, err = c.get(ctx, c.systemPath, system); err != nil {
		return nil, err
	}
	if system.PowerState == "" && system.Actions.Reset.Target == "" {
		return nil, queryFailed("%s on the BMC at %s has neither a power state nor a reset action. Point the address at a ComputerSystem",
			clip(c.systemPath), c.transport.origin)
	}
	return system, nil
}

// findSystem returns the BMC's only system. Among several it does not guess,
// since the wrong guess would power off somebody else's server.
func (c *Client) findSystem(ctx context.Context) (string, error) {
	var root struct{ Systems link }
	if _, err := c.get(ctx, serviceRoot+"/", &root); err != nil {
		return "", err
	}
	systems, err := c.members(ctx, root.Systems.URI)
	switch {
	case err != nil:
		return "", err
	case len(systems) == 0:
		return "", queryFailed("The BMC at %s lists no ComputerSystem. Check the address and the rights of the account", c.transport.origin)
	case len(systems) == 1:
		return systems[0], nil
	}
	slices.Sort(systems)
	var listed []string
	for _, uri := range systems[:min(len(systems), maxListedSystems)] {
		listed = append(listed, clip(uri))
	}
	return "", queryFailed("The BMC at %s manages %d systems. Add the path of one to the address, such as: %s",
		c.transport.origin, len(systems), strings.Join(listed, ", "))
}

// probe reads the server's state and identity.
func (c *Client) probe(ctx context.Context) (System, error) {
	system, err := c.system(ctx)
	if err != nil {
		return System{}, err
	}
	found := System{
		PowerState: clip(string(system.PowerState)),
		Details: infrav1.HardwareDetails{
			Manufacturer: clip(system.Manufacturer),
			Model:        clip(system.Model),
			SerialNumber: clip(system.SerialNumber),
			Status: infrav1.HardwareStatus{
				Health:       clip(system.Status.Health),
				HealthRollup: clip(system.Status.HealthRollup),
				State:        clip(system.Status.State),
			},
		},
	}
	found.Details.MACAddresses, found.IPs, err = c.interfaces(ctx, system.EthernetInterfaces.URI)
	// Many BMCs keep their inventory back while the server is off, or from an
	// account with few rights. They can still boot it.
	if Declined(err) || hasStatus(err, http.StatusForbidden) {
		found.NICsUnknown, err = true, nil
	}
	return found, err
}

func (c *Client) interfaces(ctx context.Context, collection string) (macs []string, ips []netip.Addr, err error) {
	uris, err := c.members(ctx, collection)
	if err != nil {
		return nil, nil, err
	}
	for _, uri := range uris {
		var nic struct {
			MACAddress, PermanentMACAddress string
			IPv4Addresses, IPv6Addresses    []struct{ Address string }
		}
		if _, err := c.get(ctx, uri, &nic); hasStatus(err, http.StatusNotFound) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		mac, err := net.ParseMAC(strings.TrimSpace(cmp.Or(nic.MACAddress, nic.PermanentMACAddress)))
		if err == nil && len(mac) == 6 && !slices.Equal(mac, make(net.HardwareAddr, 6)) {
			macs = append(macs, mac.String())
		}
		for _, address := range slices.Concat(nic.IPv4Addresses, nic.IPv6Addresses) {
			if ip, err := netip.ParseAddr(address.Address); err == nil && len(ips) < maxMembers {
				ips = append(ips, ip.WithZone(""))
			}
		}
	}
	slices.Sort(macs)
	return slices.Compact(macs), ips, nil
}

// clip makes text from a BMC short and printable.
func clip(text string) string {
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, text))
	return strings.ToValidUTF8(text[:min(len(text), maxTextSize)], "")
}
