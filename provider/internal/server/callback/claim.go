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
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

const (
	errNoHost   token.Refusal = "no such host"
	errNoBearer token.Refusal = "the request has no bearer token"
)

// claim is a host as it is now, with the credentials that were issued for it.
type claim struct {
	host        *infrav1.PhysicalHost
	credentials *token.Credentials
}

func hostKey(r *http.Request) client.ObjectKey {
	return client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("host")}
}

func (h *handler) authenticate(r *http.Request) (claim, error) {
	scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if presented = strings.TrimSpace(presented); !strings.EqualFold(scheme, "Bearer") || presented == "" {
		return claim{}, errNoBearer
	}
	c, err := h.lookUp(r)
	if err != nil {
		return claim{}, err
	}
	return c, c.credentials.CheckBearer(presented, h.Now())
}

// refresh reads an authenticated claim again, and checks that its token still
// counts. It does not queue with strangers: requestsPerHost bounds its callers.
func (h *handler) refresh(ctx context.Context, old claim) (claim, error) {
	c, err := h.readClaim(ctx, client.ObjectKeyFromObject(old.host))
	if err != nil {
		return claim{}, err
	}
	return c, c.credentials.CheckBearer(old.credentials.Token(), h.Now())
}

// lookUp reads the claim for a caller who may be a stranger, and so waits its turn.
func (h *handler) lookUp(r *http.Request) (claim, error) {
	ctx, key := r.Context(), hostKey(r)
	served := len(h.Namespaces) == 0 || slices.Contains(h.Namespaces, key.Namespace)
	if !served || len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return claim{}, errNoHost
	}
	leaveClient, err := h.clients.Acquire(ctx, httpserver.ClientAddr(r, h.TrustedProxies))
	if err != nil {
		return claim{}, err
	}
	defer leaveClient()
	leaveLookups, err := h.lookups.Acquire(ctx, struct{}{})
	if err != nil {
		return claim{}, err
	}
	defer leaveLookups()
	return h.readClaim(ctx, key)
}

func (h *handler) readClaim(ctx context.Context, key client.ObjectKey) (claim, error) {
	host := &infrav1.PhysicalHost{}
	if err := h.Client.Get(ctx, key, host); apierrors.IsNotFound(err) {
		return claim{}, errNoHost
	} else if err != nil {
		return claim{}, fmt.Errorf("reading the host: %w", err)
	}
	credentials, err := h.tokens.Get(ctx, host)
	return claim{host, credentials}, err
}
