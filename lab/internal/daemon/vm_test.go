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

func TestAVMFollowsItsDescription(t *testing.T) {
	labels := map[string]string{"pool": "big"}
	vm := newVMs([]state.Host{
		state.DefaultHost(0), {Cores: 4, MemoryMiB: 1024, Disks: []state.Disk{{SizeGiB: 16}}, Zone: "rack-9", Labels: labels},
	})[1]
	assert.Equal(t, "host-1", vm.Name)
	assert.Equal(t, 4, vm.Cores)
	assert.Equal(t, 1024, vm.MemoryMiB)
	assert.Equal(t, []vms.Disk{{SizeGiB: 16}}, vm.Disks)
	assert.Equal(t, "rack-9", vm.zone)
	assert.Equal(t, labels, vm.labels)
}

func TestEachNICGetsALease(t *testing.T) {
	vm := newVMs([]state.Host{state.DefaultHost(0), {
		Firmware: state.UEFI, Disks: []state.Disk{{SizeGiB: 1, Bus: vms.BusNVMe}},
		NICs: []state.NIC{{Model: vms.ModelVirtio}, {Model: vms.ModelE1000}},
	}})[1]
	assert.True(t, vm.UEFI)
	assert.Equal(t, vms.BusNVMe, vm.Disks[0].Bus)
	assert.Equal(t, vms.ModelE1000, vm.NICs[1].Model)

	netboot, ca := netip.AddrPortFrom(network.LoadBalancerAddress(1), network.NetbootPort), []byte("CA")
	assert.Equal(t, []dhcp.Host{
		{Name: "host-1", MAC: network.HostMAC(1), Address: network.HostAddress(1), Netboot: netboot, CA: ca},
		{Name: "host-1", MAC: network.NICMAC(1, 1), Address: network.NICAddress(1, 1), Netboot: netboot, CA: ca},
	}, vm.leases(netboot, ca))
}
