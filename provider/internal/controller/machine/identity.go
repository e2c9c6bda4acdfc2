package machine

import (
	"cmp"
	"context"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

// keepPin gives host and machine the same pin. A claim that this manager has
// made has that from the start, and costs no write here.
func (p *pass) keepPin(ctx context.Context) error {
	if !ownership.CanPin(p.host, p.machine) {
		return p.ensureFinalizer(ctx)
	}
	pin := ownership.PinOf(p.host, p.machine)
	// The claim is bound to this machine before a run can begin. The host goes first,
	// since the machine's copy is its proof that it may take the claim over.
	if p.machine.Spec.ProviderID == "" && pin.Machine != p.machine.UID && p.whyUnmanaged(p.host) == "" {
		pin.Machine = p.machine.UID
		if err := p.Hosts.Edit(ctx, p.host, func() { pin.Store(&p.host.ObjectMeta) }); err != nil {
			return err
		}
	}
	return p.edit(ctx, func() { p.note(p.host.Name, pin) })
}

// note records on the machine, in memory, the host and the server that it has or wants.
func (p *pass) note(host string, pin ownership.Pin) {
	p.annotate(infrav1.ClaimedHostAnnotation, host)
	pin.Store(&p.machine.ObjectMeta)
}

// checkReporter fails the machine if the report is from another server than its own,
// or shows that server to be in use elsewhere or in the wrong boot mode.
func (p *pass) checkReporter(ctx context.Context, report wire.Report) error {
	wrong, err := p.fleet().CheckReport(ctx, p.host, ownership.PinOf(p.host, p.machine).Identity, report)
	if wrong == nil {
		return err
	}
	if wrong.Reason == infrav1.BootModeMismatchReason {
		p.status.FailureCause = infrav1.CauseHost
	}
	return p.fail(wrong.Reason, "%s", wrong.Message)
}

// conflictWith says why a host may be neither claimed nor booted, if the other
// hosts and machines give a reason.
func (p *pass) conflictWith(ctx context.Context, peers *ownership.Peers) (*ownership.Conflict, error) {
	if err := p.fleet().Confirm(ctx, peers); err != nil {
		return nil, err
	}
	return cmp.Or(peers.InUse(), peers.BootMACClash()), nil
}

func (r *reconciler) fleet() ownership.Fleet { return ownership.Fleet{Cache: r.cache, Live: r.live} }
