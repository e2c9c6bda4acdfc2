// Package diagnose explains why a host or a machine makes no progress. It
// knows the lab's faults, of which the provider sees only the effects.
package diagnose

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// Host is what the lab knows of one host.
type Host struct {
	Name string
	// Unanswered is set if its cluster has not said what it holds.
	Unanswered bool
	// Object and its consumer, Machine, are nil if they do not exist.
	Object  *infrav1.PhysicalHost
	Machine *infrav1.Beskar7Machine
	// Off is about its power, and Held says that a download is waiting at a hold.
	Off, Held bool
	// Faults are its own and those of the whole lab.
	Faults []string
}

const notProbed = "the provider has not looked at it; see b7lab logs manager"

// Why returns the most direct cause, or nothing for a host that is idle or provisioned.
func (h Host) Why() string {
	switch {
	case h.Unanswered:
		return cmp.Or(h.hint(fault.NoAnswer), "the cluster does not answer")
	case h.Object == nil:
		return cmp.Or(h.hint(fault.NoObject), "no cluster holds it; b7lab up registers it")
	case metav1.HasAnnotation(h.Object.ObjectMeta, clusterv1.PausedAnnotation):
		return "it is paused; remove its annotation " + clusterv1.PausedAnnotation
	case h.Object.Status.State == "":
		return notProbed
	case h.Machine != nil && (h.Machine.Status.Phase == infrav1.PhaseFailed || h.Machine.DeletionTimestamp != nil):
		return cmp.Or(h.machine(), h.bmc(), h.identity())
	}
	return cmp.Or(h.obstacle(), h.bmc(), h.identity(), h.machine(), h.cleaning(), h.unclaimable())
}

func (h Host) identity() string {
	why := falseCondition(h.Object.Status.Conditions, infrav1.ServerIdentifiedCondition)
	if why == "" {
		return ""
	}
	return cmp.Or(h.hint(fault.WrongServer), why)
}

// cleaning says how far an erase is, or why it has failed. One that is only owed keeps the host from nothing.
func (h Host) cleaning() string {
	if state := h.Object.Status.State; state != infrav1.StateCleaning && state != infrav1.StateError {
		return ""
	}
	return falseCondition(h.Object.Status.Conditions, infrav1.HostCleanedCondition)
}

// unclaimable says what keeps a host that has no machine from being claimed.
func (h Host) unclaimable() string {
	switch object := h.Object.ObjectMeta; {
	case h.Machine != nil, h.Object.Spec.ConsumerRef == nil && metav1.HasAnnotation(object, infrav1.JobAnnotation):
		return ""
	case h.Object.Spec.ConsumerRef != nil:
		return "its machine " + h.Object.Spec.ConsumerRef.Name + " is gone; restore that, or remove the host's spec.consumerRef"
	case h.Object.Status.ObservedPowerState != "On" ||
		metav1.HasAnnotation(object, infrav1.ReleasedAnnotation) || metav1.HasAnnotation(object, infrav1.AllowPowerOffAnnotation):
		return ""
	}
	return "the provider last saw it running, and has not released it; to have it claimed, annotate it with " + infrav1.AllowPowerOffAnnotation + "=true"
}

func (h Host) hint(symptom fault.Symptom) string { return fault.Hint(symptom, h.Name, h.Faults) }

// obstacle is what the lab has put in the way of a run.
func (h Host) obstacle() string {
	state := h.Object.Status.State
	switch {
	case state == infrav1.StateCleaning:
		return h.hint(fault.StuckCleaning)
	case state != infrav1.StateInspecting && state != infrav1.StateDeploying:
		return ""
	case h.Held:
		return "its download is held; b7lab resume " + h.Name + " lets it go on"
	case state == infrav1.StateInspecting:
		return h.hint(fault.StuckInspecting)
	case h.Off:
		return cmp.Or(h.hint(fault.StuckDeploying), "it has lost power in the middle of its deploy")
	}
	return h.hint(fault.StuckDeploying)
}

func (h Host) bmc() string {
	return falseCondition(h.Object.Status.Conditions, infrav1.RedfishConnectionReadyCondition)
}

func (h Host) machine() string {
	if h.Machine == nil {
		return ""
	}
	if h.Machine.Status.Phase != infrav1.PhaseProvisioned && meta.IsStatusConditionTrue(h.Machine.Status.Conditions, clusterv1.PausedCondition) {
		return "its machine, or that machine's Cluster, is paused"
	}
	return falseCondition(h.Machine.Status.Conditions, clusterv1.ReadyCondition)
}

// Unplaced says why a machine has no host.
func Unplaced(machine *infrav1.Beskar7Machine) string {
	switch {
	case meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.PausedCondition):
		return "it, or its Cluster, is paused"
	case len(machine.OwnerReferences) == 0:
		return "no Machine owns it yet"
	}
	return cmp.Or(falseCondition(machine.Status.Conditions, clusterv1.ReadyCondition), notProbed)
}

// falseCondition returns the reason and message of a condition that is False, or else "".
func falseCondition(conditions []metav1.Condition, kind string) string {
	switch c := meta.FindStatusCondition(conditions, kind); {
	case c == nil || c.Status != metav1.ConditionFalse:
		return ""
	case c.Message == "":
		return c.Reason
	default:
		return c.Reason + ": " + c.Message
	}
}
