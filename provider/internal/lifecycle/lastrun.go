package lifecycle

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// maxSteps is the limit of status.lastRun in the CRD.
const maxSteps = 8

// recordStep keeps status.lastRun. It changes only with the state, so it costs no write.
func (h host) recordStep(from stage, t transition) {
	steps := h.status.LastRun
	// A claim that waits for its BMC goes on afterwards. A free host's outage is no part of a run.
	interrupted := from == bmcError && len(steps) > 0 && steps[len(steps)-1].Reason == bmcFailedCause
	switch {
	case t.to&(cleaning|ownInspection) != 0, t.to&underClaim != 0 && from&underClaim == 0 && !interrupted:
		steps = nil
	case (from|t.to)&(underClaim|underJob) == 0 && !interrupted:
		return
	case len(steps) >= maxSteps:
		steps = slices.Delete(steps, 1, len(steps)-maxSteps+2)
	}
	steps = append(steps, infrav1.RunStep{Reason: t.cause, State: h.status.State, Time: metav1.NewTime(h.in.Now)})
	h.status.LastRun = steps
}
