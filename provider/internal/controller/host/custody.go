package host

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/custody"
	"github.com/beskar7-lab/beskar7/provider/internal/custody/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// sighting is a probe, held against the server that the host stands for.
type sighting struct {
	// seen is nil unless the BMC has answered.
	seen *identity.Identity
	// mismatch is set if that is another server.
	mismatch *custody.Objection
}

// identify compares the last probe with the host's pin, or with the server to
// which it owes a power-off. Any other host stands for whatever its address leads to.
//
// It also keeps the pin up to date. That is written before the status, which may
// hold the only evidence of the server that an earlier manager claimed.
func (r *reconciler) identify(ctx context.Context, host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine, probe *redfish.Observation) (sighting, error) {
	var found sighting
	if probe != nil && probe.Err == nil {
		found.seen = new(identity.FromBMC(host.Spec.RedfishConnection.Address, probe.System.Details))
	}
	if found.seen != nil && custody.RepinAsked(host) {
		if refused, err := r.repin(ctx, host, holder, *found.seen); refused != nil || err != nil {
			found.mismatch = refused
			return found, err
		}
	}

	var pin custody.Pin
	next := host.DeepCopy()
	if debt := custody.Owed(host); debt != nil {
		pin.Identity = debt.Identity
	} else if host.Spec.ConsumerRef == nil {
		return found, nil
	} else {
		pin = custody.PinOf(host, holder)
		pin.Store(&next.ObjectMeta)
	}
	if found.seen != nil {
		survey, err := r.fleet.Survey(ctx, next, *found.seen)
		if err != nil {
			return found, err
		}
		found.mismatch = survey.Mismatch(pin.Identity, *found.seen, !probe.System.IsOff() && !probe.System.NICsUnknown)
		// A UUID needs no help. Other values that a BMC gives late are worth a write.
		if found.mismatch == nil && pin.UUID == "" && pin.Address == found.seen.Address {
			pin.Identity = pin.Complete(*found.seen)
		}
	}
	// A claim that nothing has been seen of yet is pinned with the first answer.
	if host.Spec.ConsumerRef == nil || found.seen == nil && !custody.CanPin(host, holder) {
		return found, nil
	}
	return found, r.Hosts.Edit(ctx, host, func() { pin.Store(&host.ObjectMeta) })
}

// repin makes the host stand for the server that was seen, unless that is in use elsewhere.
func (r *reconciler) repin(ctx context.Context, host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine, seen identity.Identity) (*custody.Objection, error) {
	next := host.DeepCopy()
	custody.Repin(next, holder, seen)
	if host.Spec.ConsumerRef != nil {
		next.Status = infrav1.PhysicalHostStatus{}
		survey, err := r.fleet.Survey(ctx, next)
		if err != nil {
			return nil, err
		}
		if rival := survey.Rival(); rival != nil {
			rival.Why = fmt.Sprintf("is not pinned anew, since it %s", rival.Why)
			return rival, nil
		}
	}
	err := r.Hosts.Edit(ctx, host, func() { host.Annotations = next.Annotations })
	if err == nil {
		r.events.Eventf(host, nil, corev1.EventTypeNormal, infrav1.RepinnedEvent, "Repin", "The host now stands for the server with %.900s", seen)
	}
	return nil, err
}

// survey sets or removes the condition ServerIdentified in status, which is the
// host's next. takenOver means that the server has been started under another host.
func (r *reconciler) survey(ctx context.Context, host *infrav1.PhysicalHost, status *infrav1.PhysicalHostStatus, found sighting) (takenOver bool, err error) {
	next := *host
	next.Status = *status
	survey, err := r.fleet.Survey(ctx, &next)
	if err != nil {
		return false, err
	}
	objection := cmp.Or(found.mismatch, survey.Rival(), survey.BootMACClash())

	// Silence from the BMC does not show that its address is right again.
	last := meta.FindStatusCondition(status.Conditions, infrav1.ServerIdentifiedCondition)
	pinned := host.Spec.ConsumerRef != nil || custody.Owed(host) != nil
	switch {
	case found.seen == nil && pinned && last != nil && last.Reason == infrav1.IdentityMismatchReason:
	case objection == nil:
		meta.RemoveStatusCondition(&status.Conditions, infrav1.ServerIdentifiedCondition)
	default:
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: infrav1.ServerIdentifiedCondition, Status: metav1.ConditionFalse,
			Reason: objection.Reason, Message: objection.Error(), ObservedGeneration: host.Generation,
		})
	}
	return survey.TakenOver(), nil
}

// dropSpentRecords removes from host, in memory, what no longer holds.
func dropSpentRecords(host *infrav1.PhysicalHost, began, takenOver bool) {
	claimed := host.Spec.ConsumerRef != nil
	if !claimed {
		delete(host.Annotations, infrav1.PinnedIdentityAnnotation)
	}
	// Consent is for what the server ran when it was given, and not for our node.
	if began {
		delete(host.Annotations, infrav1.AllowPowerOffAnnotation)
	}
	release := custody.ReleaseOf(host)
	// While its address is wrong, a free host stands for another server than the one it released.
	if release != nil && release.Owes == "" && identity.Distinct(release.Identity, custody.Observed(host)) {
		takenOver = false
	}
	if claimed && lifecycle.HasBooted(&host.Status) || takenOver || release == nil {
		delete(host.Annotations, infrav1.ReleasedAnnotation)
	}
}
