package callback

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

// maxReasonSize bounds the inspector's part of a failure message, in bytes.
const maxReasonSize = 256

var errReportTooLarge = statusError{http.StatusRequestEntityTooLarge, "the report exceeds 1 MiB"}

func (h *handler) inspection(w http.ResponseWriter, r *http.Request, c claim) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxReportSize))
	if errors.As(err, new(*http.MaxBytesError)) {
		return errReportTooLarge
	} else if err != nil {
		return statusError{http.StatusRequestTimeout, "the report did not arrive whole"}
	}
	report := infrav1.InspectionReport{Timestamp: metav1.NewTime(h.Now())}
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) || json.Unmarshal(body, &report.Report) != nil {
		return statusError{http.StatusBadRequest, "the report is not a JSON object with fields of the right types"}
	}
	stored, err := json.Marshal(report)
	if err != nil {
		return err
	}
	if len(stored) > corev1.MaxSecretSize { // ConfigMaps have the same limit.
		return errReportTooLarge
	}
	return h.signal(w, r, c, infrav1.InspectionResultRefAnnotation, c.host.Name+infrav1.InspectionResultSuffix, stored)
}

func (h *handler) provisioned(w http.ResponseWriter, r *http.Request, c claim) error {
	_, _ = io.CopyN(io.Discard, r.Body, wire.MaxOutcomeSize) // The call says all; its body adds nothing.
	return h.signal(w, r, c, infrav1.ProvisionedRequestAnnotation, infrav1.RequestProvisioned, nil)
}

func (h *handler) provisionFailed(w http.ResponseWriter, r *http.Request, c claim) error {
	var failure wire.Failure
	// A failure must be recorded even if its reason cannot be read.
	_ = json.NewDecoder(io.LimitReader(r.Body, wire.MaxOutcomeSize)).Decode(&failure)
	return h.signal(w, r, c, infrav1.ProvisionFailedRequestAnnotation, failureMessage(failure.Reason), nil)
}

// failureMessage makes a server's text safe to show in a terminal.
func failureMessage(reason string) string {
	reason = strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, reason))
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonSize)], "")
	return infrav1.DeployFailurePrefix + cmp.Or(reason, "no details provided")
}

// signal stores a signed annotation, and the report that it refers to if there
// is one. It answers 202 only once both are stored. After a conflict it starts
// over: the claim may have ended, or the controller may have deleted the
// ConfigMap along with an earlier report.
func (h *handler) signal(w http.ResponseWriter, r *http.Request, c claim, key, value string, report []byte) error {
	stale := false
	err := retryRace(func() (err error) {
		if stale {
			if c, err = h.authenticate(r); err != nil {
				return err
			}
		}
		stale = true
		if report != nil {
			if err := h.storeReport(r.Context(), c.host, report); err != nil {
				return err
			}
		}
		signed := c.host.DeepCopy()
		c.credentials.Sign(signed, key, value, report)
		return h.Client.Patch(r.Context(), signed, client.MergeFromWithOptions(c.host, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return err
	}
	h.logger(r).Info("Accepted a report")
	writeJSON(w, http.StatusAccepted, wire.Status{Status: "accepted"})
	return nil
}

func (h *handler) storeReport(ctx context.Context, host *infrav1.PhysicalHost, report []byte) error {
	result := &corev1.ConfigMap{
		ObjectMeta: token.OwnedMeta(host, infrav1.InspectionResultSuffix),
		Data:       map[string]string{infrav1.InspectionResultKey: string(report)},
	}
	taken := h.Client.Create(ctx, result)
	if !apierrors.IsAlreadyExists(taken) {
		return taken
	}
	old := &corev1.ConfigMap{}
	err := h.Client.Get(ctx, client.ObjectKeyFromObject(result), old)
	if err == nil {
		// The label also admits what an earlier host of this name left behind.
		if !metav1.IsControlledBy(old, host) && old.Labels[infrav1.OwnedByLabel] != infrav1.OwnedByManager {
			return statusError{
				http.StatusInternalServerError,
				fmt.Sprintf("ConfigMap %s is not the manager's; delete or rename it", result.Name),
			}
		}
		result.ResourceVersion = old.ResourceVersion
		err = h.Client.Update(ctx, result)
	}
	if apierrors.IsNotFound(err) {
		return taken // It was deleted meanwhile, which is a race to retry.
	}
	return err
}
