package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/handoff"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

var (
	// signalKeys are the annotations that count only with a binding.
	signalKeys = []string{
		infrav1.InspectionRequestAnnotation, infrav1.InspectionResultRefAnnotation,
		infrav1.ProvisionedRequestAnnotation, infrav1.ProvisionFailedRequestAnnotation,
	}
	// unsignedKeys are removed whenever they are seen.
	unsignedKeys = []string{infrav1.BootstrapURLAnnotation, infrav1.BootstrapTokenAnnotation, infrav1.BootNonceAnnotation}
)

// mail is what has been left for a host in its annotations. The zero value is
// mail that could not be read.
type mail struct {
	read bool
	// credentials are nil if the host has no token Secret of its own.
	credentials *token.Credentials
	// watched is the version of that Secret in the cache.
	watched string
	signals lifecycle.Signals
	// carrier is the ConfigMap that signals.Report came in, if it may be deleted.
	carrier *corev1.ConfigMap
}

// readMail verifies the host's signals against its token Secret.
func (r *reconciler) readMail(ctx context.Context, host *infrav1.PhysicalHost) (mail, error) {
	present := slices.DeleteFunc(slices.Clone(signalKeys), func(key string) bool {
		_, ok := host.Annotations[key]
		return !ok
	})
	watched, err := r.secretVersion(ctx, host.Namespace, host.Name+token.SecretSuffix)
	if err != nil {
		return mail{}, err
	}
	if len(present) == 0 {
		// Only the mirror is at stake, and each change of the Secret in the cache wakes the host.
		if watched == "" {
			return mail{read: true}, nil
		}
		if known := r.recent.Get(host, watched); known != nil {
			return mail{read: true, credentials: known, watched: watched}, nil
		}
	}
	credentials, err := r.tokens.Get(ctx, host)
	if err != nil && !token.IsAbsent(err) {
		return mail{}, err
	}

	m := mail{read: true, credentials: credentials, watched: watched}
	for _, key := range present {
		var genuine bool
		if key == infrav1.InspectionResultRefAnnotation {
			if m.signals.Report, m.carrier, err = r.readReport(ctx, host, credentials); err != nil {
				return mail{}, err
			}
			genuine = m.signals.Report != nil
		} else {
			genuine = credentials.Verify(host, key, nil)
		}
		if !genuine {
			ctrl.LoggerFrom(ctx).Info("Dropping a signal that is not bound to this host's current boot", "annotation", key)
			continue
		}
		switch value := host.Annotations[key]; key {
		case infrav1.InspectionRequestAnnotation:
			m.signals.Request = value
		case infrav1.ProvisionedRequestAnnotation:
			m.signals.Provisioned = value == infrav1.RequestProvisioned
		case infrav1.ProvisionFailedRequestAnnotation:
			m.signals.Failure = cmp.Or(value, "no details provided")
		}
	}
	return m, nil
}

// readReport returns nothing unless the binding covers the very bytes that were
// read. A ConfigMap that fails that test is not the controller's to touch.
func (r *reconciler) readReport(ctx context.Context, host *infrav1.PhysicalHost, credentials *token.Credentials) (*infrav1.InspectionReport, *corev1.ConfigMap, error) {
	content, carrier, err := handoff.Pending(ctx, r.live, host, credentials)
	report := &infrav1.InspectionReport{}
	if err != nil || json.Unmarshal(content, report) != nil {
		return nil, nil, err
	}
	if report.Timestamp.IsZero() {
		// The API server would refuse the status, in this pass and every later one.
		report.Timestamp = metav1.Now()
	}
	return report, carrier, nil
}

// clearMail removes what the status now reflects, and what was forged. The
// patch is locked, so a signal that has come in since is not removed with it.
// What also changes on the host goes in the same patch.
func (r *reconciler) clearMail(ctx context.Context, host *infrav1.PhysicalHost, m mail, holdOutcome bool, also func()) error {
	if m.carrier != nil {
		// On a conflict the ConfigMap already carries a newer report.
		err := r.client.Delete(ctx, m.carrier, client.Preconditions{UID: &m.carrier.UID, ResourceVersion: &m.carrier.ResourceVersion})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("deleting the report's ConfigMap: %w", err)
		}
	}
	return r.Hosts.Edit(ctx, host, func() {
		also()
		for _, key := range unsignedKeys {
			delete(host.Annotations, key)
		}
		for _, key := range signalKeys {
			outcome := key == infrav1.ProvisionedRequestAnnotation && m.signals.Provisioned ||
				key == infrav1.ProvisionFailedRequestAnnotation && m.signals.Failure != ""
			if held := holdOutcome && outcome; m.read && !held {
				delete(host.Annotations, key)
				delete(host.Annotations, key+infrav1.BindingSuffix)
			}
		}
		settleOutcome(host)
	})
}
