package bootscript

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Due reports whether a host should boot the inspector for its machine: from
// the claim until its report is accepted. After that the disk may hold an OS,
// and a host that network-boots again must be left to start it.
//
// Both objects must come from the API server, because a cache can still show a
// run that has ended. The caller checks the nonce.
func Due(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) bool {
	// A provisioned machine keeps its provider ID through a move, which its
	// host's status does not survive.
	if machine.Spec.ProviderID != "" || machine.Status.Phase == infrav1.PhaseFailed || !machine.DeletionTimestamp.IsZero() {
		return false
	}
	if _, reported := host.Annotations[infrav1.InspectionResultRefAnnotation]; reported {
		return false
	}
	status := host.Status
	if status.DeployingTimestamp != nil || status.InspectionPhase == infrav1.InspectionPhaseComplete {
		return false
	}
	switch status.State {
	case infrav1.StateInUse, infrav1.StateInspecting:
		return true
	case infrav1.StateError:
		// With no inspection begun, the fault is the BMC's. It may have failed
		// just after it powered the host on.
		return status.InspectionTimestamp == nil && status.InspectionPhase == ""
	default:
		return false
	}
}
