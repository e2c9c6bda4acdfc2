package access

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/publicsuffix"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The widest networks that an entry may cover.
const (
	shortestIPv4Prefix = 8
	shortestIPv6Prefix = 32
)

// allowList holds the destinations to which a Secret may be sent. Matching is
// done on text alone: whoever controls DNS must not be able to widen the list.
type allowList struct {
	networks []netip.Prefix
	names    []string
	// suffixes are the wildcard entries without their "*", as in ".bmc.example.com".
	suffixes []string
}

// parseAllowList reads entries separated by commas or white space. One bad
// entry makes the list invalid. The error gives its position and never its text,
// because whoever can read the host may not be allowed to read the Secret.
func parseAllowList(text string) (allowList, error) {
	entries := strings.FieldsFunc(text, func(r rune) bool {
		return r == ',' || isBlank(r)
	})
	if len(entries) == 0 {
		return allowList{}, errors.New("it is missing or empty")
	}
	var list allowList
	for i, entry := range entries {
		if err := list.add(entry); err != nil {
			return allowList{}, fmt.Errorf("entry %d %w", i+1, err)
		}
	}
	return list, nil
}

func (l *allowList) add(entry string) error {
	if ip, err := netip.ParseAddr(entry); err == nil {
		if ip.Zone() != "" {
			return errors.New("has an IPv6 zone")
		}
		ip = ip.Unmap()
		l.networks = append(l.networks, netip.PrefixFrom(ip, ip.BitLen()))
		return nil
	}
	if network, err := netip.ParsePrefix(entry); err == nil {
		return l.addNetwork(network)
	}

	domain, wildcard := strings.CutPrefix(entry, "*.")
	name, ok := canonicalName(domain)
	if !ok {
		return errors.New(explainBadEntry(entry))
	}
	if !wildcard {
		l.names = append(l.names, name)
		return nil
	}
	if suffix, _ := publicsuffix.PublicSuffix(name); suffix == name {
		return errors.New("is a wildcard directly over a public suffix")
	}
	l.suffixes = append(l.suffixes, "."+name)
	return nil
}

// explainBadEntry explains an entry of no known form, without quoting it.
func explainBadEntry(entry string) string {
	switch {
	case strings.ContainsAny(entry, quotes):
		return "has quotes around or in it"
	case strings.ContainsAny(entry, "[]"):
		return "has brackets"
	case strings.Contains(entry, ";"):
		return "has a semicolon (separate entries with commas or white space)"
	case entry == "-", strings.HasPrefix(entry, "#"):
		return "is a list marker or a comment"
	case !isASCII(entry):
		return "has a character outside ASCII, which may be invisible"
	}
	return "is not an IP address, a CIDR, a DNS name or *.<DNS name> (leave out scheme and port)"
}

func (l *allowList) addNetwork(network netip.Prefix) error {
	shortest := shortestIPv6Prefix
	if network.Addr().Is4() {
		shortest = shortestIPv4Prefix
	}
	switch {
	case network.Addr().Is4In6():
		return errors.New("is an IPv4-mapped CIDR")
	case network.Bits() < shortest:
		return fmt.Errorf("has a prefix shorter than /%d", shortest)
	}
	l.networks = append(l.networks, network)
	return nil
}

// allows reports whether the list covers host, which has no port or brackets.
func (l allowList) allows(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Zone() == "" && slices.ContainsFunc(l.networks, func(network netip.Prefix) bool { return network.Contains(ip.Unmap()) })
	}
	name, ok := canonicalName(host)
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	return ok && (slices.Contains(l.names, name) || slices.ContainsFunc(l.suffixes, hasSuffix))
}

// canonicalName returns a DNS name in lower case. Text whose last label is a
// number is a mistyped IP address and no name. Names are resolved as absolute,
// so a final dot changes nothing.
func canonicalName(text string) (string, bool) {
	if !isASCII(text) {
		return "", false
	}
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	lastLabel := name[strings.LastIndexByte(name, '.')+1:]
	numeric := strings.Trim(lastLabel, "0123456789") == ""
	return name, !numeric && len(validation.IsDNS1123Subdomain(name)) == 0
}

// isASCII guards each comparison of names. Outside ASCII, two names that differ
// only in case can belong to different hosts.
func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
