package host

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// describeOSDisk sets the disk that holds the OS in a host's next status.
func (r *reconciler) describeOSDisk(ctx context.Context, current *run.Run, next *lifecycle.Output) {
	host, status := current.Host, &next.Status
	switch next.Cause {
	case "":
	case infrav1.ProvisionedReason:
		// Only a boot script from an earlier release is not on record.
		targetDisk, recorded := current.Credentials.Served()["targetDisk"]
		if !recorded {
			targetDisk, _ = r.targetDisk(ctx, host)
		}
		report := cmp.Or(host.Status.InspectionReport, &infrav1.InspectionReport{})
		status.OSDisk = osdisk.For(host, targetDisk).Written(report.Report)
	case infrav1.AdoptedProvisionedClaimEvent:
		status.OSDisk = osdisk.Last(host)
	default:
		status.OSDisk = nil
	}
	// Without a record, a data disk would pass for the only one once the OS disk has died.
	if lifecycle.Provisioned(status) && status.OSDisk == nil && status.InspectionReport != nil {
		if targetDisk, ok := r.targetDisk(ctx, host); ok {
			status.OSDisk = osdisk.Infer(status.InspectionReport.Report, targetDisk)
		}
	}
}

// targetDisk returns that of the host's machine, and whether the machine was found.
func (r *reconciler) targetDisk(ctx context.Context, host *infrav1.PhysicalHost) (string, bool) {
	machine := &infrav1.Beskar7Machine{}
	err := r.cache.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: host.ConsumerName()}, machine)
	return machine.Spec.TargetDisk, err == nil
}
