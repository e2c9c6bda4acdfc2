package run

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// Only the host controller writes a host's status. A run's owner and its inspector leave
// it signals, which are annotations that count only with a binding.
const (
	requestSignal   = infrav1.InspectionRequestAnnotation
	reportSignal    = infrav1.InspectionResultRefAnnotation
	succeededSignal = infrav1.ProvisionedRequestAnnotation
	failedSignal    = infrav1.ProvisionFailedRequestAnnotation
	// causeSignal goes with failedSignal, and its binding covers that one's value.
	causeSignal = infrav1.FailureCauseAnnotation

	// maxReasonSize bounds the inspector's part of a failure message, in bytes.
	maxReasonSize = 256
	noReason      = "no details provided"
)

var (
	allSignals     = []string{requestSignal, reportSignal, succeededSignal, failedSignal}
	outcomeSignals = []string{succeededSignal, failedSignal}
)

// hasSignal reports whether the host controller has yet to deal with one of the signals.
// It removes forged ones too, and either way that wakes the owner.
func (r *Run) hasSignal(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return metav1.HasAnnotation(r.Host.ObjectMeta, key) })
}

// HasSignals reports whether Store.Receive has anything to verify.
func (r *Run) HasSignals() bool { return r.hasSignal(allSignals...) }

func (r *Run) signed(key string) bool { return r.Credentials.Verify(r.Host, key, nil) }

func (r *Run) removeSignals(keys ...string) {
	for _, key := range keys {
		delete(r.Host.Annotations, key)
		delete(r.Host.Annotations, key+infrav1.BindingSuffix)
	}
}

// Request asks the host controller for the next phase. It changes the host in memory.
func (r *Run) Request(request string) { r.Credentials.Sign(r.Host, requestSignal, request, nil) }

// FailureHeld reports whether the inspector has sent a failure that the host controller
// holds back until the owner has validated the report.
func (r *Run) FailureHeld() bool { return r.in(Booting|Validating) && r.signed(failedSignal) }

// SendSuccess signals that the inspector has done its work, or that it has failed if it left out
// the network data. Like the other methods that send, it returns a conflict if the host has changed
// since the run was opened.
func (s Store) SendSuccess(ctx context.Context, r *Run) error {
	if r.MissesNetworkData() {
		return s.SendFailure(ctx, r, wire.FailureOf(wire.CauseConfiguration.Wrap(errNoNetworkData)))
	}
	return s.patch(ctx, r, func() { r.Credentials.Sign(r.Host, succeededSignal, infrav1.RequestProvisioned, nil) })
}

// SendFailure signals that the inspector has failed.
func (s Store) SendFailure(ctx context.Context, r *Run, failure wire.Failure) error {
	// An inspector that was refused an erase knows less of the cause than the refusal.
	if r.Purpose != Provision && r.signed(failedSignal) {
		return nil
	}
	reason := CleanReason(failure.Reason)
	message := r.Purpose.failurePrefix + reason
	return s.patch(ctx, r, func() {
		r.Credentials.Sign(r.Host, failedSignal, message, nil)
		r.Credentials.Sign(r.Host, causeSignal, string(causeOf(failure.Cause, reason)), []byte(message))
	})
}

// Refuse fails the run on the manager's own account.
func (s Store) Refuse(ctx context.Context, r *Run, why string) error {
	return s.patch(ctx, r, func() { r.Credentials.Sign(r.Host, failedSignal, why, nil) })
}

// CleanReason makes an inspector's text short, and safe to show in a terminal.
func CleanReason(reason string) string {
	reason = strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, reason))
	return cmp.Or(truncate.End(reason, maxReasonSize, ""), noReason)
}

func (s Store) patch(ctx context.Context, r *Run, change func()) error {
	before := r.Host.DeepCopy()
	change()
	return s.Client.Patch(ctx, r.Host, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Received holds the genuine signals of a host.
type Received struct {
	lifecycle.Signals

	// configMap is the one that the report came in, if it may be deleted.
	configMap *corev1.ConfigMap
}

// Receive verifies the host's signals against the run's credentials.
func (s Store) Receive(ctx context.Context, r *Run) (*Received, error) {
	got := &Received{}
	content, configMap, err := s.PendingReport(ctx, r)
	if err != nil {
		return nil, err
	}
	if report := (&infrav1.InspectionReport{}); json.Unmarshal(content, report) == nil {
		if report.Timestamp.IsZero() {
			// The API server would refuse the status, in this pass and every later one.
			report.Timestamp = metav1.Now()
		}
		got.Report, got.configMap = report, configMap
	}

	for _, key := range allSignals {
		value, present := r.Host.Annotations[key]
		switch {
		case !present, key == reportSignal && got.Report != nil:
		case key == reportSignal, !r.signed(key):
			ctrl.LoggerFrom(ctx).Info("Dropping a signal that is not bound to this host's current boot", "annotation", key)
		case key == requestSignal:
			got.Request = value
		case key == succeededSignal:
			got.Provisioned = value == infrav1.RequestProvisioned
		case key == failedSignal && r.Purpose != Provision:
			got.Failure = cmp.Or(value, noReason)
		case key == failedSignal:
			// The annotation may or may not have the prefix.
			got.Failure = r.Purpose.failurePrefix + strings.TrimPrefix(cmp.Or(value, noReason), r.Purpose.failurePrefix)
			if r.Credentials.Verify(r.Host, causeSignal, []byte(value)) {
				got.FailureCause = infrav1.FailureCause(r.Host.Annotations[causeSignal])
			}
		}
	}
	return got, nil
}

// ClearSignals removes from the host, in memory, what its status now reflects and what was
// forged. With holdOutcome, a genuine outcome stays for a later pass.
func (r *Run) ClearSignals(got *Received, holdOutcome bool) {
	r.removeSignals(requestSignal, reportSignal)
	if !holdOutcome || !got.Provisioned {
		r.removeSignals(succeededSignal)
	}
	if !holdOutcome || got.Failure == "" {
		r.removeSignals(failedSignal, causeSignal)
	}
}
