package lifecycle

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
)

func listing(ips ...string) event {
	return func(in *Input) {
		in.BMC = &redfish.Observation{}
		for _, ip := range ips {
			in.BMC.System.IPs = append(in.BMC.System.IPs, netip.MustParseAddr(ip))
		}
	}
}

func addressesOf(status infrav1.PhysicalHostStatus) (ips []string) {
	for _, address := range status.Addresses {
		ips = append(ips, address.Address)
	}
	return ips
}

func TestUnusableAddressesGiveWayToThoseOfTheReport(t *testing.T) {
	linkLocal, leased := listing("169.254.3.1", "fe80::1"), reportOf("fe80::2/64", "192.0.2.9/24")
	for name, tc := range map[string]struct {
		events []event
		want   []string
	}{
		"link-local":             {[]event{linkLocal, leased}, []string{"192.0.2.9"}},
		"at the next probe too":  {[]event{linkLocal, leased, down, linkLocal, unprobed}, []string{"192.0.2.9"}},
		"other placeholders":     {[]event{listing("127.0.0.1", "255.255.255.255", "ff02::1", "::ffff:169.254.0.1"), leased}, []string{"192.0.2.9"}},
		"a report on loopback":   {[]event{linkLocal, report}, []string{"127.0.0.9"}},
		"a later report":         {[]event{linkLocal, leased, down, reportOf("192.0.2.10")}, []string{"192.0.2.10"}},
		"nothing better":         {[]event{linkLocal, reportOf("fe80::2")}, []string{"169.254.3.1", "fe80::1"}},
		"the BMC has a good one": {[]event{listing("fe80::1", "2001:db8::1"), leased}, []string{"fe80::1", "2001:db8::1"}},
		"it learns of one":       {[]event{linkLocal, leased, listing("192.0.2.1")}, []string{"192.0.2.1"}},
		"it agrees with a past one": {
			[]event{listing("192.0.2.9"), leased, down, reportOf("192.0.2.10")}, []string{"192.0.2.9"},
		},
	} {
		assert.Equal(t, tc.want, addressesOf(after(t, append([]event{up, claim}, tc.events...)...)), name)
	}
}

func TestWhatTheBMCListsIsKeptApartFromTheReport(t *testing.T) {
	listed := listing("192.0.2.1")
	withheld := func(in *Input) { in.BMC = &redfish.Observation{System: redfish.System{NICsUnknown: true}} }
	for name, tc := range map[string]struct {
		events []event
		want   []string
	}{
		"listed":                 {[]event{listed, unprobed}, []string{"192.0.2.1"}},
		"only reported":          {[]event{up, claim, report}, nil},
		"listed no more":         {[]event{listed, claim, up}, nil},
		"claimed, in an outage":  {[]event{listed, claim, down}, []string{"192.0.2.1"}},
		"claimed, and withheld":  {[]event{listed, claim, withheld}, []string{"192.0.2.1"}},
		"released, in an outage": {[]event{listed, claim, down, release}, nil},
		"free, and withheld":     {[]event{listed, withheld}, nil},
	} {
		assert.Equal(t, tc.want, after(t, tc.events...).HardwareDetails.IPAddresses, name)
	}
}

func TestAServerThatCannotBeBootedIsNotAvailable(t *testing.T) {
	unbootable := func(in *Input) {
		in.BMC = &redfish.Observation{System: redfish.System{PowerState: "On", BootProblem: redfish.BootProblem{Reason: infrav1.RedfishQueryFailedReason, Message: "no Pxe"}, Details: infrav1.HardwareDetails{SerialNumber: "SN"}}}
	}
	for from, way := range ways {
		status := after(t, append(way[:len(way):len(way)], unbootable)...)
		if from&(inspecting|deploying|ready|runFailure) != 0 {
			assert.Equal(t, from, stageOf(&status))
		} else {
			assert.Equal(t, bmcError, stageOf(&status))
			assert.Equal(t, "no Pxe", status.ErrorMessage)
		}
		assert.Equal(t, "no Pxe", meta.FindStatusCondition(status.Conditions, infrav1.RedfishConnectionReadyCondition).Message)
		assert.Equal(t, "SN", status.HardwareDetails.SerialNumber)
	}
	assert.Equal(t, infrav1.StateAvailable, after(t, unbootable, up).State)
	assert.Equal(t, infrav1.StateReady, after(t, together(moved, unbootable)).State)
}

func TestAnOutageKeepsItsFirstMessage(t *testing.T) {
	const stored = `no answer. The BMC said: "Busy at 12:00"`
	failing := func(reason, message string) event {
		return func(in *Input) { in.BMC = &redfish.Observation{Err: &redfish.Error{Reason: reason, Message: message}} }
	}
	outage := failing(infrav1.BMCUnreachableReason, stored)
	assert.Equal(t, stored, after(t, outage, unprobed, down).ErrorMessage)
	assert.Equal(t, "no answer", after(t, outage, up, down).ErrorMessage)
	assert.Equal(t, "elsewhere", after(t, outage, failing(infrav1.BMCUnreachableReason, "elsewhere")).ErrorMessage)
}
