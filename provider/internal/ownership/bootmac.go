package ownership

import (
	"fmt"
	"slices"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// bootMACs returns the MACs from which a host may boot, and all by which it is known.
func bootMACs(host *infrav1.PhysicalHost) (boot, known []string) {
	known = Observed(host).MACs
	if mac := identity.MAC(host.Spec.BootMACAddress); mac != "" {
		return []string{mac}, append(known, mac)
	}
	return known, known
}

func within(macs, others []string) bool {
	return len(macs) > 0 && !slices.ContainsFunc(macs, func(mac string) bool { return !slices.Contains(others, mac) })
}

// BootMACClash returns a conflict if a network boot could not tell the host from another.
//
// A server that also has a MAC of its own is accepted, since
// a whole rack may list the same one for the link to the BMC.
func (s *Peers) BootMACClash() *Conflict {
	if s.host.UsesMedia() {
		return nil
	}
	conflict := func(mac, other string) *Conflict {
		return &Conflict{infrav1.DuplicateBootMACReason, s.host.Name, fmt.Sprintf(
			"has the boot MAC %s, and so has %s. Correct spec.bootMACAddress or the address of one, or delete one", mac, other)}
	}
	boot, known := bootMACs(s.host)
	for _, other := range slices.Concat(s.similar, s.duplicates) {
		itsBoot, itsKnown := bootMACs(other)
		switch {
		case provenDuplicates(s.host, other):
		case within(boot, itsKnown):
			return conflict(boot[0], "host "+s.name(other))
		case within(itsBoot, known) && slices.Contains(boot, itsBoot[0]):
			return conflict(itsBoot[0], "host "+s.name(other))
		}
	}
	if len(boot) > 0 && !slices.ContainsFunc(boot, func(mac string) bool { return !s.common[mac] }) {
		return conflict(boot[0], "many other hosts")
	}
	return nil
}

// provenDuplicates reports whether two hosts have their MACs in common only because they
// are of one server, as its UUID or serial number shows.
func provenDuplicates(a, b *infrav1.PhysicalHost) bool {
	first, second := identitiesOf(a)[0], identitiesOf(b)[0]
	bootMAC := identity.MAC(a.Spec.BootMACAddress)
	return (bootMAC == "" || bootMAC != identity.MAC(b.Spec.BootMACAddress)) &&
		!identity.Distinct(first, second) && identity.SameBoard(first, second)
}

// HostInUse returns the one of several hosts with a MAC that is claimed or has a job, if the rest are
// free and only register its server again. Otherwise nobody can tell who is booting.
func HostInUse(hosts []infrav1.PhysicalHost) *infrav1.PhysicalHost {
	i := slices.IndexFunc(hosts, func(h infrav1.PhysicalHost) bool { return h.Spec.ConsumerRef != nil })
	if i < 0 {
		i = slices.IndexFunc(hosts, func(h infrav1.PhysicalHost) bool { return JobOf(&h).Running() })
	}
	if i < 0 {
		i = slices.IndexFunc(hosts, func(h infrav1.PhysicalHost) bool { return JobOf(&h).Active() })
	}
	if i < 0 {
		return nil
	}
	for j := range hosts {
		if j != i && (hosts[j].Spec.ConsumerRef != nil || !provenDuplicates(&hosts[i], &hosts[j])) {
			return nil
		}
	}
	return &hosts[i]
}
