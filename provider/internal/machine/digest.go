package machine

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// pinDigest reads the image's digest from its checksum file, once. The pin is
// stored before a host is claimed, and does not change while one is held.
func (p *pass) pinDigest(ctx context.Context) error {
	spec, status := p.machine.Spec, p.status
	// A query, such as a signature, may change while the image stays the same.
	location, _, _ := strings.Cut(spec.TargetImageURL, "?")
	image := path.Base(location)
	unchanged := status.TargetImageDigestURL == spec.TargetImageDigestURL && cmp.Or(status.TargetImageName, image) == image
	pinned := status.TargetImageDigest != "" && (p.host != nil || unchanged)
	if spec.TargetImageDigest == "" && pinned {
		return nil
	}

	status.TargetImageDigest, status.TargetImageDigestURL, status.TargetImageName = "", "", ""
	if spec.TargetImageDigest == "" {
		start := time.Now()
		digest, retryAfter, err := p.resolveDigest(ctx, spec.TargetImageDigestURL, spec.TargetImageURL)
		metrics.DigestResolution(p.machine.Namespace, err, start)
		if err != nil {
			if status.Phase == "" {
				status.Phase = infrav1.PhasePending
			}
			p.notReady(infrav1.WaitingForTargetImageDigestReason,
				"No digest from spec.targetImageDigestURL: %v. Correct the URL or the file, or set spec.targetImageDigest instead", err)
			return halt(retryAfter)
		}
		status.TargetImageDigest, status.TargetImageDigestURL, status.TargetImageName = digest, spec.TargetImageDigestURL, image
	}
	if c := meta.FindStatusCondition(status.Conditions, infrav1.InfrastructureReadyCondition); c != nil && c.Reason == infrav1.WaitingForTargetImageDigestReason {
		meta.RemoveStatusCondition(&status.Conditions, infrav1.InfrastructureReadyCondition)
	}
	if status.TargetImageDigest == "" {
		return nil
	}
	return p.save(ctx)
}
