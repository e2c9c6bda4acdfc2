package callback

import (
	"cmp"
	"net/http"
	"net/netip"
	"strings"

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
		script, err = h.spendNonce(r, peer)
		return err
	})
	switch {
	case err == nil:
		h.logger(r).Info("Served the boot script")
		httpserver.WriteSecret(w, "text/plain", []byte(script))
	case token.IsRefusal(err):
		h.logFailure(r, http.StatusNotFound, err)
		httpserver.NotFound(w)
	default:
		h.logFailure(r, http.StatusServiceUnavailable, err)
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
	}
}

// spendNonce records the use last, so that a request that fails costs no nonce.
func (h *handler) spendNonce(r *http.Request, peer netip.Addr) (string, error) {
	ctx, now := r.Context(), h.Now()
	c, err := h.lookUp(r)
	if err != nil {
		return "", err
	}
	nonce := cmp.Or(r.URL.Query().Get(wire.NonceParameter), r.PathValue("nonce"))
	if err := c.credentials.CheckNonce(nonce, peer.String(), now); err != nil {
		return "", err
	}
	machine, err := h.tokens.Machine(ctx, c.credentials)
	if err != nil {
		return "", err
	}
	if err := bootscript.CheckDue(ctx, h.Client, c.host, machine, c.credentials); err != nil {
		return "", err
	}
	if err := bootclient.Check(ctx, h.Cache, peer, c.host, machine); err != nil {
		return "", err
	}
	if changed := bootscript.Changed(c.credentials, c.host, machine); len(changed) > 0 {
		// The server may be running the script that it got first.
		return "", token.Refusal(specChanged(changed))
	}
	input := bootscript.Input{API: h.API, CA: h.CA(), KernelArgs: h.KernelArgs, Host: c.host, Machine: machine}
	script, err := input.Render(c.credentials.Token(), bootscript.ParseMAC(r.URL.Query().Get("mac")))
	if err != nil {
		return "", token.Refusal(err.Error())
	}
	return script, h.tokens.Consume(ctx, c.credentials, peer.String(), bootscript.Settings(c.host, machine), now)
}

func specChanged(fields []string) string {
	return "this has changed since the boot script was served: " + strings.Join(fields, ", ")
}
