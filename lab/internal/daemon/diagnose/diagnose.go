// Package diagnose tells a person why a host or a machine gets no further. It
// knows the lab's faults, of which the provider sees only the effects.
package diagnose

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// Host is all that is known of one.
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

const unseen = "the provider has not looked at it; see b7lab logs manager"

// Why returns the most direct cause, or nothing for a host that is at rest.
func (h Host) Why() string {
	switch {
	case h.Unanswered && h.has(fault.APIServerDown):
		return "the API server is down; b7lab heal starts it"
	case h.Unanswered:
		return "the cluster does not answer"
	case h.Object == nil && h.has(fault.HostDeleted):
		return "its PhysicalHost is deleted; b7lab heal " + h.Name + " registers it anew"
	case h.Object == nil:
		return "no cluster holds it; b7lab up registers it"
	case metav1.HasAnnotation(h.Object.ObjectMeta, clusterv1.PausedAnnotation):
		return "it is paused; remove its annotation " + clusterv1.PausedAnnotation
	case h.Object.Status.State == "":
		return unseen
	case h.Machine != nil && (h.Machine.Status.Phase == infrav1.PhaseFailed || h.Machine.DeletionTimestamp != nil):
		return cmp.Or(h.machine(), h.bmc(), h.identity())
	}
	return cmp.Or(h.obstacle(), h.bmc(), h.identity(), h.machine(), h.custody())
}

func (h Host) identity() string {
	why := complaint(h.Object.Status.Conditions, infrav1.ServerIdentifiedCondition)
	if why != "" && (h.has(fault.WrongAddress) || h.has(fault.BMCSwapped)) {
		return "its address leads to another host's BMC; b7lab heal " + h.Name + " puts that right"
	}
	return why
}

// custody is what keeps a host that has no machine from being claimed.
func (h Host) custody() string {
	switch object := h.Object.ObjectMeta; {
	case h.Machine != nil:
		return ""
	case h.Object.Spec.ConsumerRef != nil:
		return "its machine " + h.Object.Spec.ConsumerRef.Name + " is gone; restore that, or remove the host's spec.consumerRef"
	case h.Object.Status.ObservedPowerState != "On" ||
		metav1.HasAnnotation(object, infrav1.ReleasedAnnotation) || metav1.HasAnnotation(object, infrav1.AllowPowerOffAnnotation):
		return ""
	}
	return "the provider last saw it running, and has not released it; to have it claimed, annotate it with " + infrav1.AllowPowerOffAnnotation + "=true"
}

func (h Host) has(kind string) bool { return slices.Contains(h.Faults, kind) }

// obstacle is what the lab has put in the way of a run.
func (h Host) obstacle() string {
	state := h.Object.Status.State
	switch {
	case state != infrav1.StateInspecting && state != infrav1.StateDeploying:
		return ""
	case h.Held:
		return "its download is held; b7lab resume " + h.Name + " lets it go on"
	case h.has(fault.LinkDown):
		return "its network cable is pulled; b7lab heal " + h.Name + " plugs it in"
	case state == infrav1.StateInspecting && h.has(fault.DHCPDown):
		return "DHCP is down; b7lab heal starts it"
	case state == infrav1.StateDeploying && h.has(fault.ImageCut):
		return "its downloads are cut off; b7lab heal " + h.Name + " ends that"
	case state == infrav1.StateDeploying && h.Off:
		return "it has lost power in the middle of its deploy"
	}
	return ""
}

func (h Host) bmc() string {
	return complaint(h.Object.Status.Conditions, infrav1.RedfishConnectionReadyCondition)
}

func (h Host) machine() string {
	if h.Machine == nil {
		return ""
	}
	if h.Machine.Status.Phase != infrav1.PhaseProvisioned && meta.IsStatusConditionTrue(h.Machine.Status.Conditions, clusterv1.PausedCondition) {
		return "its machine, or that machine's Cluster, is paused"
	}
	return complaint(h.Machine.Status.Conditions, clusterv1.ReadyCondition)
}

// Unplaced says why a machine has no host.
func Unplaced(machine *infrav1.Beskar7Machine) string {
	switch {
	case meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.PausedCondition):
		return "it, or its Cluster, is paused"
	case len(machine.OwnerReferences) == 0:
		return "no Machine owns it yet"
	}
	return cmp.Or(complaint(machine.Status.Conditions, clusterv1.ReadyCondition), unseen)
}

func complaint(conditions []metav1.Condition, kind string) string {
	switch c := meta.FindStatusCondition(conditions, kind); {
	case c == nil || c.Status != metav1.ConditionFalse:
		return ""
	case c.Message == "":
		return c.Reason
	default:
		return c.Reason + ": " + c.Message
	}
}
