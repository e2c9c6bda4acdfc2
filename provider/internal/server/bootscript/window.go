package bootscript

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/handoff"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// ErrNotDue is why a host outside its window is refused.
const ErrNotDue token.Refusal = "the host is not waiting for the inspector"

// CheckDue is Due for the listeners, where a refusal costs the host its run. So
// a report's annotation counts only if it is genuine. After a conflict the
// caller reads the host again and starts over.
func CheckDue(ctx context.Context, live client.Reader, host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine, credentials *token.Credentials) error {
	if Due(host, machine) {
		return nil
	}
	unreported := host.DeepCopy()
	delete(unreported.Annotations, infrav1.InspectionResultRefAnnotation)
	if !Due(unreported, machine) {
		return ErrNotDue
	}
	switch report, _, err := handoff.Pending(ctx, live, host, credentials); {
	case err != nil:
		return err
	case report != nil:
		return ErrNotDue
	}
	// A genuine report looks forged too, if the controller has just taken it.
	return handoff.Unchanged(ctx, live, host)
}

// Due reports whether a host should boot the inspector for its machine: from
// the claim until its report is accepted. After that the disk may hold an OS,
// and a host that network-boots again must be left to start it.
//
// Both objects must come from the API server, because a cache can still show a
// run that has ended. The caller checks that the nonce was issued to this machine.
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
	case infrav1.StateNone, infrav1.StateAvailable, infrav1.StateInUse, infrav1.StateInspecting:
		return true
	case infrav1.StateError:
		// With no inspection begun, the fault is the BMC's. It may have failed
		// just after it powered the host on.
		return status.InspectionTimestamp == nil && status.InspectionPhase == ""
	default:
		return false
	}
}
