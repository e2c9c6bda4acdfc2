package run

import (
	"fmt"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// Failure is the outcome of a run that went wrong.
type Failure struct {
	// Cause is empty if it is not known.
	Cause infrav1.FailureCause
	// Reason and Message are those of a condition.
	Reason, Message string
}

func failure(cause infrav1.FailureCause, reason, format string, args ...any) Failure {
	return Failure{cause, reason, fmt.Sprintf(format, args...)}
}

// Failure explains a run that has failed or run out of time. It says more if the credentials are loaded.
func (r *Run) Failure(timeouts Timeouts) Failure { return r.Purpose.failure(r, timeouts) }

// Check returns why an active run can no longer end well, or nil, so that its owner need
// not wait for the deadline. The credentials must have been loaded.
func (r *Run) Check() *Failure {
	if !r.Credentials.Intact() {
		reason := infrav1.InspectionFailedReason
		if r.in(Writing) {
			reason = infrav1.DeploymentFailedReason
		}
		return new(failure(infrav1.CauseConfiguration, reason,
			"The token Secret %s was deleted or replaced during the run, which locks the inspector out. Find out what did that",
			r.Host.Name+token.SecretSuffix))
	}
	if changed := r.changedSettings(); changed != "" {
		return new(failure(infrav1.CauseConfiguration, infrav1.SpecChangedReason,
			"Host %s had fetched its boot script when this changed: %s. Check that the new values are those that you want", r.Host.Name, changed))
	}
	return nil
}

// MovedOn reports whether a later version of the host shows that the run has changed its
// phase or its owner, or that the inspector has sent the outcome of its write.
func (r *Run) MovedOn(latest *infrav1.PhysicalHost) bool {
	later := &Run{Purpose: r.Purpose, Host: latest}
	return latest.Status.State != r.Host.Status.State || latest.ConsumerName() != r.Host.ConsumerName() ||
		later.in(Writing) && later.hasSignal(outcomeSignals...)
}
