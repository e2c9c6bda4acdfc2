package host

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// describeOutcome adds to a host's next status what its run has left: the disk that
// holds the OS, or the cause of the failure. Both are settled as the state changes.
func (r *reconciler) describeOutcome(ctx context.Context, host *infrav1.PhysicalHost, credentials *token.Credentials, next *lifecycle.Output) {
	status := &next.Status
	if next.Cause != "" {
		status.OSDisk, status.FailureCause = nil, ""
	}
	switch next.Cause {
	case infrav1.ProvisionedReason:
		status.OSDisk = r.writtenDisk(ctx, host, credentials)
	case infrav1.AdoptedProvisionedClaimEvent:
		status.OSDisk = osdisk.Last(host)
	case infrav1.DeploymentFailedReason:
		if credentials.Verify(host, infrav1.FailureCauseAnnotation, []byte(host.Annotations[infrav1.ProvisionFailedRequestAnnotation])) {
			status.FailureCause = infrav1.FailureCause(host.Annotations[infrav1.FailureCauseAnnotation])
		}
	}
	// Without a record, a data disk would pass for the only one once the OS's has died.
	if status.State == infrav1.StateReady && status.OSDisk == nil && status.InspectionReport != nil {
		if machine := (&infrav1.Beskar7Machine{}); r.cache.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: host.ConsumerName()}, machine) == nil {
			status.OSDisk = osdisk.Infer(status.InspectionReport.Report, machine.Spec.TargetDisk)
		}
	}
}

// writtenDisk goes by the targetDisk that the boot script had. Only a script from an
// earlier manager is not on record.
func (r *reconciler) writtenDisk(ctx context.Context, host *infrav1.PhysicalHost, credentials *token.Credentials) *wire.Disk {
	targetDisk, recorded := credentials.Served()["targetDisk"]
	if machine := (&infrav1.Beskar7Machine{}); !recorded && r.cache.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: host.ConsumerName()}, machine) == nil {
		targetDisk = machine.Spec.TargetDisk
	}
	var report wire.Report
	if host.Status.InspectionReport != nil {
		report = host.Status.InspectionReport.Report
	}
	return osdisk.For(host, targetDisk).Written(report)
}

// settleOutcome changes host in memory, once the signals that its status reflects are gone.
func settleOutcome(host *infrav1.PhysicalHost) {
	osdisk.Remember(host)
	if !metav1.HasAnnotation(host.ObjectMeta, infrav1.ProvisionFailedRequestAnnotation) {
		delete(host.Annotations, infrav1.FailureCauseAnnotation)
		delete(host.Annotations, infrav1.FailureCauseAnnotation+infrav1.BindingSuffix)
	}
}
