package machine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// forcePeriod is how long a BMC has, after the OS's grace period, before the host is released anyway.
const forcePeriod = 30 * time.Second

// releaseResult is the state in which a release leaves a server.
type releaseResult struct {
	// skipped says what was left undone, if anything.
	skipped string
	// givenUp means that the next claim may power the server off.
	givenUp bool
	// forced means that the BMC is to be left alone.
	forced bool
	owes   ownership.Debt
}

// releaseIfDeleted frees the host of a deleted machine, and then the machine.
func (p *pass) releaseIfDeleted(ctx context.Context) error {
	if p.machine.DeletionTimestamp.IsZero() {
		return nil
	}
	if !controllerutil.ContainsFinalizer(p.machine, infrav1.Beskar7MachineFinalizer) {
		return untilChanged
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
	return untilChanged
}

// release returns nil once the machine no longer holds the named host.
func (p *pass) release(ctx context.Context, name string) error {
	var err error
	if p.host, err = p.heldHost(ctx, p.live, name); p.host == nil {
		return err
	}
	end, err := p.endClaim(ctx)
	if err != nil {
		return err
	}
	erase, err := p.planErase(ctx, end)
	if err != nil {
		return err
	}
	skipped, server := end.skipped, ownership.PinOf(p.host, p.machine).Identity
	p.BMCs.Abandon(client.ObjectKeyFromObject(p.host))

	// The probe that follows a power-off writes the host at about this time.
	if err := patcher.Retry(func() error {
		host, err := p.heldHost(ctx, p.live, name)
		if host == nil {
			return err
		}
		return p.Hosts.Edit(ctx, host, func() {
			host.Spec.ConsumerRef = nil
			delete(host.Annotations, infrav1.PinnedIdentityAnnotation)
			if end.givenUp {
				ownership.RecordRelease(host, server, end.owes)
			}
			p.recordRun(host)
			erase.store(host, server)
		})
	}); err != nil {
		return err
	}

	metrics.Phase(p.machine.Namespace, metrics.PhaseRelease, skipped == "", p.machine.DeletionTimestamp.Time)
	ctrl.LoggerFrom(ctx).Info("Released the host", "host", name, "skipped", skipped)
	if erase.skipped != "" {
		p.events.Eventf(p.host, nil, corev1.EventTypeWarning, infrav1.CleaningSkippedReason, "Release", "%s", shorten(erase.skipped))
	}
	if skipped != "" {
		note := shorten(fmt.Sprintf("Host %s was released from machine %s, but %s", name, p.machine.Name, skipped))
		for _, obj := range []client.Object{p.machine, p.host} {
			p.events.Eventf(obj, nil, corev1.EventTypeWarning, infrav1.ReleaseIncompleteEvent, "Release", "%s", note)
		}
	}
	return nil
}

// recordRun notes on host whether this machine failed on it, since the release is about to
// clear that from its status. Such a host is claimed last. A failure that would have
// happened on any host does not count.
func (p *pass) recordRun(host *infrav1.PhysicalHost) {
	// The host controller has done this too, unless it stopped just as the run ended.
	osdisk.Remember(host)
	if p.machine.Spec.ProviderID != "" {
		delete(host.Annotations, infrav1.LastRunFailedAnnotation)
		// Otherwise the replacement of a dead node would be the first to claim its server.
		if p.owner != nil && meta.IsStatusConditionFalse(p.owner.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) {
			metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.LastRunFailedAnnotation, "HealthCheckFailed")
		}
	}
	if cause := p.status.FailureCause; cause != "" && cause != infrav1.CauseHost {
		return
	}
	switch reason := p.readiness().Reason; reason {
	case infrav1.InspectionFailedReason, infrav1.InspectionTimedOutReason, infrav1.DeploymentFailedReason, infrav1.DeploymentTimedOutReason:
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.LastRunFailedAnnotation, reason)
	}
}

// endClaim requeues until the server is off, or until waiting is no use.
//
// A claim that never started its server has no right to stop what runs there. So it
// owes nothing, and gives nothing up that was not given up before.
func (p *pass) endClaim(ctx context.Context) (releaseResult, error) {
	started, err := p.hasStarted(ctx, p.run())
	if err != nil {
		return releaseResult{}, err
	}
	if strings.TrimSpace(p.machine.Annotations[infrav1.ForceReleaseAnnotation]) == "true" {
		return releaseResult{skipped: "the BMC was not contacted, because of " + infrav1.ForceReleaseAnnotation, givenUp: started, forced: true}, nil
	}
	if why := p.whyUnmanaged(p.host); why != "" {
		p.releasing.Delete(client.ObjectKeyFromObject(p.machine))
		return releaseResult{}, p.waitForRelease(poll, "%s, or annotate the machine with %s=true", why, infrav1.ForceReleaseAnnotation)
	}
	if other, err := p.inOtherUse(ctx); other != "" || err != nil {
		return releaseResult{skipped: "the BMC was not contacted. It " + other}, err
	}

	atOnce := started && midRun(p.host, p.machine)
	err = p.powerDown(ctx, atOnce)
	conflict, _ := errors.AsType[*ownership.Conflict](err)
	switch {
	case err == nil:
		return releaseResult{givenUp: started}, nil
	case errors.Is(err, redfish.ErrOverrideKept):
		return releaseResult{skipped: err.Error(), givenUp: started}, nil
	case conflict != nil && conflict.Reason == infrav1.PowerOffNotAllowedReason:
		return releaseResult{skipped: "its server is left running, since the machine never started it"}, nil
	case conflict != nil && conflict.Reason == infrav1.DuplicateHostReason:
		return releaseResult{skipped: "its server is left alone. " + err.Error()}, nil
	case !isServerError(err) && !errors.Is(err, errUnconfirmed):
		return releaseResult{}, err
	case !started:
		return releaseResult{skipped: "it may be set to boot from the network. " + err.Error()}, nil
	}
	end := releaseResult{skipped: "it may still be running. It is powered off once its BMC can be used. " + err.Error(), givenUp: true, owes: ownership.OwesShutdown}
	if atOnce {
		end.owes = ownership.OwesForceOff
	}
	return end, nil
}

// midRun reports whether a server that the machine has started runs firmware or the
// inspector. Those have nothing to save, and may ignore the power button.
func midRun(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) bool {
	return machine.Spec.ProviderID == "" && !lifecycle.Provisioned(&host.Status)
}

// inOtherUse says so if the host's server runs the node of another machine.
func (p *pass) inOtherUse(ctx context.Context) (string, error) {
	if ownership.RunsOn(p.machine, p.host) {
		return "", nil
	}
	if reason, err := p.otherNode(ctx, p.host); reason != "" || err != nil {
		return reason, err
	}
	peers, err := p.fleet().Peers(ctx, p.host)
	if err != nil {
		return "", err
	}
	if conflict := peers.InUse(); conflict != nil {
		return conflict.Why, nil
	}
	return "", nil
}

var errUnconfirmed = errors.New("no power-off was confirmed in time")

// powerDown returns nil once the server is off, and a requeue while it waits.
func (p *pass) powerDown(ctx context.Context, atOnce bool) error {
	key := client.ObjectKeyFromObject(p.machine)
	requestedAt, err := p.powerOffRequestedAt(ctx)
	if err != nil {
		return err
	}
	forceAt := requestedAt.Add(redfish.GracePeriod)
	// If the time ran out during a pause or with no manager, the BMC still gets one try.
	began, _ := p.releasing.LoadOrStore(key, time.Now())
	left := max(time.Until(forceAt), time.Until(began.(time.Time))) + forcePeriod

	// The forced power-off is a command of its own, so that it gets its try even
	// while the pool backs off from a shutdown that failed.
	step, wait := "force-off", left
	if grace := time.Until(forceAt); grace > 0 {
		step, wait = "shut-down", grace
	}
	done, err := p.do(ctx, step+"@"+requestedAt.String(), isDeleted, func(_ command, ctx context.Context, server *redfish.Client) error {
		if atOnce {
			return server.PowerDown(ctx, time.Time{})
		}
		return server.PowerDown(ctx, forceAt)
	})
	failure, bmcFault := errors.AsType[*redfish.Error](err)
	switch {
	case done && !bmcFault:
		return err
	// An outage is waited out only for a server that may be running a node or an installer.
	case bmcFault && (failure.NeedsOperator() || !lifecycle.HasBooted(&p.host.Status) || time.Since(forceAt) >= forcePeriod):
		return err
	case left <= 0:
		return errUnconfirmed
	case err != nil && !bmcFault:
		return err
	}
	return p.waitForRelease(min(wait, poll), "Waiting for host %s to power off. It is released by %s at the latest",
		p.host.Name, forceAt.Add(forcePeriod).Format(time.RFC3339))
}

// waitForRelease keeps the reason of a failed machine, which recordRun needs.
func (p *pass) waitForRelease(after time.Duration, format string, args ...any) error {
	if p.status.Phase != infrav1.PhaseFailed {
		p.notReady(infrav1.DeletingReason, format, args...)
	}
	return requeue(after)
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

func isDeleted(current *run.Run) bool {
	machine := current.Machine
	return !machine.DeletionTimestamp.IsZero() && !metav1.HasAnnotation(machine.ObjectMeta, infrav1.DeleteForMoveAnnotation)
}
