package lifecycle

import (
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// migrate completes a failed run that an earlier release stored with nothing but its
// message. This is the one place that reads a message, and it does so only until the
// status has been written again.
func migrate(status *infrav1.PhysicalHostStatus) {
	switch {
	case !InBMCError(status):
	case status.ErrorMessage == infrav1.InspectionTimedOutMessage:
		status.InspectionPhase = infrav1.InspectionPhaseTimeout
	case strings.HasPrefix(status.ErrorMessage, infrav1.DeployFailurePrefix):
		status.FailureCause = infrav1.CauseHost
	}
}
