package lifecycle

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Condition is the reason and the message of a condition. Annotations store it as JSON.
type Condition struct {
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// Job is what a host's erases and requested inspections mean for its status.
type Job struct {
	// Erasing lasts from the release or the request until the server is off.
	Erasing bool
	// Report is one that a free host's own run has sent, and that is from the right server.
	Report *infrav1.InspectionReport
	// Cleaned is the condition HostCleaned, if the host is to have it. Inspected is
	// HostInspected, if a request has anything to say there.
	Cleaned, Inspected *Condition

	Cleaning   infrav1.CleaningStatus
	Inspection infrav1.InspectionStatus
}

// IsCleaningFailure reports whether a reason of HostCleaned holds the host.
func IsCleaningFailure(reason string) bool {
	return reason == infrav1.CleaningFailedReason || reason == infrav1.CleaningTimedOutReason
}

func (j Job) failed() bool { return j.Cleaned != nil && IsCleaningFailure(j.Cleaned.Reason) }

// awaitedInspection has the reasons of HostInspected that end with their request.
var awaitedInspection = []string{infrav1.InspectionNotConfiguredReason, infrav1.InspectionPendingReason, infrav1.InspectionInProgressReason}

// observeJob copies the job into the status of a host that is now in a stage.
func (h host) observeJob(now stage) {
	s, job := h.status, h.in.Job
	s.Cleaning, s.Inspection = job.Cleaning, job.Inspection
	if now != ownInspection {
		s.Inspection.StartedAt = nil
	}
	switch cleaned := job.Cleaned; {
	case cleaned == nil:
		meta.RemoveStatusCondition(&s.Conditions, infrav1.HostCleanedCondition)
	case cleaned.Reason == infrav1.HostCleanedReason:
		h.set(infrav1.HostCleanedCondition, metav1.ConditionTrue, cleaned.Reason, cleaned.Message)
	default:
		h.set(infrav1.HostCleanedCondition, metav1.ConditionFalse, cleaned.Reason, cleaned.Message)
	}
	if now == cleanFailure {
		s.ErrorMessage = job.Cleaned.Message
	}
	switch inspected := job.Inspected; {
	case inspected == nil:
		if slices.Contains(awaitedInspection, h.condition(infrav1.HostInspectedCondition).Reason) {
			meta.RemoveStatusCondition(&s.Conditions, infrav1.HostInspectedCondition)
		}
	case inspected.Reason == infrav1.HostInspectedReason:
		h.markInspected()
	default:
		h.set(infrav1.HostInspectedCondition, metav1.ConditionFalse, inspected.Reason, inspected.Message)
	}
}
