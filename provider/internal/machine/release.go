package machine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

const (
	// gracePeriod is how long an OS has to shut down before its power is cut.
	gracePeriod = 90 * time.Second
	// forcePeriod is how long the BMC then has before the host is released anyway.
	forcePeriod = 30 * time.Second
)

// errOverrideKept is a release in which the server did power off.
var errOverrideKept = errors.New("its boot override could not be cleared")

// releaseIfDeleted frees the host of a deleted machine, and then the machine.
func (p *pass) releaseIfDeleted(ctx context.Context) error {
	if p.machine.DeletionTimestamp.IsZero() {
		return nil
	}
	if !controllerutil.ContainsFinalizer(p.machine, infrav1.Beskar7MachineFinalizer) {
		return settled
	}
	// In a move, the host and its node live on under a copy of this machine.
	if !metav1.HasAnnotation(p.machine.ObjectMeta, infrav1.DeleteForMoveAnnotation) {
		names, err := p.possibleHosts(ctx)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := p.release(ctx, name); err != nil {
				return err
			}
		}
	}
	err := p.edit(ctx, func() { controllerutil.RemoveFinalizer(p.machine, infrav1.Beskar7MachineFinalizer) })
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return settled
}

// release returns nil once the machine no longer holds the named host.
func (p *pass) release(ctx context.Context, name string) error {
	var err error
	if p.host, err = p.heldHost(ctx, p.live, name); p.host == nil {
		return err
	}
	skipped := "the BMC was not contacted, because of " + infrav1.ForceReleaseAnnotation
	if strings.TrimSpace(p.machine.Annotations[infrav1.ForceReleaseAnnotation]) != "true" {
		if skipped, err = p.powerDown(ctx); err != nil {
			return err
		}
	}
	p.BMCs.Abandon(client.ObjectKeyFromObject(p.host))

	// The probe that follows a power-off writes the host at about this time.
	if err := patcher.Retry(func() error {
		host, err := p.heldHost(ctx, p.live, name)
		if host == nil {
			return err
		}
		return p.Hosts.Edit(ctx, host, func() {
			host.Spec.ConsumerRef = nil
			p.recordRun(host)
		})
	}); err != nil {
		return err
	}

	metrics.Phase(p.machine.Namespace, metrics.PhaseRelease, skipped == "", p.machine.DeletionTimestamp.Time)
	ctrl.LoggerFrom(ctx).Info("Released the host", "host", name, "skipped", skipped)
	if skipped != "" {
		note := shorten(fmt.Sprintf("Host %s was released from machine %s, but %s", name, p.machine.Name, skipped))
		for _, obj := range []client.Object{p.machine, p.host} {
			p.events.Eventf(obj, nil, corev1.EventTypeWarning, infrav1.ReleaseIncompleteEvent, "Release", "%s", note)
		}
	}
	return nil
}

// powerDown halts the pass until the server is off, or until waiting is no use.
// Then it says what was left undone, if anything.
func (p *pass) powerDown(ctx context.Context) (skipped string, err error) {
	key := client.ObjectKeyFromObject(p.machine)
	if why := p.untended(p.host); why != "" {
		p.releasing.Delete(key)
		return "", p.waitForRelease(poll, "%s, or annotate the machine with %s=true", why, infrav1.ForceReleaseAnnotation)
	}
	if p.machine.Spec.ProviderID != wire.ProviderID(p.host.Namespace, p.host.Name) {
		if live, err := p.runsLiveNode(ctx, p.host); live != "" || err != nil {
			return "the BMC was not contacted. " + live, err
		}
	}
	requestedAt, err := p.powerOffRequestedAt(ctx)
	if err != nil {
		return "", err
	}
	forceAt := requestedAt.Add(gracePeriod)
	// If the time ran out during a pause or with no manager, the BMC still gets its turn.
	began, _ := p.releasing.LoadOrStore(key, time.Now())
	left := max(time.Until(forceAt), time.Until(began.(time.Time))) + forcePeriod

	// The forced power-off is a command of its own, so that it gets its try even
	// while the pool backs off from a shutdown that failed.
	step, wait := "force-off", left
	if grace := time.Until(forceAt); grace > 0 {
		step, wait = "shut-down", grace
	}
	done, err := p.do(ctx, step+"@"+requestedAt.String(), isDeleted, func(c command, ctx context.Context, server *bmc.Client) error {
		return c.powerDown(ctx, server, forceAt)
	})
	failure, bmcFault := errors.AsType[*bmc.Error](err)
	const unconfirmed = "it may still be running and set to boot from the network. "
	switch {
	case done && err == nil:
		return "", nil
	case errors.Is(err, errOverrideKept):
		return err.Error(), nil
	// An outage is sat out only for a server that may be running a node or an installer.
	case bmcFault && (failure.NeedsOperator() || !hasBooted(p.host) || time.Since(forceAt) >= forcePeriod):
		return unconfirmed + failure.Message, nil
	case left <= 0:
		return unconfirmed + "The BMC did not confirm a power-off in time", nil
	case err != nil && !bmcFault:
		return "", err
	}
	return "", p.waitForRelease(min(wait, poll), "Waiting for host %s to power off. It is released by %s at the latest",
		p.host.Name, forceAt.Add(forcePeriod).Format(time.RFC3339))
}

// waitForRelease keeps the reason of a failed machine, which recordRun needs.
func (p *pass) waitForRelease(after time.Duration, format string, args ...any) error {
	if p.status.Phase != infrav1.PhaseFailed {
		p.notReady(infrav1.DeletingReason, format, args...)
	}
	return halt(after)
}

// powerOffRequestedAt returns when the wait began, and begins it if need be.
func (p *pass) powerOffRequestedAt(ctx context.Context) (time.Time, error) {
	now := time.Now().UTC().Truncate(time.Second)
	at, err := time.Parse(time.RFC3339, p.machine.Annotations[infrav1.ReleasePowerOffRequestedAtAnnotation])
	if err == nil && !at.After(now) {
		return at.UTC(), nil
	}
	return now, p.edit(ctx, func() { p.annotate(infrav1.ReleasePowerOffRequestedAtAnnotation, now.Format(time.RFC3339)) })
}

func hasBooted(host *infrav1.PhysicalHost) bool {
	switch host.Status.State {
	case infrav1.StateInspecting, infrav1.StateDeploying, infrav1.StateReady:
		return true
	}
	return host.Status.State == infrav1.StateError && !lifecycle.InBMCError(&host.Status)
}

func isDeleted(_ *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) bool {
	return !machine.DeletionTimestamp.IsZero() && !metav1.HasAnnotation(machine.ObjectMeta, infrav1.DeleteForMoveAnnotation)
}

// powerDown clears the boot override and sees the server off.
func (c command) powerDown(ctx context.Context, server *bmc.Client, forceAt time.Time) error {
	force, err := c.midRun(ctx)
	if err != nil {
		return err
	}
	turnedDown := func(err error) bool { return bmc.Declined(err) || bmc.Denied(err) }
	clearErr := server.ClearBootOverride(ctx)
	if clearErr != nil && !turnedDown(clearErr) {
		return clearErr
	}
	if force {
		err = server.ForceOff(ctx)
	} else {
		err = server.Shutdown(ctx, forceAt)
	}
	if err != nil || clearErr == nil {
		return err
	}
	// Some BMCs lock the boot settings while the server starts.
	if err = server.ClearBootOverride(ctx); turnedDown(err) {
		return fmt.Errorf("%w. %s", errOverrideKept, err.Error())
	}
	return err
}

// midRun reports whether the server runs firmware or the inspector, if anything.
// Those have nothing to save, and may ignore the power button.
func (c command) midRun(ctx context.Context) (bool, error) {
	host, machine, err := c.confirm(ctx)
	if err != nil || machine.Spec.ProviderID != "" {
		return false, err
	}
	switch host.Status.State {
	case infrav1.StateInspecting, infrav1.StateDeploying, infrav1.StateError:
		return true, nil
	case infrav1.StateInUse:
		credentials, err := c.tokens.Get(ctx, host)
		if token.IsAbsent(err) {
			err = nil
		}
		return credentials.IssuedTo(machine), err
	}
	return false, nil
}
