package machine

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// recordRun notes on host whether this machine failed on it, since the release is about to
// clear that from its status. Such a host is claimed last. A failure that would have
// happened on any host does not count.
func (p *pass) recordRun(host *infrav1.PhysicalHost) {
	// The host controller has done this too, unless it stopped just as the run ended.
	osdisk.Remember(host)
	if p.machine.Spec.ProviderID != "" {
		delete(host.Annotations, infrav1.LastRunFailedAnnotation)
		// Otherwise the replacement of a dead node would be the first to claim its server.
		if p.owner != nil && meta.IsStatusConditionFalse(p.owner.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) {
			metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.LastRunFailedAnnotation, "HealthCheckFailed")
		}
	}
	if cause := p.status.FailureCause; cause != "" && cause != infrav1.CauseHost {
		return
	}
	switch reason := p.readiness().Reason; reason {
	case infrav1.InspectionFailedReason, infrav1.InspectionTimedOutReason, infrav1.DeploymentFailedReason, infrav1.DeploymentTimedOutReason:
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.LastRunFailedAnnotation, reason)
	}
}
