package callback

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

const (
	errNoHost   token.Denied = "no such host"
	errNoBearer token.Denied = "the request has no bearer token"
)

func hostKey(r *http.Request) client.ObjectKey {
	return client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("host")}
}

func (h *handler) authenticate(r *http.Request) (*run.Run, error) {
	scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if presented = strings.TrimSpace(presented); !strings.EqualFold(scheme, "Bearer") || presented == "" {
		return nil, errNoBearer
	}
	current, err := h.lookUp(r)
	if err != nil {
		return nil, err
	}
	if !current.HasRoute(wire.Route(r.Pattern)) {
		return nil, run.ErrOtherPurpose
	}
	return current, current.Credentials.CheckBearer(presented, h.Now())
}

// refresh reads an authenticated run again, and checks that its token still
// counts. It does not queue with unauthenticated callers: requestsPerHost bounds its callers.
func (h *handler) refresh(ctx context.Context, old *run.Run) (*run.Run, error) {
	current, err := h.open(ctx, client.ObjectKeyFromObject(old.Host))
	if err != nil {
		return nil, err
	}
	return current, current.Credentials.CheckBearer(old.Credentials.Token(), h.Now())
}

// lookUp opens the run for a caller who is not authenticated yet, and so has to queue.
func (h *handler) lookUp(r *http.Request) (*run.Run, error) {
	ctx, key := r.Context(), hostKey(r)
	served := len(h.Namespaces) == 0 || slices.Contains(h.Namespaces, key.Namespace)
	if !served || len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return nil, errNoHost
	}
	releaseClient, err := h.clients.Acquire(ctx, httpserver.ClientAddr(r, h.TrustedProxies))
	if err != nil {
		return nil, err
	}
	defer releaseClient()
	releaseLookups, err := h.lookups.Acquire(ctx, struct{}{})
	if err != nil {
		return nil, err
	}
	defer releaseLookups()
	return h.open(ctx, key)
}

func (h *handler) open(ctx context.Context, key client.ObjectKey) (*run.Run, error) {
	host := &infrav1.PhysicalHost{}
	if err := h.Client.Get(ctx, key, host); apierrors.IsNotFound(err) {
		return nil, errNoHost
	} else if err != nil {
		return nil, fmt.Errorf("reading the host: %w", err)
	}
	return h.runs.Open(ctx, host)
}
