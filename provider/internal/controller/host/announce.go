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
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// announce tells of a change of state that has been stored: in the log, as an
// event, and in the histogram of the phase that it ends.
func (r *reconciler) announce(ctx context.Context, host *infrav1.PhysicalHost, before *infrav1.PhysicalHostStatus, cause string) {
	from, to := before.State, host.Status.State
	eventType, note := corev1.EventTypeNormal, fmt.Sprintf("%s -> %s", cmp.Or(from, "New"), to)
	if to == infrav1.StateError {
		eventType, note = corev1.EventTypeWarning, note+": "+host.Status.ErrorMessage
	}
	ctrl.LoggerFrom(ctx).Info("Host changed state", "from", from, "to", to, "cause", cause)
	// The API server refuses a note of more than 1 KiB.
	r.events.Eventf(host, nil, eventType, cause, "ChangeState", "%s", truncate.End(note, 1000, ""))

	switch claim := meta.FindStatusCondition(before.Conditions, infrav1.HostAvailableCondition); {
	case to == infrav1.StateInspecting && claim != nil:
		metrics.Phase(host.Namespace, metrics.PhaseBoot, true, claim.LastTransitionTime.Time)
	case from == infrav1.StateInspecting && before.InspectionTimestamp != nil:
		metrics.Phase(host.Namespace, metrics.PhaseInspection, to == infrav1.StateDeploying, before.InspectionTimestamp.Time)
	case from == infrav1.StateDeploying && before.DeployingTimestamp != nil:
		metrics.Phase(host.Namespace, metrics.PhaseDeployment, to == infrav1.StateReady, before.DeployingTimestamp.Time)
	}
}
