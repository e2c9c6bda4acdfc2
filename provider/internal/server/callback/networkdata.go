package callback

import (
	"errors"
	"net/http"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

// networkData serves the OS's network-config. An inspector takes 404 as leave to install
// without one, so no fault may give that answer.
func (h *handler) networkData(w http.ResponseWriter, r *http.Request, current *run.Run) error {
	if err := h.runs.Admit(r.Context(), current, wire.RouteNetworkData); err != nil {
		return err
	}
	data, err := h.runs.NetworkData(r.Context(), current)
	switch {
	case errors.As(err, new(*network.Refusal)):
		return statusError{http.StatusConflict, err}
	case err != nil:
		return statusError{http.StatusInternalServerError, err}
	case data == nil:
		// This is the usual case, and no refusal to be logged.
		writeJSON(w, http.StatusNotFound, map[string]string{"error": "not found"})
		return nil
	}
	if current.MissesNetworkData() {
		if err := h.runs.NoteNetworkData(r.Context(), current.Credentials); err != nil {
			return statusError{http.StatusInternalServerError, err}
		}
	}
	h.logger(r).Info("Served the network data")
	httpserver.WriteSecret(w, "application/octet-stream", data)
	return nil
}
