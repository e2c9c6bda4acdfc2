package host

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// announce reports a change of state that has been stored: in the log, as an
// event, and in the histogram of the phase that it ends.
func (r *reconciler) announce(ctx context.Context, before, host *infrav1.PhysicalHost, cause string) {
	from, to := before.Status.State, host.Status.State
	eventType, note := corev1.EventTypeNormal, fmt.Sprintf("%s -> %s", cmp.Or(from, "New"), to)
	if lifecycle.InError(&host.Status) {
		eventType, note = corev1.EventTypeWarning, note+": "+host.Status.ErrorMessage
	}
	ctrl.LoggerFrom(ctx).Info("Host changed state", "from", from, "to", to, "cause", cause)
	// The API server refuses a note of more than 1 KiB.
	r.events.Eventf(host, nil, eventType, cause, "ChangeState", "%s", truncate.End(note, 1000, ""))

	now, status := run.Of(host), before.Status
	switch run.Of(before).Phase() {
	case run.Starting:
		if claim := meta.FindStatusCondition(status.Conditions, infrav1.HostAvailableCondition); claim != nil && now.Active() {
			metrics.Phase(host.Namespace, metrics.PhaseBoot, true, claim.LastTransitionTime.Time)
		}
	case run.Booting, run.Validating:
		if began := status.InspectionTimestamp; began != nil {
			metrics.Phase(host.Namespace, metrics.PhaseInspection, now.Active(), began.Time)
		}
	case run.Writing:
		if began := status.DeployingTimestamp; began != nil {
			metrics.Phase(host.Namespace, metrics.PhaseDeployment, lifecycle.Provisioned(&host.Status), began.Time)
		}
	}
}
