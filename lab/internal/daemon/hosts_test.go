package daemon

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

func TestAVMFollowsItsDescriptionAndEachNICGetsALease(t *testing.T) {
	labels := map[string]string{"pool": "big"}
	vm := newVMs([]state.Host{state.DefaultHost(0), {
		Cores: 4, MemoryMiB: 1024, Firmware: state.UEFI, Zone: "rack-9", Labels: labels,
		Disks: []state.Disk{{SizeGiB: 16}, {SizeGiB: 1, Bus: vms.BusNVMe}},
		NICs:  []state.NIC{{Model: vms.ModelVirtio}, {Model: vms.ModelE1000}},
	}})[1]
	assert.Equal(t, "host-1", vm.Name)
	assert.Equal(t, 4, vm.Cores)
	assert.Equal(t, 1024, vm.MemoryMiB)
	assert.Equal(t, []vms.Disk{{SizeGiB: 16}, {SizeGiB: 1, Bus: vms.BusNVMe}}, vm.Disks)
	assert.Equal(t, "rack-9", vm.zone)
	assert.Equal(t, labels, vm.labels)
	assert.True(t, vm.UEFI)
	assert.Equal(t, vms.ModelE1000, vm.NICs[1].Model)

	netboot, ca := netip.AddrPortFrom(network.LoadBalancerAddress(1), network.NetbootPort), []byte("CA")
	assert.Equal(t, []dhcp.Host{
		{Name: "host-1", MAC: network.NICMAC(1, 0), Address: network.HostAddress(1), Netboot: netboot, CA: ca},
		{Name: "host-1", MAC: network.NICMAC(1, 1), Address: network.OtherNIC(network.HostAddress(1), 1), Netboot: netboot, CA: ca},
	}, vm.leases(netboot, ca))
}

func TestADataNICGetsNoLeaseAndDoesNotBoot(t *testing.T) {
	vm := newVMs([]state.Host{{NICs: []state.NIC{{Data: true}, {}}}})[0]
	assert.Equal(t, []string{"data0", "prov0"}, []string{vm.NICs[0].Bridge, vm.NICs[1].Bridge})
	assert.Equal(t, network.NICMAC(0, 1), vm.bootNIC().MAC)
	assert.Equal(t, []dhcp.Host{{Name: "host-0", MAC: network.NICMAC(0, 1), Address: netip.MustParseAddr("10.77.1.100")}}, vm.leases(netip.AddrPort{}, nil))
}
