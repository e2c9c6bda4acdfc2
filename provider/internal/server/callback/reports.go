package callback

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/run/handoff"
)

// maxReasonSize bounds the inspector's part of a failure message, in bytes.
const maxReasonSize = 256

var errReportTooLarge = statusError{http.StatusRequestEntityTooLarge, "the report exceeds 1 MiB"}

func readReport(w http.ResponseWriter, r *http.Request) (report wire.Report, whole bool, err error) {
	if r.ContentLength > wire.MaxReportSize {
		return report, false, errReportTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxReportSize))
	if errors.As(err, new(*http.MaxBytesError)) {
		return report, false, errReportTooLarge
	} else if err != nil {
		return report, false, statusError{http.StatusRequestTimeout, "the report did not arrive whole"}
	}
	if report, whole, err = wire.ParseReport(body); err != nil {
		err = statusError{http.StatusBadRequest, err.Error()}
	}
	return report, whole, err
}

func (h *handler) inspection(w http.ResponseWriter, r *http.Request, c claim) error {
	report, whole, err := readReport(w, r)
	if err != nil {
		h.noteIfEarly(r, c, err.Error())
		return err
	}
	if !whole {
		h.logger(r).Info("The report lists more than a host's status can hold; the last entries are left out",
			"cpus", len(report.CPUs), "memory", len(report.Memory), "disks", len(report.Disks), "nics", len(report.NICs))
	}
	stored, err := json.Marshal(infrav1.InspectionReport{Timestamp: metav1.NewTime(h.Now()), Report: report})
	if err != nil {
		return err
	}
	return h.signal(w, r, c, func(c claim) error {
		pending, _, err := handoff.Pending(r.Context(), h.Client, c.host, c.credentials)
		if err != nil {
			return err
		}
		if sameHardware(pending, report) {
			// An inspector that missed its answer has asked again.
			return handoff.Unchanged(r.Context(), h.Client, c.host)
		}
		if err := handoff.Store(r.Context(), h.Client, c.host, c.credentials, stored); err != nil {
			return err
		}
		return h.annotate(r.Context(), c.host, func(host *infrav1.PhysicalHost) {
			if pending == nil {
				dropEarlierOutcomes(host)
			}
			c.credentials.Sign(host, infrav1.InspectionResultRefAnnotation, handoff.Name(host), stored)
		})
	})
}

// dropEarlierOutcomes removes an outcome that came before the run's first report,
// and so cannot be true. A host controller that finds both cannot tell their order.
func dropEarlierOutcomes(host *infrav1.PhysicalHost) {
	if s := host.Status; s.InspectionPhase == infrav1.InspectionPhaseComplete || s.State == infrav1.StateDeploying || s.DeployingTimestamp != nil {
		return
	}
	for _, key := range []string{infrav1.ProvisionedRequestAnnotation, infrav1.ProvisionFailedRequestAnnotation, infrav1.FailureCauseAnnotation} {
		delete(host.Annotations, key)
		delete(host.Annotations, key+infrav1.BindingSuffix)
	}
}

func sameHardware(stored []byte, report wire.Report) bool {
	earlier, _, err := wire.ParseReport(stored)
	return err == nil && reflect.DeepEqual(earlier, report)
}

func (h *handler) provisioned(w http.ResponseWriter, r *http.Request, c claim) error {
	_, _ = io.CopyN(io.Discard, r.Body, wire.MaxOutcomeSize) // The call says all; its body adds nothing.
	h.noteIfEarly(r, c, "only to say that it was done")
	return h.signal(w, r, c, func(c claim) error {
		return h.annotate(r.Context(), c.host, func(host *infrav1.PhysicalHost) {
			c.credentials.Sign(host, infrav1.ProvisionedRequestAnnotation, infrav1.RequestProvisioned, nil)
		})
	})
}

func (h *handler) provisionFailed(w http.ResponseWriter, r *http.Request, c claim) error {
	var failure wire.Failure
	// A failure must be recorded even if its reason cannot be read.
	body, _ := io.ReadAll(io.LimitReader(r.Body, wire.MaxOutcomeSize))
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(&failure)
	reason := printable(failure.Reason)
	h.noteIfEarly(r, c, "only with this failure: "+reason)
	message, cause := infrav1.DeployFailurePrefix+reason, causeOf(reason)
	return h.signal(w, r, c, func(c claim) error {
		return h.annotate(r.Context(), c.host, func(host *infrav1.PhysicalHost) {
			c.credentials.Sign(host, infrav1.ProvisionFailedRequestAnnotation, message, nil)
			c.credentials.Sign(host, infrav1.FailureCauseAnnotation, string(cause), []byte(message))
		})
	})
}

// printable makes a server's text safe to show in a terminal.
func printable(reason string) string {
	reason = strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, reason))
	reason = truncate.End(reason, maxReasonSize, "")
	return cmp.Or(reason, "no details provided")
}

// signal answers 202 only once store has succeeded. After a conflict it starts
// over: the claim may have ended, or the controller may have deleted the
// ConfigMap along with an earlier report.
func (h *handler) signal(w http.ResponseWriter, r *http.Request, c claim, store func(claim) error) error {
	stale := false
	err := patcher.Retry(func() (err error) {
		if stale {
			if c, err = h.refresh(r.Context(), c); err != nil {
				return err
			}
		}
		stale = true
		return store(c)
	})
	if err != nil {
		return err
	}
	h.logger(r).Info("Accepted a report")
	writeJSON(w, http.StatusAccepted, wire.Status{Status: "accepted"})
	return nil
}

func (h *handler) annotate(ctx context.Context, host *infrav1.PhysicalHost, change func(*infrav1.PhysicalHost)) error {
	changed := host.DeepCopy()
	change(changed)
	return h.Client.Patch(ctx, changed, client.MergeFromWithOptions(host, client.MergeFromWithOptimisticLock{}))
}
