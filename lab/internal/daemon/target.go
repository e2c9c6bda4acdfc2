package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"net/url"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// faultTarget gives the table of faults what it acts on. The fault's hosts have been checked.
func (d *daemon) faultTarget(f fault.Fault) fault.Target {
	target := fault.Target{Fault: f, Services: d}
	if host, err := d.host(f.Host); err == nil {
		t := hostTarget{host.server, d, host}
		target.BMC, target.Server, target.Objects, target.Downloads = t, t, t, host.downloads
	}
	return target
}

func (d *daemon) KillManager(ctx context.Context) error {
	killed, err := d.mgmt.Kill(ctx, deploy.Manager.Namespace, deploy.ManagerContainer)
	if err == nil && !killed {
		err = errors.New("no manager is running; try again when it has restarted")
	}
	return err
}

func (d *daemon) SetAPIServer(ctx context.Context, running bool) error {
	if !running {
		d.mgmt.apiDown = true
		return d.mgmt.StopAPIServer(ctx)
	}
	err := inOrder(d.mgmt.StartAPIServer, d.mgmt.target.AwaitAPIServer)(ctx)
	d.mgmt.apiDown = err != nil
	return err
}

// hostTarget is a host's fault.BMC, fault.Server and fault.Objects. The methods
// that are not here are those of its server.
type hostTarget struct {
	server
	d    *daemon
	host *host
}

func (t hostTarget) ChangePassword() error {
	if err := t.SetBMCPassword(rand.Text()); err != nil {
		return err
	}
	t.d.monitor.Checker.Secret(t.host.registration().Credentials())
	return nil
}

func (t hostTarget) SetTraffic(ctx context.Context, traffic fault.Traffic) error {
	t.host.traffic.Store(traffic)
	return t.d.setFirewall(ctx)
}

func (t hostTarget) Swap(ctx context.Context, name string, swapped bool) error {
	other, _ := t.d.host(name)
	t.d.monitor.CatchUp()
	t.d.monitor.Checker.Swap(t.host.Name, name, swapped)
	for from, to := range map[*host]*host{t.host: other, other: t.host} {
		if !swapped {
			to = nil
		}
		from.swappedWith.Store(to)
	}
	return t.d.setFirewall(ctx)
}

// setFirewall replaces the rules that drop packets, or divert them to a BMC's proxy.
func (d *daemon) setFirewall(ctx context.Context) error {
	d.firewallMu.Lock()
	defer d.firewallMu.Unlock()
	var rules network.Faults
	for _, host := range d.hosts {
		if host.unplugged.Load() {
			rules.Unplugged = append(rules.Unplugged, host.address)
		}
		if host.bmcTraffic().Drop {
			rules.Dropped = append(rules.Dropped, host.BMC.Address.Addr())
		}
		if host.bmcTraffic().NeedsProxy() || host.swappedWith.Load() != nil || host.replay != nil {
			if err := host.startProxy(); err != nil {
				return err
			}
			rules.Diverted = append(rules.Diverted, host.BMC.Address.Addr())
		}
	}
	return rules.Apply(ctx)
}

// edit changes a PhysicalHost in the cluster that holds the host.
func (t hostTarget) edit(change func(deploy.Target) error) error {
	c := t.d.holder(t.host)
	if c.apiDown {
		return fmt.Errorf("its PhysicalHost cannot be changed %w", fault.ErrAPIServerDown)
	}
	return change(c.target)
}

func (t hostTarget) Create(ctx context.Context) error {
	return t.edit(func(c deploy.Target) error { return c.CreateHost(ctx, t.host.Name, t.host.registration()) })
}

// CreateAlias uses the proxy's port as the second address.
func (t hostTarget) CreateAlias(ctx context.Context, name string) error {
	alias := t.host.registration()
	address, err := url.Parse(alias.URL)
	if err := errors.Join(err, t.host.startProxy()); err != nil {
		return err
	}
	address.Host = netip.AddrPortFrom(alias.BMC, network.BMCProxyPort).String()
	alias.URL = address.String()
	return t.edit(func(c deploy.Target) error { return c.CreateHost(ctx, name, alias) })
}

func (t hostTarget) Delete(ctx context.Context, name string) error {
	return t.edit(func(c deploy.Target) error { return c.DeleteHost(ctx, name) })
}

func (t hostTarget) Restore(ctx context.Context) error {
	return t.edit(func(c deploy.Target) error { return c.RestoreHost(ctx, t.host.Name) })
}

func (t hostTarget) Connect(ctx context.Context, name string) error {
	to, _ := t.d.host(name)
	return t.edit(func(c deploy.Target) error { return c.Connect(ctx, t.host.Name, to.registration()) })
}

func (t hostTarget) WritePassword(ctx context.Context) error {
	if c := t.d.holder(t.host); !c.apiDown {
		return c.target.SetPassword(ctx, t.host.registration())
	}
	return fmt.Errorf("its Secret cannot be written %w", fault.ErrAPIServerDown)
}

func (t hostTarget) Probe(ctx context.Context, name string) error {
	host, _ := t.d.host(name)
	if c := t.d.holder(host); !c.apiDown {
		return c.target.Probe(ctx, name)
	}
	return nil
}
