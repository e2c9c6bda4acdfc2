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
	"github.com/beskar7-lab/beskar7/provider/internal/run/bootstrapdata"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

var (
	errNotYet   = notFound("the host's hardware has not been validated yet")
	errRunEnded = notFound("the host's run has ended")
)

func notFound(cause string) error { return statusError{http.StatusNotFound, cause} }

// bootstrap serves the data that lets a server join its cluster. An inspector
// takes it as leave to overwrite the disk, so only a deploying host gets it.
// The inspector asks as soon as it has reported, so the request is held while
// the report is judged, which saves it a polling interval.
func (h *handler) bootstrap(w http.ResponseWriter, r *http.Request, c claim) error {
	h.noteIfEarly(r, c, "only to ask for bootstrap data")
	hold, cancel := context.WithTimeout(r.Context(), h.Hold)
	defer cancel()
	changed, unsubscribe := h.Changes.subscribe(hostKey(r))
	defer unsubscribe()

	for early := h.Changes.agrees(c.host); ; early = false {
		err := errNotYet
		if !early {
			// The claim is read after subscribing, so that no change is missed.
			var data []byte
			if data, err = h.bootstrapData(r.Context(), c); err == nil {
				h.logger(r).Info("Served the bootstrap data")
				httpserver.WriteSecret(w, "application/octet-stream", data)
				return nil
			}
		}
		if !errors.Is(err, errNotYet) || changed == nil {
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

func (h *handler) bootstrapData(ctx context.Context, c claim) ([]byte, error) {
	c, err := h.refresh(ctx, c)
	if err != nil {
		return nil, err
	}
	machine, err := h.tokens.Machine(ctx, c.credentials)
	if token.IsRefusal(err) {
		return nil, notFound("the host's machine is gone")
	} else if err != nil {
		return nil, err
	}
	if err := mayDeploy(c, machine); err != nil {
		return nil, err
	}
	if changed := bootscript.Changed(c.credentials, c.host, machine); len(changed) > 0 {
		return nil, notFound(specChanged(changed))
	}
	return h.readBootstrapSecret(ctx, machine)
}

func mayDeploy(c claim, machine *infrav1.Beskar7Machine) error {
	host := c.host
	switch {
	case machine.Status.Phase == infrav1.PhaseFailed, !machine.DeletionTimestamp.IsZero(), machine.Spec.ProviderID != "",
		c.credentials.Verify(host, infrav1.ProvisionedRequestAnnotation, nil),
		c.credentials.Verify(host, infrav1.ProvisionFailedRequestAnnotation, nil):
		return errRunEnded
	case host.Status.State == infrav1.StateDeploying:
		return nil
	case host.Status.State == infrav1.StateInUse, host.Status.State == infrav1.StateInspecting:
		return errNotYet
	default:
		return notFound("the host is not deploying")
	}
}

func (h *handler) readBootstrapSecret(ctx context.Context, machine *infrav1.Beskar7Machine) ([]byte, error) {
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
		return nil, notFound(fmt.Sprintf("Secret %s does not exist", key))
	} else if err != nil {
		return nil, fmt.Errorf("reading the bootstrap Secret: %w", err)
	}
	data, err := bootstrapdata.From(secret)
	switch {
	case errors.Is(err, bootstrapdata.ErrTooLarge):
		return nil, statusError{http.StatusInternalServerError, fmt.Sprintf("Secret %s %v", key, err)}
	case err != nil:
		return nil, notFound(fmt.Sprintf("Secret %s %v", key, err))
	}
	return data, nil
}
