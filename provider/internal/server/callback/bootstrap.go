package callback

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/bootstrapdata"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

func notFound(format string, args ...any) error {
	return statusError{http.StatusNotFound, fmt.Errorf(format, args...)}
}

// bootstrap serves the data that lets a server join its cluster. The inspector asks as
// soon as it has reported, so the request is held while the report is validated, which
// saves it a polling interval.
func (h *handler) bootstrap(w http.ResponseWriter, r *http.Request, current *run.Run) error {
	h.noteIfEarly(r, current, "only to ask for bootstrap data")
	hold, cancel := context.WithTimeout(r.Context(), h.Hold)
	defer cancel()
	changed, unsubscribe := h.Changes.subscribe(hostKey(r))
	defer unsubscribe()

	for early := h.Changes.agrees(current.Host); ; early = false {
		var err error = statusError{http.StatusNotFound, run.ErrNotYet}
		if !early {
			// The run is read after subscribing, so that no change is missed.
			var data []byte
			if data, err = h.bootstrapData(r.Context(), current); err == nil {
				h.logger(r).Info("Served the bootstrap data")
				httpserver.WriteSecret(w, "application/octet-stream", data)
				return nil
			}
		}
		if !errors.Is(err, run.ErrNotYet) || changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-hold.Done():
			return err
		case <-h.Changes.stopped:
			return err
		}
	}
}

func (h *handler) bootstrapData(ctx context.Context, current *run.Run) ([]byte, error) {
	current, err := h.refresh(ctx, current)
	if err != nil {
		return nil, err
	}
	if err = h.runs.Admit(ctx, current, wire.RouteBootstrap); err == nil {
		err = current.CheckSettings()
	}
	if token.IsDenied(err) {
		// The token is good, so this is no 401.
		return nil, statusError{http.StatusNotFound, err}
	} else if err != nil {
		return nil, err
	}
	return h.readBootstrapSecret(ctx, current.Machine, current.Host)
}

func (h *handler) readBootstrapSecret(ctx context.Context, machine *infrav1.Beskar7Machine, host *infrav1.PhysicalHost) ([]byte, error) {
	owner, err := util.GetOwnerMachine(ctx, h.Client, machine.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the owner Machine: %w", err)
	}
	if owner == nil || ptr.Deref(owner.Spec.Bootstrap.DataSecretName, "") == "" {
		return nil, notFound("no owner Machine names a bootstrap Secret")
	}
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: machine.Namespace, Name: *owner.Spec.Bootstrap.DataSecretName}
	if err := h.Client.Get(ctx, key, secret); apierrors.IsNotFound(err) {
		return nil, notFound("the Secret %s does not exist", key)
	} else if err != nil {
		return nil, fmt.Errorf("reading the bootstrap Secret: %w", err)
	}
	data, err := bootstrapdata.From(secret, bootstrapdata.OSOf(machine, host))
	switch {
	case errors.Is(err, bootstrapdata.ErrTooLarge):
		return nil, statusError{http.StatusInternalServerError, fmt.Errorf("the Secret %s %w", key, err)}
	case err != nil:
		return nil, notFound("the Secret %s %w", key, err)
	}
	return data, nil
}
