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
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// identification is the result of comparing a probe with the server that the host stands for.
type identification struct {
	// seen is nil unless the BMC has answered.
	seen *identity.Identity
	// mismatch is set if that is another server.
	mismatch *ownership.Conflict
}

// identify compares the last probe with the host's pin, or with the server to
// which it owes a power-off or a job. Any other host stands for whatever its address leads to.
//
// It also keeps the pin up to date. That is written before the status, which may
// hold the only evidence of the server that an earlier manager claimed.
func (r *reconciler) identify(ctx context.Context, host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine, probe *redfish.Observation) (identification, error) {
	var found identification
	if probe != nil && probe.Err == nil {
		found.seen = new(identity.FromBMC(host.Spec.RedfishConnection.Address, probe.System.Details))
	}
	if found.seen != nil && ownership.RepinAsked(host) {
		if refused, err := r.repin(ctx, host, holder, *found.seen); refused != nil || err != nil {
			found.mismatch = refused
			return found, err
		}
	}

	var pin ownership.Pin
	next := host.DeepCopy()
	if meant := ownership.Meant(host); meant != nil {
		pin.Identity = *meant
	} else if host.Spec.ConsumerRef == nil {
		return found, nil
	} else {
		pin = ownership.PinOf(host, holder)
		pin.Store(&next.ObjectMeta)
	}
	if found.seen != nil {
		peers, err := r.fleet.Peers(ctx, next, *found.seen)
		if err != nil {
			return found, err
		}
		found.mismatch = peers.Mismatch(pin.Identity, *found.seen, !probe.System.IsOff() && !probe.System.NICsUnknown)
		// A UUID identifies a server by itself. Without one, values that a BMC gives late are added to the pin.
		if found.mismatch == nil && pin.UUID == "" && pin.Address == found.seen.Address {
			pin.Identity = pin.Complete(*found.seen)
		}
	}
	// A claim whose BMC has never answered is pinned when it does.
	if host.Spec.ConsumerRef == nil || found.seen == nil && !ownership.CanPin(host, holder) {
		return found, nil
	}
	return found, r.Hosts.Edit(ctx, host, func() { pin.Store(&host.ObjectMeta) })
}

// repin makes the host stand for the server that was seen, unless that is in use elsewhere.
func (r *reconciler) repin(ctx context.Context, host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine, seen identity.Identity) (*ownership.Conflict, error) {
	next := host.DeepCopy()
	ownership.Repin(next, holder, seen)
	if host.Spec.ConsumerRef != nil {
		next.Status = infrav1.PhysicalHostStatus{}
		peers, err := r.fleet.Peers(ctx, next)
		if err != nil {
			return nil, err
		}
		if rival := peers.InUse(); rival != nil {
			rival.Why = fmt.Sprintf("is not pinned again, since it %s", rival.Why)
			return rival, nil
		}
	}
	err := r.Hosts.Edit(ctx, host, func() { host.Annotations = next.Annotations })
	if err == nil {
		r.events.Eventf(host, nil, corev1.EventTypeNormal, infrav1.RepinnedEvent, "Repin", "The host now stands for the server with %.900s", seen)
	}
	return nil, err
}

// setIdentified sets or removes the condition ServerIdentified in status, which is the
// host's next. takenOver means that the server has been started under another host.
func (r *reconciler) setIdentified(ctx context.Context, host *infrav1.PhysicalHost, status *infrav1.PhysicalHostStatus, found identification) (takenOver bool, err error) {
	next := *host
	next.Status = *status
	peers, err := r.fleet.Peers(ctx, &next)
	if err != nil {
		return false, err
	}
	conflict := cmp.Or(found.mismatch, peers.InUse(), peers.BootMACClash())

	// A BMC that does not answer is no sign that its address is right again.
	last := meta.FindStatusCondition(status.Conditions, infrav1.ServerIdentifiedCondition)
	pinned := host.Spec.ConsumerRef != nil || ownership.Meant(host) != nil
	switch {
	case found.seen == nil && pinned && last != nil && last.Reason == infrav1.IdentityMismatchReason:
	case conflict == nil:
		meta.RemoveStatusCondition(&status.Conditions, infrav1.ServerIdentifiedCondition)
	default:
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: infrav1.ServerIdentifiedCondition, Status: metav1.ConditionFalse,
			Reason: conflict.Reason, Message: conflict.Error(), ObservedGeneration: host.Generation,
		})
	}
	return peers.TakenOver(), nil
}

// misidentified reports whether the host's address leads to another server, or to one that is in use.
func misidentified(host *infrav1.PhysicalHost) bool {
	identified := meta.FindStatusCondition(host.Status.Conditions, infrav1.ServerIdentifiedCondition)
	return identified != nil && identified.Reason != infrav1.DuplicateBootMACReason
}

// dropStaleAnnotations removes from host, in memory, what no longer holds.
func dropStaleAnnotations(host *infrav1.PhysicalHost, began, takenOver bool) {
	claimed := host.Spec.ConsumerRef != nil
	if !claimed {
		delete(host.Annotations, infrav1.PinnedIdentityAnnotation)
	}
	if !host.Spec.Maintenance {
		delete(host.Annotations, infrav1.MaintenanceReasonAnnotation)
	}
	// Consent is for what the server ran when it was given, and not for our node.
	if began {
		delete(host.Annotations, infrav1.AllowPowerOffAnnotation)
		delete(host.Annotations, infrav1.AllowEjectAnnotation)
	}
	release := ownership.ReleaseOf(host)
	// While its address is wrong, a free host stands for another server than the one it released.
	if release != nil && release.Owes == "" && identity.Distinct(release.Identity, ownership.Observed(host)) {
		takenOver = false
	}
	if claimed && lifecycle.HasBooted(&host.Status) || takenOver || release == nil {
		delete(host.Annotations, infrav1.ReleasedAnnotation)
	}
}
