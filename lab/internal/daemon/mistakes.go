package daemon

import (
	"context"
	"errors"
	"net/netip"
	"net/url"

	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// switchMistake makes or undoes an operator's mistake with a PhysicalHost.
func (d *daemon) switchMistake(ctx context.Context, f fault.Fault, host *host, on bool) error {
	if d.apiIsDown(host) {
		return errors.New("its PhysicalHost cannot be changed while the API server is down; heal the whole lab")
	}
	cluster, registration := d.holder(host).target, host.registration()
	switch f.Kind {
	case fault.WrongAddress:
		if !on {
			return cluster.Connect(ctx, host.Name, registration)
		}
		other, _ := d.host(f.With) // The request has been checked.
		return cluster.Connect(ctx, host.Name, other.registration())
	case fault.HostTwin:
		twin := host.Name + fault.TwinSuffix
		if !on {
			return cluster.DeleteHost(ctx, twin)
		}
		// The BMC proxy's port is a second address for the same BMC.
		address, err := url.Parse(registration.URL)
		if err := errors.Join(err, host.startProxy()); err != nil {
			return err
		}
		address.Host = netip.AddrPortFrom(registration.BMC, network.BMCProxyPort).String()
		registration.URL = address.String()
		return cluster.CreateHost(ctx, twin, registration)
	case fault.HostDeleted:
		if !on {
			return cluster.CreateHost(ctx, host.Name, registration)
		}
		return cluster.DeleteHost(ctx, host.Name)
	default:
		return cluster.RestoreHost(ctx, host.Name)
	}
}

func (d *daemon) apiIsDown(host *host) bool {
	return d.holder(host) == d.mgmt && d.faults.Has(fault.Fault{Kind: fault.APIServerDown})
}

// switchSwap changes no host's object, so the provider gets no word of a swap. After
// healing it is asked to look again, or it would go by the wrong BMC for minutes.
func (d *daemon) switchSwap(ctx context.Context, f fault.Fault, on bool) error {
	d.monitor.Swap(f.Host, f.With, on)
	err := d.setFirewall(ctx)
	for _, name := range []string{f.Host, f.With} {
		if host, _ := d.host(name); !on && !d.apiIsDown(host) {
			err = errors.Join(err, d.holder(host).target.Probe(ctx, name))
		}
	}
	return err
}
