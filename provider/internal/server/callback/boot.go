package callback

import (
	"cmp"
	"net/http"
	"net/netip"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootclient"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

// boot trades a nonce for the script that holds the bearer token. Every refusal
// looks the same, so that a caller learns nothing about hosts or claims.
func (h *handler) boot(w http.ResponseWriter, r *http.Request) {
	peer := httpserver.ClientAddr(r, h.TrustedProxies)
	if !h.limiter.Allow(peer, h.Now()) {
		httpserver.TooManyRequests(w)
		return
	}
	var script string
	err := patcher.Retry(func() (err error) {
		script, err = h.useNonce(r, peer)
		return err
	})
	switch {
	case err == nil:
		h.logger(r).Info("Served the boot script")
		httpserver.WriteSecret(w, "text/plain", []byte(script))
	case token.IsDenied(err):
		h.logFailure(r, http.StatusNotFound, err)
		httpserver.NotFound(w)
	default:
		h.logFailure(r, http.StatusServiceUnavailable, err)
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
	}
}

// useNonce records the use last, so that a request that fails costs no nonce.
func (h *handler) useNonce(r *http.Request, peer netip.Addr) (string, error) {
	ctx, now := r.Context(), h.Now()
	current, err := h.lookUp(r)
	if err != nil {
		return "", err
	}
	nonce := cmp.Or(r.URL.Query().Get(wire.NonceParameter), r.PathValue("nonce"))
	if err := current.Credentials.CheckNonce(nonce, peer.String(), now); err != nil {
		return "", err
	}
	if err := h.runs.Admit(ctx, current, wire.RouteBoot); err != nil {
		return "", err
	}
	if err := cmp.Or(bootclient.Check(ctx, h.Cache, peer, current), current.CheckSettings()); err != nil {
		return "", err
	}
	script, err := h.Scripts.Render(current, current.Credentials.Token(), bootscript.ParseMAC(r.URL.Query().Get("mac")))
	if err != nil {
		return "", token.Denied(err.Error())
	}
	return script, h.runs.Consume(ctx, current.Credentials, peer.String(), current.Settings(), now)
}
