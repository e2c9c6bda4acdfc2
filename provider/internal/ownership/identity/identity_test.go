package identity

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

const (
	here, there = "https://bmc-1.localhost", "https://bmc-2.localhost"
	a, b, c     = "52:54:00:00:00:0a", "52:54:00:00:00:0b", "52:54:00:00:00:0c"
	u1, u2      = "4c4c4544-0035-3410-8050-c6c04f310001", "4c4c4544-0035-3410-8050-c6c04f310002"
	amiSample   = "03000200-0400-0500-0006-000700080009"
)

type details = infrav1.HardwareDetails

func at(address, uuid, serial string, macs ...string) Identity {
	return FromBMC(address, details{UUID: uuid, SerialNumber: serial, MACAddresses: macs})
}

func withSKU(address, maker, sku, serial string) Identity {
	return FromBMC(address, details{Manufacturer: maker, SKU: sku, SerialNumber: serial})
}

func node(name, serial string, macs ...string) Identity {
	return at(here+"/redfish/v1/Systems/"+name, "", serial, macs...)
}

func TestSame(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second Identity
		want          bool
	}{
		"a new address":                      {at(here, u1, "S1", a), at(there, u1, "S1", a), true},
		"a new address and a new NIC":        {at(here, "", "S1", a), at(there, "", "S1", b), true},
		"only the UUID, in capitals":         {at(here, u1, "S1", a), at(there, "4C4C4544-0035-3410-8050-C6C04F310001", "S2", b), true},
		"the UUID in the other byte order":   {at(here, u1, ""), at(there, "44454c4c-3500-1034-8050-c6c04f310001", ""), true},
		"only the MAC":                       {at(here, u1, "S1", a), at(there, u2, "S2", a), true},
		"one MAC of several, against it all": {at(here, u1, "S1", a, b), at(there, u2, "S2", a, c), false},
		"a neighbour":                        {at(here, u1, "S1", a), at(there, u2, "S2", b), false},
		"a neighbour at the same address":    {at(here, u1, "S1", a), at(here, u2, "S2", b), false},
		"a neighbour in the chassis":         {at(here, u1, "S1", a), at(there, u2, "S1", b), false},
		"a new board with the old serial":    {at(here, u1, "S1", a), at(here, u2, "S1", b), true},
		"a product number of Dell's":         {withSKU(here, "Dell Inc.", "210-AYCG-01", "S1"), withSKU(there, "Dell Inc.", "210-AYCG-01", "S2"), false},
		"placeholders":                       {at(here, amiSample, "Default string"), at(there, amiSample, "Default string"), false},
		"zeroes":                             {at(here, "00000000-0000-0000-0000-000000000000", "0000"), at(there, "00000000-0000-0000-0000-000000000000", "0000"), false},
		"Dell's service tag":                 {withSKU(here, "Dell Inc.", "F54P1G3", "BOARD1"), withSKU(there, "Dell Inc.", "F54P1G3", "BOARD2"), true},
		"a tag, and nothing else":            {withSKU(here, "", "F54P1G3", ""), withSKU(there, "", "F54P1G3", ""), true},
		"a product number like a tag":        {withSKU(here, "Contoso", "8675309", "S1"), withSKU(there, "Contoso", "8675309", "S2"), false},
		"a product number, and nothing else": {withSKU(here, "HPE", "P38411-B21", ""), withSKU(there, "HPE", "P38411-B21", ""), false},
		"another product at the address":     {withSKU(here, "HPE", "P38411-B21", ""), withSKU(here, "HPE", "P11111-B21", ""), false},
		"two nodes of a blade":               {node("Node0", "S1", a), node("Node1", "S1", b), false},
		"two nodes that list no MAC":         {node("Node0", "S1"), node("Node1", "S1"), false},
		"no identity, and one address":       {at(here, "", ""), at("https://BMC-1.localhost:443/redfish/v1/", "", ""), true},
		"no identity, and two addresses":     {at(here, "", ""), at(there, "", ""), false},
	} {
		assert.Equal(t, tc.want, Same(tc.first, tc.second, nil), name)
		assert.Equal(t, tc.want, Same(tc.second, tc.first, nil), name+", the other way round")
	}
}

func TestValuesThatTwoServersHaveProveNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second Identity
		duplicates    bool
	}{
		"a chassis's serial number": {at(here, "", "S1", a), at(there, "", "S1", b), false},
		"a cloned UUID":             {at(here, u1, "S1", a), at(there, u1, "S2", b), false},
		"a cloned MAC":              {at(here, "", "S1", a), at(there, "", "S2", a), false},
		"the link to the BMC":       {at(here, "", "", a, c), at(there, "", "", b, c), false},
		"one server":                {at(here, u1, "S1", a), at(there, u1, "S1", a), true},
		"before and after a repair": {at(here, u1, "", a), at(there, u1, "", b), true},
		"with its NICs unlisted":    {at(here, "", "S1", a), at(there, "", "S1"), true},
	} {
		shared := Shared{}
		shared.AddFrom([][]Identity{{tc.first}, {tc.second}})
		assert.Equal(t, tc.duplicates, Same(tc.first, tc.second, shared), name)
	}

	shared := Shared{}
	shared.AddFrom([][]Identity{{at(here, "", "S1", a), at(here, "", "S1", b)}})
	assert.Empty(t, shared, "one host's NIC was replaced")
}

func TestDisowns(t *testing.T) {
	report := func(serial string, macs ...string) Identity {
		r := wire.Report{SerialNumber: serial}
		for _, mac := range macs {
			r.NICs = append(r.NICs, wire.NIC{MACAddress: mac})
		}
		return FromReport(r)
	}
	bmc := func(serial string, macs ...string) Identity { return at(here, "", serial, macs...) }
	const blank, group = "00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff"
	for name, tc := range map[string]struct {
		bmc, report Identity
		bootMAC     string
		shared      Shared
		want        bool
	}{
		"nothing to compare":              {bmc: bmc("S1"), report: report("", a)},
		"serials agree":                   {bmc: bmc("ab-12", a), report: report(" AB12 ", b)},
		"one MAC agrees":                  {bmc: bmc("S1", a, b), report: report("S2", "52-54-00-00-00-0B", c)},
		"serials differ":                  {bmc: bmc("S1"), report: report("S2", a), want: true},
		"MACs differ":                     {bmc: bmc("", a), report: report("S2", b), want: true},
		"UUIDs differ":                    {bmc: at(here, u1, ""), report: FromReport(wire.Report{SystemUUID: u2}), want: true},
		"a placeholder accuses nobody":    {bmc: bmc("To Be Filled By O.E.M."), report: report("S2")},
		"a placeholder excuses nobody":    {bmc: bmc("0000000", a), report: report("0000000", b), want: true},
		"nor does a blank or group MAC":   {bmc: bmc("S1", blank, group), report: report("S2", blank, group), want: true},
		"nor does a chassis's serial":     {bmc: bmc("CH-1", a), report: report("CH-1", b), shared: Shared{"serial ch1": true}, want: true},
		"which alone accuses nobody":      {bmc: bmc("CH-1"), report: report("CH-1", b), shared: Shared{"serial ch1": true}},
		"the serial is Dell's SKU":        {bmc: withSKU(here, "Dell Inc.", "F54P1G3", "BOARD1"), report: report("F54P1G3", a)},
		"the serial is another's SKU":     {bmc: withSKU(here, "Contoso", "X-12345", "BOARD1"), report: report("X-12345", a)},
		"the boot MAC":                    {bmc: bmc("S1"), report: report("S2", a), bootMAC: a},
		"a boot MAC that is not reported": {bmc: bmc("S1"), report: report("S2", a), bootMAC: b, want: true},
		"a neighbour's boot MAC":          {bmc: bmc("S1", a), report: report("S2", b), bootMAC: b, want: true},
	} {
		assert.Equal(t, tc.want, FromOtherServer(tc.bmc, tc.report, tc.bootMAC, tc.shared), name)
	}
}

func TestALocationShowsNoLogin(t *testing.T) {
	assert.Equal(t, "https://bmc.localhost/redfish/v1", at("https://admin:secret@bmc.localhost/redfish/v1?key=secret", "", "").Location())
}
