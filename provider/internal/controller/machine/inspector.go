package machine

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/bootstrapdata"
)

// checkInspector fails the machine if its inspector would write an OS that misses its data or its network.
func (p *pass) checkInspector(ctx context.Context, report wire.Report) error {
	if slices.Contains(report.Features, wire.FeatureOSData) {
		return nil
	}
	secret := &corev1.Secret{}
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.machine.Namespace, Name: bootstrapSecret(p.owner)}, secret); err != nil {
		return err
	}
	// The original's inspector announces nothing, and may well ask for network data. That shows when it is done.
	skipsNetwork := slices.Contains(report.Features, wire.FeatureDiskChoice)
	var ignored string
	switch {
	case bootstrapdata.IsIgnition(secret):
		ignored = "bootstrap data for Ignition"
	case p.machine.Spec.DataSource == wire.ConfigDrive:
		ignored = "spec.dataSource"
	case skipsNetwork && p.host.Spec.NetworkDataSecretRef != "":
		ignored = "the host's spec.networkDataSecretRef"
	case skipsNetwork && p.machine.Spec.Network != nil:
		ignored = "spec.network"
	default:
		return nil
	}
	p.status.FailureCause = infrav1.CauseConfiguration
	return p.fail(infrav1.DeploymentFailedReason,
		"Nothing was written on host %s: its inspector does not know %s. Serve the inspector of the manager's release at spec.inspectionImageURL", p.host.Name, ignored)
}
