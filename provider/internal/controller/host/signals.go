package host

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// unsignedKeys are the annotations that need no binding. They are removed whenever they are seen.
var unsignedKeys = []string{infrav1.BootstrapURLAnnotation, infrav1.BootstrapTokenAnnotation, infrav1.BootNonceAnnotation}

// receive loads the run's credentials, and verifies its signals. watched is the version of the
// token Secret in the cache.
func (r *reconciler) receive(ctx context.Context, current *run.Run) (received *run.Received, watched string, err error) {
	host := current.Host
	if watched, err = r.secretVersion(ctx, host.Namespace, host.Name+token.SecretSuffix); err != nil {
		return nil, "", err
	}
	if !current.HasSignals() {
		// Only the mirror depends on the Secret then, and each change of it in the cache wakes the host.
		if watched == "" {
			return &run.Received{}, "", nil
		}
		if current.Credentials = r.recent.Get(host, watched); current.Credentials != nil {
			return &run.Received{}, watched, nil
		}
	}
	if err = r.runs.Load(ctx, current); err == nil {
		received, err = r.runs.Receive(ctx, current)
	}
	if err != nil {
		current.Credentials = nil
	}
	return received, watched, err
}

// clearSignals removes the signals, unless received is nil because they could not be verified.
// The patch is locked, so a signal that has come in since is not removed with them. What edit
// changes on the host goes in the same patch.
func (r *reconciler) clearSignals(ctx context.Context, current *run.Run, received *run.Received, holdOutcome bool, edit func()) error {
	if err := r.runs.DeleteReport(ctx, received); err != nil {
		return err
	}
	return r.Hosts.Edit(ctx, current.Host, func() {
		edit()
		for _, key := range unsignedKeys {
			delete(current.Host.Annotations, key)
		}
		if received != nil {
			current.ClearSignals(received, holdOutcome)
		}
	})
}

// onlyMirrorsBoot reports whether next has no news but the credentials of a host that is
// being powered on. They can go with its next state.
func onlyMirrorsBoot(current *run.Run, next infrav1.PhysicalHostStatus) bool {
	now := &current.Host.Status
	if current.Phase() != run.Starting || now.Bootstrap == nil || next.Bootstrap == nil || now.Bootstrap.URL != next.Bootstrap.URL {
		return false
	}
	next.Bootstrap = now.Bootstrap
	return equality.Semantic.DeepEqual(*now, next)
}

// mirror returns the host's status.bootstrap. Without credentials the last
// mirror stays.
func mirror(host *infrav1.PhysicalHost, credentials *token.Credentials) *infrav1.BootstrapStatus {
	bootstrap := ptr.Deref(host.Status.Bootstrap, infrav1.BootstrapStatus{})
	url := cmp.Or(host.Annotations[infrav1.BootstrapURLAnnotation], bootstrap.URL)
	if credentials != nil {
		bootstrap = credentials.Mirror()
	}
	bootstrap.URL = url
	if bootstrap == (infrav1.BootstrapStatus{}) {
		return nil
	}
	return &bootstrap
}
