package machine

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/custody"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
)

// boot starts the inspector on a host that is InUse.
func (p *pass) boot(ctx context.Context) error {
	host := p.host
	if pending(host, infrav1.InspectionRequestAnnotation) {
		return halt(poll)
	}
	if err := (bootscript.Input{API: p.API, CA: p.CA(), KernelArgs: p.KernelArgs, Host: host, Machine: p.machine}).Check(); err != nil {
		p.notReady(infrav1.BootScriptInvalidReason, "Host %s is not booted: %v", host.Name, err)
		return halt(poll)
	}
	survey, err := p.fleet().Survey(ctx, host)
	if err != nil {
		return err
	}
	if objection, err := p.objectionTo(ctx, survey); err != nil {
		return err
	} else if objection != nil {
		return p.holdBack(objection)
	}
	if foreign, err := p.hasForeignSecret(ctx); err != nil {
		return err
	} else if foreign {
		p.notReady(infrav1.BootstrapCredentialsConflictReason,
			"Secret %s does not belong to host %s. Delete it, and the host is booted", host.Name+token.SecretSuffix, host.Name)
		return halt(poll)
	}

	done, err := p.do(ctx, "boot", awaitsBoot, command.boot)
	if failure, ok := errors.AsType[*redfish.Error](err); ok {
		return p.waitForBMC(failure.Message)
	}
	if objection, ok := errors.AsType[*custody.Objection](err); ok {
		return p.holdBack(objection)
	}
	if err != nil {
		return err
	}
	if done {
		// The cache has yet to show the request.
		return halt(racePoll)
	}
	// An objection stands while the boot is tried again. Otherwise each try would
	// write the status twice, and each write would bring the next try.
	if last := meta.FindStatusCondition(p.machine.Status.Conditions, infrav1.InfrastructureReadyCondition); last != nil && custody.IsObjection(last.Reason) {
		meta.SetStatusCondition(&p.status.Conditions, *last)
	}
	return halt(poll)
}

func (p *pass) holdBack(objection *custody.Objection) error {
	p.notReady(objection.Reason, "%s", objection.Error())
	return halt(poll)
}

// hasForeignSecret asks the API server only if the cache shows such a Secret. One that
// the cache lacks stops the command, and the next pass finds it.
func (p *pass) hasForeignSecret(ctx context.Context) (bool, error) {
	secret := token.SecretMetadata()
	err := p.cache.Get(ctx, client.ObjectKey{Namespace: p.host.Namespace, Name: p.host.Name + token.SecretSuffix}, secret)
	if err != nil || metav1.IsControlledBy(secret, p.host) {
		return false, client.IgnoreNotFound(err)
	}
	if _, err = p.tokens.Get(ctx, p.host); token.IsAbsent(err) {
		return errors.Is(err, token.ErrForeign), nil
	}
	return false, err
}

// restart powers on a host that is off although it should be inspecting. A BMC
// fault shows on the host, and the inspection timeout keeps running.
func (p *pass) restart(ctx context.Context) error {
	_, err := p.do(ctx, "restart", awaitsReport, command.start)
	if aboutServer(err) {
		return nil
	}
	return err
}

func awaitsBoot(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) bool {
	return host.Status.State == infrav1.StateInUse && !pending(host, infrav1.InspectionRequestAnnotation) &&
		machine.Spec.ProviderID == "" && machine.Status.Phase != infrav1.PhaseFailed && machine.DeletionTimestamp.IsZero()
}

func awaitsReport(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) bool {
	return host.Status.State == infrav1.StateInspecting && bootscript.Due(host, machine)
}

// boot starts the server and tells the host controller.
func (c command) boot(ctx context.Context, server *redfish.Client) error {
	if err := c.start(ctx, server); errors.Is(err, token.ErrForeign) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	// The lock on the host guards the claim. A pause that the cache lacks came after the boot.
	read := c.presume
	return patcher.Retry(func() error {
		host, machine, err := read(ctx)
		if read = c.confirm; err != nil {
			return err
		}
		credentials, err := c.tokens.Get(ctx, host)
		if err != nil {
			return err
		}
		if !credentials.IssuedTo(machine) {
			return errOvertaken
		}
		return c.Hosts.Edit(ctx, host, func() {
			credentials.Sign(host, infrav1.InspectionRequestAnnotation, infrav1.RequestInspect, nil)
		})
	})
}

// start network-boots the server once, wherever an earlier try was cut short.
//
// Credentials are issued only to a server that was seen off with its override
// set. So a server that is on, and whose credentials name this machine, has been
// started by it and is left running.
func (c command) start(ctx context.Context, server *redfish.Client) error {
	if err := server.CheckNetworkBoot(ctx); err != nil {
		return err
	}
	host, machine, err := c.presume(ctx)
	if err != nil {
		return err
	}
	credentials, err := c.tokens.Get(ctx, host)
	if err != nil && !errors.Is(err, token.ErrMissing) {
		return err
	}
	if credentials.IssuedTo(machine) {
		if off, err := server.IsOff(ctx); err != nil || !off {
			return err
		}
	} else if err := server.ForceOff(ctx); err != nil {
		return err
	}

	if err := server.SetNetworkBoot(ctx); err != nil {
		return err
	}
	if _, err := c.tokens.Issue(ctx, host, machine, c.Timeouts, time.Now()); err != nil {
		return err
	}
	return server.PowerOn(ctx)
}
