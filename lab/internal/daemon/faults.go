package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/bmcproxy"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/imageserver"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// change answers the requests that break or fix something. A client that goes
// away does not stop one halfway.
func (d *daemon) change(request control.Request) error {
	ctx, cancel := context.WithTimeout(d.ctx, control.ChangeTimeout)
	defer cancel()
	target := fault.Fault{Kind: request.Fault, Host: request.Host, With: request.With}
	if request.Op == control.Fault {
		if err := target.Check(); err != nil {
			return err
		}
		if _, err := d.host(target.With); err != nil && target.With != "" {
			return err
		}
	}
	host, err := d.host(request.Host)
	if err != nil && (request.Host != "" || request.Op == control.Hold || request.Op == control.Resume || request.Op == control.Netboot) {
		return err
	}
	switch request.Op {
	case control.Fault:
		return d.faults.Inject(ctx, target)
	case control.Heal:
		return d.heal(ctx, target)
	case control.Hold:
		return d.hold(host, request.Percent)
	case control.Resume:
		d.resume(host)
		return nil
	case control.Netboot:
		d.recordAction(host.Name, "the lab restarts it from the network")
		return host.server.BootFromNetwork(ctx)
	default:
		return d.setManagerFlags(ctx, request.Flags)
	}
}

func (d *daemon) recordAction(host, text string) {
	d.monitor.Record(journal.Event{Kind: journal.Action, Host: host, Text: text})
}

// heal with no kind also ends holds, and with no host either the manager's extra flags.
func (d *daemon) heal(ctx context.Context, pattern fault.Fault) error {
	err := d.faults.Heal(ctx, pattern)
	if pattern.Kind != "" {
		return err
	}
	for _, host := range d.hosts {
		if pattern.Host == "" || pattern.Host == host.Name {
			d.resume(host)
		}
	}
	if pattern.Host == "" && len(d.extraFlags()) > 0 {
		err = errors.Join(err, d.setManagerFlags(ctx, nil))
	}
	return err
}

func (d *daemon) hold(host *host, percent int) error {
	if percent < 0 || percent > 100 {
		return fmt.Errorf("a download cannot be held at %d%%; choose from 0 to 100", percent)
	}
	d.recordAction(host.Name, fmt.Sprintf("the image server will hold its download at %d%%", percent))
	host.downloads.Treat(func(t *imageserver.Treatment) { t.Hold, t.Percent = true, percent })
	return nil
}

func (d *daemon) resume(host *host) {
	if host.downloads.Treatment().Hold {
		d.recordAction(host.Name, "the image server lets its download go on")
		host.downloads.Treat(func(t *imageserver.Treatment) { t.Hold = false })
	}
}

func (d *daemon) extraFlags() []string {
	if flags := d.managerFlags.Load(); flags != nil {
		return *flags
	}
	return nil
}

func (d *daemon) setManagerFlags(ctx context.Context, flags []string) error {
	d.managerFlagsMu.Lock()
	defer d.managerFlagsMu.Unlock()
	d.recordAction("", strings.TrimSuffix("the lab restarts the manager with "+strings.Join(flags, " "), " with "))
	// A change that fails may have been made, so it shows until one has undone it.
	if len(flags) > 0 {
		d.managerFlags.Store(&flags)
	}
	err := d.mgmt.target.SetManagerFlags(ctx, flags)
	if err == nil {
		d.managerFlags.Store(&flags)
	}
	return err
}

// switchFault is the Switch of the lab's fault.Board.
func (d *daemon) switchFault(ctx context.Context, f fault.Fault, on bool) error {
	host, _ := d.host(f.Host) // It is nil for a fault of the whole lab.
	switch f.Kind {
	case fault.BMCKill:
		if !on {
			return host.server.ReviveBMC(ctx)
		}
		host.server.KillBMC()
	case fault.BMCPassword:
		return d.switchPassword(ctx, host, on)
	case fault.BMCSwapped:
		return d.switchSwap(ctx, f, on)
	case fault.WrongAddress, fault.HostTwin, fault.HostDeleted, fault.HostRestored:
		return d.switchMistake(ctx, f, host, on)
	case fault.DataDisk:
		return d.switchDataDisk(ctx, host, on)
	case fault.PowerCut:
		return host.server.CutPower(ctx)
	case fault.LinkDown:
		if host.simulated {
			return d.setFirewall(ctx)
		}
		return host.vm.SetLink(!on)
	case fault.ImageCorrupt:
		host.downloads.Treat(func(t *imageserver.Treatment) { t.Corrupt = on })
	case fault.ImageCut:
		host.downloads.Treat(func(t *imageserver.Treatment) { t.Cut = on })
	case fault.DHCPDown:
		return d.switchDHCP(ctx, on)
	case fault.ManagerKill:
		killed, err := d.mgmt.Kill(ctx, deploy.Manager.Namespace, deploy.ManagerContainer)
		if err == nil && !killed {
			err = errors.New("no manager is running; try again when it has restarted")
		}
		return err
	case fault.APIServerDown:
		if on {
			return d.mgmt.StopAPIServer(ctx)
		}
		return inOrder(d.mgmt.StartAPIServer, d.mgmt.target.AwaitAPIServer)(ctx)
	default:
		return d.setFirewall(ctx)
	}
	return nil
}

// switchPassword heals as an operator would, in the Secret. If the BMC got its old
// password back, the provider would rightly stay away for minutes.
func (d *daemon) switchPassword(ctx context.Context, host *host, on bool) error {
	if on {
		if err := host.server.SetBMCPassword(rand.Text()); err != nil {
			return err
		}
		d.monitor.Secret(host.registration().Credentials())
		return nil
	}
	if d.apiIsDown(host) {
		return errors.New("its Secret cannot be written while the API server is down; heal the whole lab")
	}
	return d.holder(host).target.SetPassword(ctx, host.registration())
}

// setFirewall makes the firewall fit the faults that are in force.
func (d *daemon) setFirewall(ctx context.Context) error {
	var rules network.Faults
	for _, host := range d.hosts {
		kinds := d.faults.On(host.Name)
		if host.simulated && slices.Contains(kinds, fault.LinkDown) {
			rules.Unplugged = append(rules.Unplugged, host.address)
		}
		if slices.Contains(kinds, fault.BMCBlackhole) {
			rules.Dropped = append(rules.Dropped, host.BMC.Address.Addr())
		}
		if slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(bmcproxy.Faults, kind) }) {
			if err := host.startProxy(); err != nil {
				return err
			}
			rules.Diverted = append(rules.Diverted, host.BMC.Address.Addr())
		}
	}
	return rules.Apply(ctx)
}
