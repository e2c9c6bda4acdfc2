package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/vms"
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
	if err != nil && (request.Host != "" || slices.Contains([]control.Op{control.Hold, control.Resume, control.Netboot, control.Power}, request.Op)) {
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
	case control.Power:
		return d.power(ctx, host, request.Power)
	case control.Init:
		return d.initCluster(ctx, request.Cluster)
	case control.Extend:
		return d.extend(ctx)
	default:
		return d.setManagerFlags(ctx, request.Flags)
	}
}

func (d *daemon) power(ctx context.Context, host *host, action string) error {
	switch {
	case action == control.PowerOn:
		d.recordAction(host.Name, "someone switches it on")
		return host.server.PowerOn(ctx)
	case action == control.PowerOff:
		d.recordAction(host.Name, "someone switches it off")
		return host.server.CutPower(ctx)
	case action != control.Reboot:
		return fmt.Errorf("a host's power cannot be %q; choose on, off or reboot", action)
	case host.server.Power() != vms.PowerOn:
		return fmt.Errorf("%s is off, so it cannot be rebooted; switch it on", host.Name)
	}
	d.recordAction(host.Name, "someone presses its reset button")
	return host.server.Reset(ctx)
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
	host.downloads.Hold(percent)
	return nil
}

func (d *daemon) resume(host *host) {
	if host.downloads.Treatment().Hold {
		d.recordAction(host.Name, "the image server lets its download go on")
		host.downloads.Resume()
	}
}

func (d *daemon) extraFlags() []string { return ptr.Deref(d.managerFlags.Load(), nil) }

func (d *daemon) setManagerFlags(ctx context.Context, flags []string) error {
	d.managerFlagsMu.Lock()
	defer d.managerFlagsMu.Unlock()
	d.recordAction("", strings.TrimSuffix("the lab restarts the manager with "+strings.Join(flags, " "), " with "))
	// A change that fails may still have been applied, so status shows the flags until another succeeds.
	if len(flags) > 0 {
		d.managerFlags.Store(&flags)
	}
	err := d.mgmt.target.SetManagerFlags(ctx, flags)
	if err == nil {
		d.managerFlags.Store(&flags)
	}
	return err
}
