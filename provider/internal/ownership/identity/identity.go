// Package identity tells one server from another. It is pure: it compares
// the identities of servers, as given by a BMC or by an inspector.
package identity

import (
	"cmp"
	"encoding/hex"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// maxNamedMACs bounds how many MAC addresses one message quotes.
const maxNamedMACs = 4

// placeholders are what firmware has for a value that nobody set, in lower case
// and without spaces or punctuation.
var placeholders = []string{
	"na", "none", "null", "empty", "unknown", "invalid", "default", "defaultstring", "oem", "tbd",
	"notspecified", "notavailable", "notapplicable", "notprovided", "notpresent", "notset", "notsettable", "unspecified", "unavailable",
	"tobefilledbyoem", "serial", "serialnumber", "systemserialnumber", "chassisserialnumber", "baseboardserialnumber",
	"sku", "skunumber", "systemsku", "systemskunumber",
	"12345678", "123456789", "1234567890", "0123456789", "01234567890123456789", "01234567890123456789ab", "0123456789abcdef", "sys1234567890",
	// The UUIDs of AMI's samples, and Dell's for a blank service tag.
	"03000200040005000006000700080009", "123456781234567890abcddeefaabbcc", "4c4c454400002010802080c04f202020",
}

var serviceTagForm = regexp.MustCompile(`^[0-9A-Za-z]{7}$`)

// Identity is one description of a server. Values that any server could have are
// left out. Its JSON form is stored in annotations.
type Identity struct {
	UUID         string `json:"uuid,omitempty"`
	SerialNumber string `json:"serialNumber,omitempty"`
	// ServiceTag is an SKU that is really a serial number. Any other SKU is a product number.
	ServiceTag string   `json:"serviceTag,omitempty"`
	SKU        string   `json:"sku,omitempty"`
	MACs       []string `json:"macs,omitempty"`
	// Address is the BMC that gave the identity. A report has none.
	Address string `json:"address,omitempty"`
}

// FromBMC returns the identity that the BMC at address gave.
func FromBMC(address string, details infrav1.HardwareDetails) Identity {
	id := Identity{
		UUID: unlessPlaceholder(details.UUID), SerialNumber: unlessPlaceholder(details.SerialNumber), SKU: unlessPlaceholder(details.SKU),
		MACs: ownMACs(details.MACAddresses), Address: address,
	}
	// Another maker's SKU is trusted only if nothing else could contradict it.
	if serviceTagForm.MatchString(id.SKU) && (strings.HasPrefix(normalize(details.Manufacturer), "dell") || len(id.Values()) == 0) {
		id.ServiceTag, id.SKU = id.SKU, ""
	}
	return id
}

// FromReport returns the identity that an inspector gave.
func FromReport(report wire.Report) Identity {
	var macs []string
	for _, nic := range report.NICs {
		macs = append(macs, nic.MACAddress)
	}
	return Identity{UUID: unlessPlaceholder(report.SystemUUID), SerialNumber: unlessPlaceholder(report.SerialNumber), MACs: ownMACs(macs)}
}

func unlessPlaceholder(text string) string {
	value := normalize(text)
	if value == "" || strings.Trim(value, value[:1]) == "" || slices.Contains(placeholders, value) || slices.Contains(placeholders, otherByteOrder(value)) {
		return ""
	}
	return strings.TrimSpace(text)
}

func ownMACs(texts []string) []string {
	var macs []string
	for _, text := range texts {
		if mac := MAC(text); mac != "" {
			macs = append(macs, mac)
		}
	}
	slices.Sort(macs)
	return slices.Compact(macs)
}

// MAC returns an Ethernet address in lower case with colons, or "" if no interface can have it.
func MAC(text string) string {
	mac, err := net.ParseMAC(strings.TrimSpace(text))
	// The lowest bit of the first byte marks a group address, such as broadcast.
	if err != nil || len(mac) != 6 || mac[0]&1 != 0 || slices.Equal(mac, make(net.HardwareAddr, 6)) {
		return ""
	}
	return mac.String()
}

// normalize drops the case and punctuation in which BMC and firmware may differ.
func normalize(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// otherByteOrder reverses the first three fields of a normalized UUID, which SMBIOS
// stores little-endian and not every BMC reverses. Other text stays as it is.
func otherByteOrder(uuid string) string {
	b, err := hex.DecodeString(uuid)
	if err != nil || len(b) != 16 {
		return uuid
	}
	slices.Reverse(b[:4])
	slices.Reverse(b[4:6])
	slices.Reverse(b[6:8])
	return hex.EncodeToString(b)
}

// The kinds of value that can distinguish a server.
const (
	uuids = iota
	serials
	macs
	kinds
)

// byKind returns the values in the form in which they are compared.
func (id Identity) byKind() (values [kinds][]string) {
	if uuid := normalize(id.UUID); uuid != "" {
		values[uuids] = []string{"uuid " + min(uuid, otherByteOrder(uuid))}
	}
	for _, serial := range []string{id.SerialNumber, id.ServiceTag} {
		if serial != "" {
			values[serials] = append(values[serials], "serial "+normalize(serial))
		}
	}
	values[macs] = id.MACs
	return values
}

// Values returns all that may distinguish the server, in the form in which it is
// compared. A MAC address is its own value.
func (id Identity) Values() []string {
	values := id.byKind()
	return slices.Concat(values[:]...)
}

// Complete returns id with the kinds of value that it lacks taken from other.
func (id Identity) Complete(other Identity) Identity {
	id.UUID = cmp.Or(id.UUID, other.UUID)
	id.SerialNumber = cmp.Or(id.SerialNumber, other.SerialNumber)
	if id.SKU == "" && id.ServiceTag == "" {
		id.SKU, id.ServiceTag = other.SKU, other.ServiceTag
	}
	if len(id.MACs) == 0 {
		id.MACs = other.MACs
	}
	return id
}

// String names the values, for a message.
func (id Identity) String() string {
	var parts []string
	for _, part := range [][2]string{
		{"UUID", id.UUID},
		{"serial number", id.SerialNumber},
		{"service tag", id.ServiceTag},
		{"SKU", id.SKU},
		{"MAC", strings.Join(id.MACs[:min(len(id.MACs), maxNamedMACs)], " ")},
	} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	if len(parts) == 0 {
		return "no UUID, serial number or MAC"
	}
	return strings.Join(parts, ", ")
}

// Equal reports whether two identities are the same in every field.
func (id Identity) Equal(other Identity) bool { return reflect.DeepEqual(id, other) }
