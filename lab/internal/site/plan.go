package site

import (
	"crypto/rand"
	"fmt"

	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/vms"
)

func planHosts(count int) []*host {
	var hosts []*host
	for i := range count {
		hosts = append(hosts, &host{
			Spec: vms.Spec{
				Name: fmt.Sprintf("host-%d", i), Cores: 2, MemoryMiB: 512,
				Disks: []vms.Disk{{SizeGiB: 8}},
				NICs:  []vms.NIC{{MAC: network.HostMAC(i), Bridge: network.ProvisioningBridge}},
				BMC:   vms.BMC{Address: network.BMCAddress(i), Username: "admin", Password: rand.Text()},
			},
			zone:    fmt.Sprintf("rack-%d", i%2+1),
			address: network.HostAddress(i),
		})
	}
	return hosts
}
