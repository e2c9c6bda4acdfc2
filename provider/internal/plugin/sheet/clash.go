package sheet

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Clash is a value that two hosts share and must not. First and Second are their indexes.
type Clash struct {
	First, Second int
	What          string
}

// Clashes compares names, addresses and boot MACs as the provider does. Hosts may
// share a BMC if each picks another of its systems.
func Clashes(hosts []*infrav1.PhysicalHost) (clashes []Clash) {
	seen := map[[2]string]int{}
	earlier := func(kind, value string, i int) (first int, found bool) {
		if first, found = seen[[2]string{kind, value}]; !found && value != "" {
			seen[[2]string{kind, value}] = i
		}
		return first, found
	}
	server := func(i int) identity.Identity {
		return identity.Identity{Address: hosts[i].Spec.RedfishConnection.Address}
	}
	for i, host := range hosts {
		if first, found := earlier("name", host.Name, i); found {
			clashes = append(clashes, Clash{first, i, "name, " + host.Name})
		}
		if own := server(i); own.Address != "" {
			keys := own.AddressKeys()
			first, found := earlier("BMC", keys[0], i)
			if same, sameSystem := earlier("system", keys[1], i); sameSystem {
				first = same
			}
			if found && identity.SameAddress(server(first), own) {
				clashes = append(clashes, Clash{first, i, "BMC address, " + own.Location()})
			}
		}
		mac := identity.MAC(host.Spec.BootMACAddress)
		if first, found := earlier("MAC", mac, i); found {
			clashes = append(clashes, Clash{first, i, "boot MAC, " + mac})
		}
	}
	return clashes
}
