package machine

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// boot starts the inspector on the machine's host.
func (p *pass) boot(ctx context.Context) error {
	host := p.host
	if err := p.awaitNetwork(ctx); err != nil {
		return err
	}
	if err := p.Scripts.Check(p.run()); err != nil {
		p.notReady(infrav1.BootScriptInvalidReason, "Host %s is not booted: %v", host.Name, err)
		return requeue(poll)
	}
	peers, err := p.fleet().Peers(ctx, host)
	if err != nil {
		return err
	}
	if conflict, err := p.conflictWith(ctx, peers); err != nil {
		return err
	} else if conflict != nil {
		return p.waitForConflict(conflict)
	}
	if foreign, err := p.hasForeignSecret(ctx); err != nil {
		return err
	} else if foreign {
		p.notReady(infrav1.BootstrapCredentialsConflictReason, "%s", token.ForeignNote(host))
		return requeue(poll)
	}

	done, err := p.do(ctx, "boot", (*run.Run).MayStart, command.boot)
	if failure, ok := errors.AsType[*redfish.Error](err); ok {
		return p.waitForBMC(failure.Message)
	}
	if conflict, ok := errors.AsType[*ownership.Conflict](err); ok {
		return p.waitForConflict(conflict)
	}
	if run.IsMediumError(err) {
		p.notReady(infrav1.BootMediumUnavailableReason, "Host %s is not booted: %v", host.Name, err)
		return requeue(poll)
	}
	if err != nil {
		return err
	}
	if done {
		// The cache has yet to show the request.
		return requeue(racePoll)
	}
	p.keepConflict()
	return requeue(poll)
}

// keepConflict leaves a conflict or a missing medium in the status while a command is tried again.
// Otherwise each try would write the status twice, and each write would bring the next try.
func (p *pass) keepConflict() {
	if last := meta.FindStatusCondition(p.machine.Status.Conditions, infrav1.InfrastructureReadyCondition); last != nil &&
		(ownership.IsConflictReason(last.Reason) || last.Reason == infrav1.BootMediumUnavailableReason) {
		meta.SetStatusCondition(&p.status.Conditions, *last)
	}
}

func (p *pass) waitForConflict(conflict *ownership.Conflict) error {
	p.notReady(conflict.Reason, "%s", conflict.Error())
	return requeue(poll)
}

// hasForeignSecret asks the API server only if the cache shows such a Secret. One that
// the cache lacks stops the command, and the next pass finds it.
func (p *pass) hasForeignSecret(ctx context.Context) (bool, error) {
	secret := token.SecretMetadata()
	err := p.cache.Get(ctx, client.ObjectKey{Namespace: p.host.Namespace, Name: p.host.Name + token.SecretSuffix}, secret)
	if err != nil || metav1.IsControlledBy(secret, p.host) {
		return false, client.IgnoreNotFound(err)
	}
	if _, err = p.runs.Get(ctx, p.host); token.IsAbsent(err) {
		return errors.Is(err, token.ErrForeign), nil
	}
	return false, err
}

// restart powers on a host that is off although it should be inspecting. A BMC
// fault shows on the host, and the inspection timeout keeps running.
func (p *pass) restart(ctx context.Context) error {
	_, err := p.do(ctx, "restart", (*run.Run).MayRestart, command.start)
	if isServerError(err) {
		return nil
	}
	return err
}

// boot starts the server and tells the host controller.
func (c command) boot(ctx context.Context, server *redfish.Client) error {
	if err := c.start(ctx, server); errors.Is(err, token.ErrForeign) {
		return errObsolete
	} else if err != nil {
		return err
	}
	// The lock on the host guards the claim. A pause that the cache lacks came after the boot.
	read := c.confirmCached
	return patcher.Retry(func() error {
		r, err := read(ctx)
		if read = c.confirm; err != nil {
			return err
		}
		if r.Credentials, err = c.runs.Get(ctx, r.Host); err != nil {
			return err
		}
		if !r.Issued() {
			return errObsolete
		}
		return c.Hosts.Edit(ctx, r.Host, func() { r.Request(infrav1.RequestInspect) })
	})
}

func (c command) start(ctx context.Context, server *redfish.Client) error {
	return c.runs.Start(ctx, server, c.Timeouts, c.confirmCached)
}
