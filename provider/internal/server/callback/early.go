package callback

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// noteIfEarly records a call that came in place of a report, so that a timeout can
// say that the inspector did start. A run that goes well makes no such call. The
// note only improves a message, so the call is answered whether or not it is stored.
func (h *handler) noteIfEarly(r *http.Request, c claim, what string) {
	if !awaitsReport(c.host) {
		return
	}
	if err := h.tokens.NoteEarlyCall(r.Context(), c.credentials, what); err != nil {
		h.logger(r).Info("Cannot note a call that came before the report", "cause", err.Error())
	}
}

func awaitsReport(host *infrav1.PhysicalHost) bool {
	return (host.Status.State == infrav1.StateInUse || host.Status.State == infrav1.StateInspecting) &&
		host.Status.InspectionPhase != infrav1.InspectionPhaseComplete &&
		!metav1.HasAnnotation(host.ObjectMeta, infrav1.InspectionResultRefAnnotation)
}
