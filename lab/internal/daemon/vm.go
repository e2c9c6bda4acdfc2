package daemon

import (
	"crypto/rand"
	"net/netip"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

func newVMs(wanted []state.Host) []*host {
	var hosts []*host
	for i, want := range wanted {
		var disks []vms.Disk
		for _, disk := range want.Disks {
			disks = append(disks, vms.Disk{SizeGiB: disk.SizeGiB, Bus: disk.Bus})
		}
		var nics []vms.NIC
		for n, nic := range want.NICs {
			nics = append(nics, vms.NIC{Model: nic.Model, MAC: network.NICMAC(i, n), Bridge: network.ProvisioningBridge})
		}
		hosts = append(hosts, &host{
			Spec: vms.Spec{
				Name: state.HostName(i), Cores: want.Cores, MemoryMiB: want.MemoryMiB,
				UEFI: want.Firmware == state.UEFI, Disks: disks, NICs: nics,
				BMC: vms.BMC{Address: network.BMCAddress(i), Username: "admin", Password: rand.Text()},
			},
			zone:    want.Zone,
			labels:  want.Labels,
			address: network.HostAddress(i),
		})
	}
	return hosts
}

// leases returns a lease for each of the host's NICs, which leads to the provider at netboot.
func (h *host) leases(netboot netip.AddrPort, ca []byte) []dhcp.Host {
	var leases []dhcp.Host
	for n, nic := range h.NICs {
		leases = append(leases, dhcp.Host{Name: h.Name, MAC: nic.MAC, Address: network.OtherNIC(h.address, n), Netboot: netboot, CA: ca})
	}
	return leases
}
