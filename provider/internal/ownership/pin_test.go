package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// unpinned is a claimed host whose status shows server S1, and whose report has these values.
func unpinned(name string, state infrav1.HostState, serial, mac string) *infrav1.PhysicalHost {
	h := host(name, "", "S1", a)
	fixture.Claim(h, fixture.Machine("ns", name))
	h.Status.State = state
	h.Status.InspectionReport = &infrav1.InspectionReport{Report: wire.Report{SerialNumber: serial, NICs: []wire.NIC{{MACAddress: mac}}}}
	return h
}

func TestAClaimWithNoPinIsForTheServerWhoseReportWasAccepted(t *testing.T) {
	for name, tc := range map[string]struct {
		host *infrav1.PhysicalHost
		want string
	}{
		"the address was edited since":          {unpinned("x", infrav1.StateReady, "S2", b), "S2"},
		"the firmware has a serial of its own":  {unpinned("x", infrav1.StateReady, "S2", a), "S1"},
		"the report is that of an earlier run":  {unpinned("x", infrav1.StateInUse, "S2", b), "S1"},
		"the report has not been judged as yet": {unpinned("x", infrav1.StateInspecting, "S2", b), "S1"},
	} {
		assert.Equal(t, tc.want, ownership.PinOf(tc.host, nil).SerialNumber, name)
	}
}

func TestAStatusFromBeforeThePinDoesNotHoldUpTheServerThatItDescribes(t *testing.T) {
	misaddressed, neighbour := unpinned("x", infrav1.StateReady, "S2", b), unpinned("y", infrav1.StateReady, "S1", a)
	ownership.PinOf(misaddressed, nil).Store(&misaddressed.ObjectMeta)
	assert.Nil(t, peers(t, neighbour, misaddressed)[0].InUse())
}
