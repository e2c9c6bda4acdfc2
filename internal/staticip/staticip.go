// Package staticip parses a machine's staticIP. The manager and the inspector share it, so
// they accept the same values.
package staticip

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Form is what Parse reads.
const Form = "<ip>::[<gateway>]:<mask or prefix>[:<dns>]"

// Settings are those of one interface.
type Settings struct {
	Address netip.Prefix
	// Gateway and DNS are the zero value where there is none.
	Gateway, DNS netip.Addr
}

// Parse reads text of the Form. As on the kernel's own command line, numbers are
// decimal even with leading zeros, and 0.0.0.0 stands for none.
func Parse(text string) (Settings, error) {
	fields := strings.Split(text, ":")
	if len(fields) < 4 || len(fields) > 5 || fields[1] != "" {
		return Settings{}, errors.New("its fields are wrong")
	}
	address, err := parseAddress(fields[0])
	if err != nil {
		return Settings{}, err
	}
	if address.IsUnspecified() || address.IsMulticast() {
		return Settings{}, fmt.Errorf("%s cannot be a host's address", address)
	}
	s := Settings{Address: netip.PrefixFrom(address, prefixLength(fields[3]))}
	if !s.Address.IsValid() {
		return Settings{}, fmt.Errorf("%q is no netmask or prefix length", fields[3])
	}
	if s.Gateway, err = parseOptional(fields[2]); err != nil {
		return Settings{}, err
	}
	if s.Gateway == address {
		return Settings{}, errors.New("a host cannot be its own gateway")
	}
	if len(fields) == 5 {
		s.DNS, err = parseOptional(fields[4])
	}
	return s, err
}

func parseOptional(text string) (netip.Addr, error) {
	if text == "" {
		return netip.Addr{}, nil
	}
	address, err := parseAddress(text)
	if address.IsUnspecified() {
		return netip.Addr{}, nil
	}
	return address, err
}

func parseAddress(text string) (netip.Addr, error) {
	var octets [4]byte
	parts := strings.Split(text, ".")
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 8)
		if err != nil || len(parts) != len(octets) {
			return netip.Addr{}, fmt.Errorf("%q is no IPv4 address", text)
		}
		octets[i] = byte(n)
	}
	return netip.AddrFrom4(octets), nil
}

// prefixLength reads "24" or "255.255.255.0", and gives -1 for anything else.
func prefixLength(text string) int {
	if length, err := strconv.ParseUint(text, 10, 8); err == nil {
		return int(length)
	}
	mask, _ := parseAddress(text) // An invalid address gives a mask of 0 bits.
	if length, bits := net.IPMask(mask.AsSlice()).Size(); bits != 0 {
		return length
	}
	return -1
}
