package machine

import (
	"context"
	"net"
	"slices"
	"strings"
	"unicode"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// placeholders are what firmware has for a serial number that nobody set, in
// lower case and without spaces or punctuation.
var placeholders = []string{
	"na", "none", "null", "empty", "unknown", "invalid", "default", "defaultstring", "oem", "tbd",
	"notspecified", "notavailable", "notapplicable", "notprovided", "notpresent", "notset", "unspecified", "unavailable",
	"tobefilledbyoem", "serial", "serialnumber", "systemserialnumber", "chassisserialnumber", "baseboardserialnumber",
	"12345678", "123456789", "1234567890", "0123456789", "01234567890123456789", "0123456789abcdef", "sys1234567890",
}

// identity is what tells one server from another, by one witness's account.
// Values that any server could have are left out.
type identity struct {
	serial string
	macs   []string
}

func identityByBMC(host *infrav1.PhysicalHost) identity {
	return newIdentity(host.Status.HardwareDetails.SerialNumber, host.Status.HardwareDetails.MACAddresses)
}

func identityByReport(report wire.Report) identity {
	var macs []string
	for _, nic := range report.NICs {
		macs = append(macs, nic.MACAddress)
	}
	return newIdentity(report.SerialNumber, macs)
}

func newIdentity(serial string, macs []string) identity {
	var id identity
	if bare := bareSerial(serial); bare != "" && strings.Trim(bare, bare[:1]) != "" && !slices.Contains(placeholders, bare) {
		id.serial = strings.TrimSpace(serial)
	}
	for _, text := range macs {
		mac, err := net.ParseMAC(strings.TrimSpace(text))
		// The lowest bit of the first byte marks a group address, such as broadcast.
		if err == nil && len(mac) == 6 && mac[0]&1 == 0 && !slices.Equal(mac, make(net.HardwareAddr, 6)) {
			id.macs = append(id.macs, mac.String())
		}
	}
	return id
}

// bareSerial drops the case and punctuation in which BMC and firmware may differ.
func bareSerial(serial string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, serial)
}

func (id identity) serials() []string {
	if id.serial == "" {
		return nil
	}
	return []string{bareSerial(id.serial)}
}

// all returns every value in the form in which it is compared.
func (id identity) all() []string { return slices.Concat(id.serials(), id.macs) }

// contradicts reports whether the two are of different servers: something
// differs, and nothing agrees. Agreement on a shared value counts for nothing.
func (id identity) contradicts(other identity, shared []string) bool {
	differs := false
	for _, kind := range [][2][]string{{id.serials(), other.serials()}, {id.macs, other.macs}} {
		var own [2]int
		for side, values := range kind {
			for _, value := range values {
				switch common := slices.Contains(kind[1-side], value); {
				case !common:
					own[side]++
				case !slices.Contains(shared, value):
					return false
				}
			}
		}
		differs = differs || own[0] > 0 && own[1] > 0
	}
	return differs
}

func (id identity) String() string {
	var parts []string
	if id.serial != "" {
		parts = append(parts, "serial number "+id.serial)
	}
	if len(id.macs) > 0 {
		parts = append(parts, "MAC "+strings.Join(id.macs[:min(len(id.macs), maxNamed)], ", "))
	}
	return strings.Join(parts, " and ")
}

// checkReporter fails the machine if the report is from another server than its own.
func (p *pass) checkReporter(ctx context.Context, report wire.Report) error {
	host := p.host
	expected, reported := identityByBMC(host), identityByReport(report)
	shared, err := p.sharedIdentifiers(ctx, expected)
	if err != nil {
		return err
	}
	if expected.contradicts(reported, shared) {
		return p.fail(infrav1.InspectionFailedReason,
			"The report for host %s came from another server: the BMC has %s, the report has %s. Check the host's BMC address and boot MAC",
			host.Name, expected, reported)
	}
	return nil
}

// sharedIdentifiers returns those of an identity that another host has too, as
// the blades of one chassis may.
func (p *pass) sharedIdentifiers(ctx context.Context, id identity) ([]string, error) {
	var shared []string
	for _, value := range id.all() {
		var hosts infrav1.PhysicalHostList
		if err := p.lookUp(ctx, &hosts, p.host.Namespace, hostsByIdentifier, value); err != nil {
			return nil, err
		}
		if len(hosts.Items) > 1 {
			shared = append(shared, value)
		}
	}
	return shared, nil
}
