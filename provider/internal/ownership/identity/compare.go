package identity

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

// Shared holds values that several servers are known to have. They prove nothing.
type Shared map[string]bool

// AddFrom adds the values that the identities show to be shared. Each element has the
// identities of one host, which may differ among themselves as parts are replaced.
func (s Shared) AddFrom(hosts [][]Identity) {
	for i, identities := range hosts {
		for _, a := range identities {
			values := a.Values()
			for _, b := range slices.Concat(hosts[:i]...) {
				common := slices.DeleteFunc(b.Values(), func(v string) bool { return s[v] || !slices.Contains(values, v) })
				if len(common) > 0 && Distinct(a, b) {
					for _, value := range common {
						s[value] = true
					}
				}
			}
		}
	}
}

// comparison is how two identities compare, for each kind of value.
type comparison struct {
	// agrees means that they have a value in common that is not shared.
	agrees [kinds]bool
	// differs means that none does, and that each has a value which the other lacks.
	differs [kinds]bool
}

func compare(a, b Identity, shared Shared) (c comparison) {
	first, second := a.byKind(), b.byKind()
	var ownValues [kinds]bool
	for kind := range kinds {
		c.agrees[kind] = slices.ContainsFunc(first[kind], func(v string) bool { return !shared[v] && slices.Contains(second[kind], v) })
		ownValues[kind] = hasOwn(first[kind], second[kind]) && hasOwn(second[kind], first[kind])
		c.differs[kind] = !c.agrees[kind] && ownValues[kind]
	}
	// The nodes of a blade are systems of one BMC, and may have its serial number.
	if otherSystem(a, b) {
		c.agrees[serials] = false
	}
	// One MAC among others does not outweigh all the rest: cards are moved, and
	// the link from a server to its BMC can have the same MAC in every server.
	if c.differs[uuids] && c.differs[serials] && ownValues[macs] {
		c.agrees[macs] = false
	}
	return c
}

func hasOwn(values, others []string) bool {
	return slices.ContainsFunc(values, func(v string) bool { return !slices.Contains(others, v) })
}

func count(flags [kinds]bool) (n int) {
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}

// Same reports whether two BMCs' identities are of one server: a distinguishing
// value agrees, or nothing differs and the address is the same.
func Same(a, b Identity, shared Shared) bool {
	c := compare(a, b, shared)
	// A chassis has one serial number for all its nodes, which need not all be registered.
	if c.differs[uuids] && c.differs[macs] && !SameAddress(a, b) {
		return false
	}
	otherProduct := a.SKU != "" && b.SKU != "" && normalize(a.SKU) != normalize(b.SKU)
	return count(c.agrees) > 0 || count(c.differs) == 0 && !otherProduct && SameAddress(a, b)
}

// SameUUID reports whether the UUIDs alone show that two identities are of one server.
func SameUUID(a, b Identity, shared Shared) bool { return compare(a, b, shared).agrees[uuids] }

// SameBoard reports whether two identities agree in more than their MACs.
func SameBoard(a, b Identity) bool {
	c := compare(a, b, nil)
	return c.agrees[uuids] || c.agrees[serials]
}

// OmitsAll reports whether an identity has no kind of value that an earlier one had, which had some.
func OmitsAll(now, earlier Identity) bool {
	has, had := now.byKind(), earlier.byKind()
	for kind := range kinds {
		if len(has[kind]) > 0 && len(had[kind]) > 0 {
			return false
		}
	}
	return len(earlier.Values()) > 0
}

// Distinct reports whether the identities of two hosts show two servers, so that
// the values which they have in common are shared. That is so if more kinds of
// value differ than agree. A tie goes to the UUID, which is made to be unique.
// A MAC in common does not make one server of two that have MACs of their own.
func Distinct(a, b Identity) bool {
	c := compare(a, b, nil)
	if !SameBoard(a, b) && hasOwn(a.MACs, b.MACs) && hasOwn(b.MACs, a.MACs) {
		return true
	}
	lead := count(c.differs) - count(c.agrees)
	return lead > 0 || lead == 0 && !c.agrees[uuids] && (count(c.differs) > 0 || otherSystem(a, b))
}

// FromOtherServer reports whether a report came from another server than the BMC's:
// something differs, and nothing agrees. The firmware's serial number may be the
// BMC's SKU. bootMAC is typed by an operator, and can be wrong, so it
// counts against one kind of value that differs and not against two.
func FromOtherServer(bmc, report Identity, bootMAC string, shared Shared) bool {
	if report.SerialNumber != "" && normalize(report.SerialNumber) == normalize(bmc.SKU) {
		bmc.ServiceTag = bmc.SKU
	}
	c, tolerated := compare(bmc, report, shared), 0
	if slices.Contains(report.MACs, bootMAC) && !shared[bootMAC] {
		tolerated = 1
	}
	return count(c.agrees) == 0 && count(c.differs) > tolerated
}

// AddressKeys returns the BMC that gave the identity, and its system, in a form that can
// be compared. Two identities from the same address have the first in common.
func (id Identity) AddressKeys() []string {
	service, system := splitAddress(id.Address)
	return []string{service, service + systemMark + system}
}

const systemMark = " system "

// IsSystem reports whether key is the second of AddressKeys.
func IsSystem(key string) bool { return strings.Contains(key, systemMark) }

// Location returns the address without what could be a login, for a message.
func (id Identity) Location() string {
	u, err := url.Parse(id.Address)
	if err != nil {
		return "a malformed address"
	}
	return fmt.Sprintf("%.200s", u.Scheme+"://"+u.Host+u.EscapedPath())
}

// splitAddress returns the system that an address picks too, or "" if it picks none.
func splitAddress(address string) (service, system string) {
	address = strings.ToLower(strings.TrimSpace(address))
	u, err := url.Parse(address)
	if err != nil {
		return address, ""
	}
	prefix, rest, _ := strings.Cut(strings.TrimRight(u.Path, "/"), "/redfish/v1")
	_, system, _ = strings.Cut(rest, "/systems/")
	return strings.TrimPrefix(access.Origin(u), u.Scheme) + prefix, system
}

// SameAddress reports whether two identities came from one place. It cannot tell
// that a name and an IP address lead to one BMC.
func SameAddress(a, b Identity) bool {
	return a.AddressKeys()[0] == b.AddressKeys()[0] && !otherSystem(a, b)
}

// otherSystem reports whether both addresses pick a system, and not the same one.
func otherSystem(a, b Identity) bool {
	_, first := splitAddress(a.Address)
	_, second := splitAddress(b.Address)
	return first != "" && second != "" && first != second
}
