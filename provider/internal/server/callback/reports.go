package callback

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

var errReportTooLarge = statusError{http.StatusRequestEntityTooLarge, errors.New("the report exceeds 1 MiB")}

func readReport(w http.ResponseWriter, r *http.Request) (report wire.Report, whole bool, err error) {
	if r.ContentLength > wire.MaxReportSize {
		return report, false, errReportTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxReportSize))
	if errors.As(err, new(*http.MaxBytesError)) {
		return report, false, errReportTooLarge
	} else if err != nil {
		return report, false, statusError{http.StatusRequestTimeout, errors.New("the report did not arrive whole")}
	}
	if report, whole, err = wire.ParseReport(body); err != nil {
		err = statusError{http.StatusBadRequest, err}
	}
	return report, whole, err
}

func (h *handler) inspection(w http.ResponseWriter, r *http.Request, current *run.Run) error {
	report, whole, err := readReport(w, r)
	if err != nil {
		h.noteIfEarly(r, current, err.Error())
		return err
	}
	if !whole {
		h.logger(r).Info("The report lists more than a host's status can hold; the last entries are left out",
			"cpus", len(report.CPUs), "memory", len(report.Memory), "disks", len(report.Disks), "nics", len(report.NICs))
	}
	now := h.Now() // A retry then stores the same bytes, and needs no second write.
	return h.signal(w, r, current, func(ctx context.Context, current *run.Run) error {
		return h.runs.SendReport(ctx, current, report, now)
	})
}

func (h *handler) succeeded(w http.ResponseWriter, r *http.Request, current *run.Run) error {
	_, _ = io.CopyN(io.Discard, r.Body, wire.MaxOutcomeSize) // The body adds nothing to the call.
	h.noteIfEarly(r, current, "only to say that it was done")
	return h.signal(w, r, current, h.runs.SendSuccess)
}

func (h *handler) failed(w http.ResponseWriter, r *http.Request, current *run.Run) error {
	var failure wire.Failure
	// A failure must be recorded even if its reason cannot be read.
	body, _ := io.ReadAll(io.LimitReader(r.Body, wire.MaxOutcomeSize))
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(&failure)
	h.noteIfEarly(r, current, "only with this failure: "+run.CleanReason(failure.Reason))
	return h.signal(w, r, current, func(ctx context.Context, current *run.Run) error { return h.runs.SendFailure(ctx, current, failure) })
}

// noteIfEarly records a call that came in place of a report, so that a timeout can
// say that the inspector did start. A run that goes well makes no such call. The
// note only improves a message, so the call is answered whether or not it is stored.
func (h *handler) noteIfEarly(r *http.Request, current *run.Run, what string) {
	if !current.AwaitsReport() {
		return
	}
	if err := h.runs.NoteEarlyCall(r.Context(), current.Credentials, what); err != nil {
		h.logger(r).Info("Cannot note a call that came before the report", "cause", err.Error())
	}
}

// signal answers 202 only once send has succeeded.
func (h *handler) signal(w http.ResponseWriter, r *http.Request, current *run.Run, send func(context.Context, *run.Run) error) error {
	if err := h.send(r, current, send); err != nil {
		return err
	}
	h.logger(r).Info("Accepted a report")
	writeJSON(w, http.StatusAccepted, wire.Status{Status: "accepted"})
	return nil
}

// send starts over after a conflict: the claim may have ended, or the controller may have
// deleted the ConfigMap along with an earlier report.
func (h *handler) send(r *http.Request, current *run.Run, send func(context.Context, *run.Run) error) error {
	stale := false
	return patcher.Retry(func() (err error) {
		if stale {
			if current, err = h.refresh(r.Context(), current); err != nil {
				return err
			}
		}
		stale = true
		if err := h.runs.Admit(r.Context(), current, wire.Route(r.Pattern)); err != nil {
			return err
		}
		return send(r.Context(), current)
	})
}
