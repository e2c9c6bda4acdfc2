package agent

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/network"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
	"github.com/beskar7-lab/beskar7/internal/staticip"
)

// speedTimeout is how long a port has to get its link before it counts as unplugged. 10GBASE-T takes about 7 s.
const speedTimeout = 10 * time.Second

// raiseLinks brings up every NIC, since only one with a link has a speed to report. The
// result waits for those links, which come while the address is got and the disks settle.
func raiseLinks(ctx context.Context, links network.Links, nics []hardware.NIC) (wait func()) {
	var raising sync.WaitGroup
	for _, nic := range nics {
		raising.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, speedTimeout)
			defer cancel()
			_ = links.AwaitLink(ctx, nic.Name) // The report shows a NIC without a link by its lack of a speed.
		})
	}
	return raising.Wait
}

// bootMAC returns that of the NIC which has the address, or of the first in a bond.
func (r *run) bootMAC(nics []hardware.NIC) net.HardwareAddr {
	for _, nic := range nics {
		if r.config.IsOn(nic.Name) {
			return nic.MAC
		}
	}
	return r.Params.BootMAC
}

// osNetwork returns what the manager has for the OS, or else the inspector's own settings.
func (r *run) osNetwork(ctx context.Context) ([]byte, error) {
	data, err := r.manager.NetworkData(ctx)
	if err != nil {
		return nil, wire.CauseConfiguration.Wrap(fmt.Errorf("no network data: %w", err))
	}
	if data != nil {
		r.Logf("got the network data")
		return data, nil
	}
	mac, _ := net.ParseMAC(r.sent.BootMACAddress)
	if mac == nil {
		r.Logf("warning: the NIC that booted is not known, so the OS will choose one")
		return nil, nil
	}
	if static, err := staticip.Parse(r.Params.StaticIP); err == nil {
		return netconfig.Default(mac, &static).Render(), nil
	}
	return netconfig.Default(mac, nil).Render(), nil
}
