package daemon

import (
	"net/netip"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/netconfig"
	"github.com/beskar7-lab/beskar7/internal/staticip"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/vms"
)

// networkData gives a VM that boots from virtual media the address that it would lease, so
// that it needs no DHCP. Other hosts have none.
func (h *host) networkData() []byte {
	n := slices.IndexFunc(h.NICs, func(nic vms.NIC) bool { return nic.Bridge == network.ProvisioningBridge })
	if !h.virtualMedia || h.simulated || n < 0 {
		return nil
	}
	address := netip.PrefixFrom(network.OtherNIC(h.address, n), network.ProvisioningSubnet.Bits())
	return netconfig.Default(h.NICs[n].MAC, &staticip.Settings{Address: address, Gateway: network.Gateway}).Render()
}
