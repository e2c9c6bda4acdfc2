package machine

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/run/checksum"
)

// errFetching ends a pass, without the usual write of its status, until the
// checksum file has come. That takes seconds at most, and is not worth a write.
var errFetching = errors.New("the checksum file is being fetched")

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
		r, key := p.reconciler, client.ObjectKeyFromObject(p.machine)
		answer, done := r.resolveDigest(checksum.Request{
			Asker: string(p.machine.UID), FileURL: spec.TargetImageDigestURL, ImageURL: spec.TargetImageURL,
			Wake: func() { r.queue.Add(ctrl.Request{NamespacedName: key}) },
		})
		if !done {
			return errFetching
		}
		metrics.DigestResolution(p.machine.Namespace, answer.Err, answer.Started)
		if answer.Err != nil {
			if status.Phase == "" {
				status.Phase = infrav1.PhasePending
			}
			p.notReady(infrav1.WaitingForTargetImageDigestReason,
				"No digest from spec.targetImageDigestURL: %v. Correct the URL or the file, or set spec.targetImageDigest instead", answer.Err)
			return requeue(answer.RetryAfter)
		}
		status.TargetImageDigest, status.TargetImageDigestURL, status.TargetImageName = answer.Digest, spec.TargetImageDigestURL, image
	}
	if p.readiness().Reason == infrav1.WaitingForTargetImageDigestReason {
		meta.RemoveStatusCondition(&status.Conditions, infrav1.InfrastructureReadyCondition)
	}
	if status.TargetImageDigest == "" {
		return nil
	}
	return p.save(ctx)
}
