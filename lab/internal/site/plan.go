package site

import (
	"crypto/rand"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/state"
	"github.com/beskar7-lab/beskar7/vms"
)

func planHosts(wanted []state.Host) []*host {
	var hosts []*host
	for i, want := range wanted {
		var disks []vms.Disk
		for _, disk := range want.Disks {
			disks = append(disks, vms.Disk{SizeGiB: disk.SizeGiB})
		}
		hosts = append(hosts, &host{
			Spec: vms.Spec{
				Name: state.HostName(i), Cores: want.Cores, MemoryMiB: want.MemoryMiB,
				Disks: disks,
				NICs:  []vms.NIC{{MAC: network.HostMAC(i), Bridge: network.ProvisioningBridge}},
				BMC:   vms.BMC{Address: network.BMCAddress(i), Username: "admin", Password: rand.Text()},
			},
			zone:    want.Zone,
			labels:  want.Labels,
			address: network.HostAddress(i),
		})
	}
	return hosts
}
