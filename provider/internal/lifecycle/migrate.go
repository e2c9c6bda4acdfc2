package lifecycle

import (
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// storedFailure recognises the Error of a failed run that an earlier release stored with
// nothing but its message. This is the one place that reads a message.
func storedFailure(status *infrav1.PhysicalHostStatus) (timedOut, deployFailed bool) {
	return status.ErrorMessage == infrav1.InspectionTimedOutMessage, strings.HasPrefix(status.ErrorMessage, infrav1.DeployFailurePrefix)
}

// migrate gives such a status the fields that say the same.
func migrate(status *infrav1.PhysicalHostStatus) {
	switch timedOut, deployFailed := storedFailure(status); {
	case status.State != infrav1.StateError:
	case timedOut:
		status.InspectionPhase = infrav1.InspectionPhaseTimeout
	case deployFailed && status.FailureCause == "":
		status.FailureCause = infrav1.CauseHost
	}
}
