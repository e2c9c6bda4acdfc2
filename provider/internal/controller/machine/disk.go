package machine

import (
	"context"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// checkDisk fails the machine unless the inspector is about to write a disk that it may.
func (p *pass) checkDisk(report wire.Report) error {
	request := osdisk.For(p.host, p.machine.Spec.TargetDisk)
	err := request.Check(report)
	if err == nil {
		return nil
	}
	p.status.FailureCause = infrav1.CauseHost
	if request.Misnames(report) {
		// A wrong name in a template would be wrong on every host.
		p.status.FailureCause = infrav1.CauseConfiguration
	}
	failure := p.fail(infrav1.DeploymentFailedReason, "Nothing was written on host %s: %v", p.host.Name, err)
	if list := osdisk.List(report); list != "" {
		p.notReady(infrav1.DeploymentFailedReason, "%s. Its disks are:\n%s", p.readiness().Message, list)
	}
	return failure
}

// passOnFailure lets the host of a machine that failed over its disk show the inspector's
// own failure, which the host controller holds until the report has been validated. The
// machine is stored as failed by now, so no data are served on the way.
func (p *pass) passOnFailure(ctx context.Context, current *run.Run) error {
	if p.readiness().Reason != infrav1.DeploymentFailedReason || !current.FailureHeld() {
		return nil
	}
	return p.request(ctx, current, infrav1.RequestInspectComplete)
}
