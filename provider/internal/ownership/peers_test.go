package ownership_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

const a, b, usb = "52:54:00:00:00:0a", "52:54:00:00:00:0b", "52:54:00:00:00:ee"

// host has a BMC of its own, which gives the serial number and the MACs.
func host(name, bootMAC, serial string, macs ...string) *infrav1.PhysicalHost {
	h := fixture.Host("ns", name)
	h.Spec.RedfishConnection.Address, h.Spec.BootMACAddress = "https://"+name+".localhost", bootMAC
	h.Status.HardwareDetails = infrav1.HardwareDetails{SerialNumber: serial, MACAddresses: macs}
	return h
}

func peers(t *testing.T, hosts ...*infrav1.PhysicalHost) (all []*ownership.Peers) {
	t.Helper()
	mgr := memory.New().Manager("")
	require.NoError(t, ownership.AddIndexes(t.Context(), mgr.GetFieldIndexer(), ownership.Indexes))
	for _, h := range hosts {
		require.NoError(t, mgr.GetClient().Create(t.Context(), h))
	}
	for _, h := range hosts {
		s, err := ownership.Fleet{Cache: mgr.GetCache()}.Peers(t.Context(), h)
		require.NoError(t, err)
		all = append(all, s)
	}
	return all
}

func TestBootMACClash(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second *infrav1.PhysicalHost
		want          [2]bool
	}{
		"typed twice, in two spellings":   {host("x", a, "S1"), host("y", "52-54-00-00-00-0A", "S2"), [2]bool{true, true}},
		"listed by both BMCs":             {host("x", "", "S1", a), host("y", "", "S2", a), [2]bool{true, true}},
		"listed by both, and no more":     {host("x", "", "", a), host("y", "", "", a), [2]bool{true, true}},
		"one that the other may boot by":  {host("x", a, "S1"), host("y", "", "S2", a, b), [2]bool{true, true}},
		"one that the other does not use": {host("x", a, "S1"), host("y", b, "S2", a, b), [2]bool{true, false}},
		"the link to the BMC":             {host("x", "", "S1", a, usb), host("y", "", "S2", b, usb), [2]bool{}},
		"one server, registered twice":    {host("x", "", "S1", a), host("y", "", "S1", a), [2]bool{}},
	} {
		for i, s := range peers(t, tc.first, tc.second) {
			assert.Equal(t, tc.want[i], s.BootMACClash() != nil, "%s: host %d", name, i)
		}
	}
}

func TestARackMayShareABMCASerialNumberAndAMAC(t *testing.T) {
	var hosts []*infrav1.PhysicalHost
	for i := range 20 {
		h := host(fmt.Sprint("h", i), "", "CHASSIS", usb, fmt.Sprintf("52:54:00:00:01:%02x", i))
		h.Spec.RedfishConnection.Address = "https://aggregator.localhost/redfish/v1/Systems/" + h.Name
		fixture.Claim(h, fixture.Machine("ns", h.Name))
		hosts = append(hosts, h)
	}
	duplicate := host("duplicate", "", "")
	duplicate.Spec.RedfishConnection.Address = hosts[7].Spec.RedfishConnection.Address

	all := peers(t, append(hosts, duplicate)...)
	for _, s := range all[:len(hosts)] {
		assert.Nil(t, s.InUse())
		assert.Nil(t, s.BootMACClash())
	}
	assert.ErrorContains(t, all[len(hosts)].InUse(), "as host h7")
}

func TestABMCMayWithholdTheIdentityOnlyOfAServerThatIsOff(t *testing.T) {
	h := host("x", "", "S1", a)
	pinned, blank := ownership.Observed(h), ownership.Observed(host("x", "", ""))
	s := peers(t, h)[0]
	assert.Nil(t, s.Mismatch(pinned, blank, false))
	assert.NotNil(t, s.Mismatch(pinned, blank, true))
	assert.NotNil(t, s.Mismatch(pinned, ownership.Observed(host("y", "", "")), false))
}
