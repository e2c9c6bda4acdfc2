package netconfig

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// maxListed bounds how many NICs an error names.
const maxListed = 32

// Match describes a NIC. All fields that are set must fit. Name and Driver are shell patterns.
type Match struct {
	MACAddress string `yaml:"macaddress,omitempty"`
	Name       string `yaml:"name,omitempty"`
	Driver     string `yaml:"driver,omitempty"`

	// The rest is this project's addition. It lets the inspector pick the NICs of a server
	// that has never sent a report, and needs the network to send one.

	// AnyMAC has shell patterns, of which one must fit.
	AnyMAC  []string `yaml:"any-macaddress,omitempty"`
	MinMbps int      `yaml:"min-speed,omitempty"`
	MaxMbps int      `yaml:"max-speed,omitempty"`
	// Boot is true for the NIC that booted, and false for any other.
	Boot *bool `yaml:"boot,omitempty"`
}

func (m Match) fits(nic wire.NIC, bootMAC string) bool {
	hasMAC := func(pattern string) bool { return glob(strings.ToLower(pattern), strings.ToLower(nic.MACAddress)) }
	speed := mbps(nic.Speed)
	return nic.MACAddress != "" && hasMAC(m.MACAddress) && glob(m.Name, nic.Name) && glob(m.Driver, nic.Driver) &&
		(len(m.AnyMAC) == 0 || slices.ContainsFunc(m.AnyMAC, hasMAC)) &&
		speed >= m.MinMbps && (m.MaxMbps == 0 || speed > 0 && speed <= m.MaxMbps) &&
		(m.Boot == nil || bootMAC == "" || *m.Boot == strings.EqualFold(nic.MACAddress, bootMAC))
}

func glob(pattern, text string) bool {
	ok, _ := path.Match(cmp.Or(pattern, "*"), text) // A malformed pattern fits nothing.
	return ok
}

// mbps reads a report's speed, such as "10000Mbps" or "2.5 Gbps". It is 0 if unknown.
func mbps(speed string) int {
	unit := strings.TrimLeft(speed, "0123456789. ")
	number, _ := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(speed, unit)), 64)
	if strings.HasPrefix(strings.ToUpper(unit), "G") {
		number *= 1000
	}
	return int(number)
}

// Pick gives each ethernet a NIC of its own, and returns them by the ethernets' IDs. Earlier IDs
// get earlier NICs. If bootMAC is empty, Match.Boot counts for nothing. Its error names the NICs.
func (c Config) Pick(nics []wire.NIC, bootMAC string) (map[string]wire.NIC, error) {
	holders := make([]string, len(nics))
	// An ethernet that finds all its NICs taken moves a holder on to another, if there is one.
	var place func(id string, tried []bool) bool
	place = func(id string, tried []bool) bool {
		for _, free := range []bool{true, false} {
			for i, nic := range nics {
				if tried[i] || (holders[i] == "") != free || !c.Ethernets[id].Match.fits(nic, bootMAC) {
					continue
				}
				if tried[i] = true; free || place(holders[i], tried) {
					holders[i] = id
					return true
				}
			}
		}
		return false
	}
	for _, id := range sorted(c.Ethernets) {
		if place(id, make([]bool, len(nics))) {
			continue
		}
		problem := "no NIC fits the ethernet %q"
		if slices.ContainsFunc(nics, func(nic wire.NIC) bool { return c.Ethernets[id].Match.fits(nic, bootMAC) }) {
			problem = "the NICs that fit the ethernet %q are needed for others"
		}
		return nil, fmt.Errorf(problem+"; the NICs are: %s", id, describe(nics, bootMAC))
	}
	picked := map[string]wire.NIC{}
	for i, id := range holders {
		if id != "" {
			picked[id] = nics[i]
		}
	}
	return picked, nil
}

// Resolve returns a copy in which each ethernet is matched by its MAC alone, since an OS has
// other names and drivers than the inspector. A bond gets the MAC of its first ethernet, or
// the OS would make one up that DHCP does not know.
func (c Config) Resolve(nics []wire.NIC, bootMAC string) (Config, error) {
	picked, err := c.Pick(nics, bootMAC)
	if err != nil {
		return Config{}, err
	}
	c.Ethernets, c.Bonds = maps.Clone(c.Ethernets), maps.Clone(c.Bonds)
	for id, ethernet := range c.Ethernets {
		ethernet.Match = Match{MACAddress: strings.ToLower(picked[id].MACAddress)}
		c.Ethernets[id] = ethernet
	}
	for id, bond := range c.Bonds {
		bond.MACAddress = c.macOf(id)
		c.Bonds[id] = bond
	}
	return c, nil
}

// macOf returns the MAC that an ethernet or a bond will have, or "" if that is not known.
func (c Config) macOf(id string) string {
	bond := c.Bonds[id]
	if len(bond.Interfaces) > 0 {
		id = bond.Interfaces[0]
	}
	return cmp.Or(bond.MACAddress, c.Ethernets[id].MACAddress, c.Ethernets[id].Match.MACAddress)
}

func describe(nics []wire.NIC, bootMAC string) string {
	var texts []string
	for _, nic := range nics[:min(len(nics), maxListed)] {
		text := fmt.Sprintf("%s (%s, %s, %s", nic.Name, nic.MACAddress, cmp.Or(nic.Driver, "unknown driver"), cmp.Or(nic.Speed, "no link or unknown speed"))
		if bootMAC != "" && strings.EqualFold(nic.MACAddress, bootMAC) {
			text += ", booted"
		}
		texts = append(texts, text+")")
	}
	if len(nics) > maxListed {
		texts = append(texts, fmt.Sprintf("and %d more", len(nics)-maxListed))
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}
