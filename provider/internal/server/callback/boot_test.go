package callback_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/server/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestTheBootScriptIsServedToOneClient(t *testing.T) {
	s := newServer(t)
	first := s.boot(peer)
	require.Equal(t, http.StatusOK, first.Code)
	assert.Equal(t, "text/plain", first.Header().Get("Content-Type"))
	params, err := wire.ParseKernelLine(first.Body.String())
	require.NoError(t, err)
	assert.Equal(t, s.token, params.Token)
	assert.Equal(t, fixture.MAC, params.BootMAC.String())

	assert.Equal(t, first.Body.String(), s.boot(peer).Body.String())
	assert.Equal(t, http.StatusNotFound, s.boot("127.0.0.3").Code)
	s.now = s.now.Add(2*time.Minute - time.Second)
	assert.Equal(t, http.StatusOK, s.boot(peer).Code)
	s.now = s.now.Add(2 * time.Second)
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code, "a replay does not prolong the window")
}

func TestTheNoncesUseIsRecordedInTheSecretAlone(t *testing.T) {
	s := newServer(t)
	version := s.Host.ResourceVersion
	require.Equal(t, http.StatusOK, s.boot(peer).Code)
	client := hmac.New(sha256.New, []byte(s.nonce))
	client.Write([]byte(peer))
	record := s.Credentials().Mirror()
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(s.nonce))), record.BootNonceConsumedHash)
	assert.Equal(t, fmt.Sprintf("%x", client.Sum(nil)), record.BootNonceConsumedClientHash)
	assert.Equal(t, s.now.Unix(), record.BootNonceConsumedAt.Unix())
	assert.Equal(t, version, s.Host.ResourceVersion)

	s.editSecret(func(secret *corev1.Secret) { delete(secret.Data, "boot-nonce-consumed-client-hash") })
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code, "a record with no client serves nobody")
	s.editSecret(func(secret *corev1.Secret) { delete(secret.Data, "boot-nonce-consumed-hash") })
	assert.Equal(t, http.StatusOK, s.boot("127.0.0.3").Code, "a record of no nonce is overwritten")
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
}

func TestOnlyATrustedProxyNamesTheClient(t *testing.T) {
	const proxy = "127.0.1.1"
	s := newServer(t)
	s.config.TrustedProxies = httpserver.Networks{netip.MustParsePrefix(proxy + "/32")}
	h := callback.NewHandler(s.config)
	boot := func(from, forwarded string) int {
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, wire.BootURL("", "ns", "h", s.nonce), nil), httptest.NewRecorder()
		r.RemoteAddr, r.Header["X-Forwarded-For"] = from+":1", []string{forwarded}
		h.ServeHTTP(w, r)
		return w.Code
	}
	require.Equal(t, http.StatusOK, boot(proxy, peer))
	assert.Equal(t, http.StatusOK, boot(peer, ""))
	assert.Equal(t, http.StatusNotFound, boot("127.0.0.3", peer))
	for i := range 10 {
		assert.Equal(t, http.StatusNotFound, boot(proxy, fmt.Sprintf("%s, 127.0.0.1%d", peer, i)), "each client has a rate of its own")
	}
}

func TestTheScriptHasThePresentCAAndNoBadMAC(t *testing.T) {
	s, ca := newServer(t), "old"
	s.config.Scripts.CA = func() []byte { return []byte(ca) }
	require.Equal(t, http.StatusOK, s.request(http.MethodGet, "/healthz", peer, "", "").Code)
	ca = "new"
	w := s.request(http.MethodGet, wire.BootURL("", "ns", "h", s.nonce)+"?mac="+fixture.MAC+"%0Ashell", peer, "", "")
	assert.Contains(t, w.Body.String(), " beskar7.ca=bmV3 quiet\ninitrd ")
}

func TestTheNonceMayComeInTheQuery(t *testing.T) {
	s := newServer(t)
	fetch := func(nonce, from string) int {
		return s.request(http.MethodGet, wire.BootURL("", "ns", "h", "script")+"?nonce="+nonce, from, "", "").Code
	}
	assert.Equal(t, http.StatusNotFound, fetch("", peer))
	assert.Equal(t, http.StatusNotFound, fetch("wrong", peer))
	assert.Equal(t, http.StatusOK, fetch(s.nonce, peer))
	assert.Equal(t, http.StatusNotFound, fetch(s.nonce, "127.0.0.3"), "it is spent")
}

func TestOfTwoRacingClientsOneGetsTheBootScript(t *testing.T) {
	s := newServer(t)
	s.beforeFirstWrite(func() { assert.Equal(t, http.StatusOK, s.boot("127.0.0.3").Code) })
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
}

func TestAHostThatHasReportedIsNotBootedAgain(t *testing.T) {
	s := newServer(t)
	require.Equal(t, http.StatusOK, s.boot(peer).Code)
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
}

func TestNoReportOpensTheWindowAgain(t *testing.T) {
	s := newServer(t)
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, "{}").Code)
	s.beforeReads(func(_ context.Context, obj client.Object) {
		if _, ok := obj.(*corev1.ConfigMap); ok && s.Host.Status.InspectionPhase == "" {
			s.EditStatus(s.Host, func() { s.Host.Status.InspectionPhase = infrav1.InspectionPhaseComplete })
			s.Delete(resultMap())
		}
	})
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code, "the controller takes the report during the request")

	s.SetState(infrav1.StateDeploying)
	require.Equal(t, http.StatusAccepted, s.call(wire.RouteInspection, `{"model":"late"}`).Code)
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
	assert.Equal(t, http.StatusOK, s.call(wire.RouteBootstrap, "").Code)
}

func TestForgedSignalsCloseNoRoute(t *testing.T) {
	s := newServer(t)
	forged := resultMap()
	forged.Data = map[string]string{"report.json": "{}"}
	require.NoError(t, s.Client.Create(t.Context(), forged))
	for key, value := range map[string]string{
		infrav1.InspectionResultRefAnnotation:    forged.Name,
		infrav1.ProvisionedRequestAnnotation:     infrav1.RequestProvisioned,
		infrav1.ProvisionFailedRequestAnnotation: "forged",
	} {
		s.Annotate(key, value)
		s.Annotate(key+infrav1.BindingSuffix, strings.Repeat("0", 64))
	}
	assert.Equal(t, http.StatusOK, s.boot(peer).Code)
	s.SetState(infrav1.StateDeploying)
	assert.Equal(t, http.StatusOK, s.call(wire.RouteBootstrap, "").Code)
}

func TestAScriptThatCannotBeRenderedCostsNoNonce(t *testing.T) {
	s := newServer(t)
	s.Edit(s.Machine, func() { s.Machine.Spec.TargetImageURL += strings.Repeat("x", wire.MaxKernelLine) })
	assert.Equal(t, http.StatusNotFound, s.boot(peer).Code)
	assert.False(t, s.Credentials().Consumed())
	assert.Contains(t, s.log.String(), "too long")
}

func TestTheBootRouteIsRateLimited(t *testing.T) {
	s, reads := newServer(t), 0
	s.beforeReads(func(context.Context, client.Object) { reads++ })
	for range 5 {
		require.Equal(t, http.StatusOK, s.boot(peer).Code)
	}
	reads = 0
	assert.Equal(t, http.StatusTooManyRequests, s.boot(peer).Code)
	assert.Zero(t, reads)
	for range 20 {
		assert.Equal(t, http.StatusAccepted, s.call(wire.RouteProvisioned, "").Code, "the other routes are not")
	}
}

// An operator's own first boot stage gives the nonce to whoever has the MAC.
func TestAnotherServersAddressCannotSpendTheNonce(t *testing.T) {
	s := newServer(t)
	neighbour := fixture.Host("ns", "neighbour")
	neighbour.Status.HardwareDetails.IPAddresses = []string{"127.0.0.3"}
	s.config.Cache = cacheOf(neighbour)
	assert.Equal(t, http.StatusNotFound, s.boot("127.0.0.3").Code)
	assert.Contains(t, s.log.String(), "ns/neighbour")
	assert.Equal(t, http.StatusOK, s.boot(peer).Code)
}
