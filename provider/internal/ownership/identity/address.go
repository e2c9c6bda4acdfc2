package identity

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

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
