package callback

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// erase gives an inspector the permission to erase. A machine has validated its server
// before this route opens. A free host's is validated here, by the report in the body.
func (h *handler) erase(w http.ResponseWriter, r *http.Request, current *run.Run) error {
	report, _, err := readReport(w, r)
	if err != nil {
		return err
	}
	// The body may have taken long, and the permission is for now.
	if current, err = h.refresh(r.Context(), current); err != nil {
		return err
	}
	if err := h.runs.Admit(r.Context(), current, wire.RouteErase); err != nil {
		return err
	}
	if job := ownership.JobOf(current.Host); job != nil {
		if err := h.checkEraser(r, current, job, report); err != nil {
			return err
		}
	}
	h.logger(r).Info("Ordered an erase")
	writeJSON(w, http.StatusOK, current.EraseOrder())
	return nil
}

// checkEraser fails the run unless the report is from the job's server, and its mode still stands.
func (h *handler) checkEraser(r *http.Request, current *run.Run, job *ownership.Job, report wire.Report) error {
	if err := current.CheckMode(); err != nil {
		return statusError{http.StatusConflict, err}
	}
	wrong, err := ownership.Fleet{Cache: h.Cache, Live: h.Client}.CheckReport(r.Context(), current.Host, job.Server, report)
	if wrong == nil {
		return err
	}
	if err := h.send(r, current, func(ctx context.Context, current *run.Run) error {
		return h.runs.Refuse(ctx, current, "Nothing was erased. "+wrong.Message)
	}); err != nil {
		return err
	}
	return statusError{http.StatusConflict, errors.New(wrong.Message)}
}

func (h *handler) eraseProgress(w http.ResponseWriter, r *http.Request, current *run.Run) error {
	var progress wire.EraseProgress
	if json.NewDecoder(io.LimitReader(r.Body, wire.MaxOutcomeSize)).Decode(&progress) != nil {
		return statusError{http.StatusBadRequest, errors.New("the progress is not a JSON object with fields of the right types")}
	}
	return h.signal(w, r, current, func(ctx context.Context, current *run.Run) error {
		return h.runs.SendProgress(ctx, current, progress, h.Now())
	})
}
