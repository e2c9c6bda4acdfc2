package integration

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

// echo is a BMC that repeats the credentials wherever an answer has room for them.
func echo(status int) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		username, password, _ := r.BasicAuth()
		text := url.PathEscape(username + ":" + password + ":" + r.Header.Get("Authorization"))
		w.Header().Set("Location", "https://127.0.0.1:1/"+text)
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"message": %q, "@Message.ExtendedInfo": [{"Message": %[1]q}]}}`, text)
	}
}

// spellings are the ways in which a secret could be written down.
func spellings(secret string) []string {
	return []string{
		secret, url.PathEscape(secret), url.QueryEscape(secret), hex.EncodeToString([]byte(secret)),
		base64.StdEncoding.EncodeToString([]byte(secret))[:len(secret)/3*4],
	}
}

func TestNoSecretShowsInLogsEventsObjectsOrMetrics(t *testing.T) {
	const username, proxyLogin = "bmc-operator", "gateway-user:gateway-password"
	secrets := map[string]string{
		"the BMC's user": username, "the BMC's password": bmcPassword, "the BMC's login": username + ":" + bmcPassword,
		"the proxy's password": "gateway-password", "the proxy's login": proxyLogin,
	}

	var proxied atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.In.Header.Get("Proxy-Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyLogin)) {
			proxied.Add(1)
		}
	}})
	t.Cleanup(proxy.Close)
	s := newTestEnv(t, withMetrics(t), func(o *manager.Options) {
		var err error
		o.BMCProxy, err = redfish.ParseProxy("http://" + proxyLogin + "@" + proxy.Listener.Addr().String())
		require.NoError(t, err)
	})

	// Every version of every object counts, not only the last.
	var objects strings.Builder
	for _, kind := range []client.ObjectList{
		&infrav1.PhysicalHostList{}, &infrav1.Beskar7MachineList{}, &corev1.ConfigMapList{}, &eventsv1.EventList{},
	} {
		s.follow(kind, func(event watch.Event) { assert.NoError(t, json.NewEncoder(&objects).Encode(event.Object)) })
	}

	v := s.register("host-0", func(v *server) {
		v.config.Username, v.secret.Data["username"] = username, []byte(username)
	})
	v.awaitConnection(infrav1.BMCUnreachableReason) // This proxy makes no tunnels.
	plain := httptest.NewServer(v.bmc)
	t.Cleanup(plain.Close)
	s.edit(v.host, func() { v.host.Spec.RedfishConnection.Address = plain.URL })
	v.awaitConnection(infrav1.CredentialsNotAuthorizedReason)
	s.annotate(v.secret, infrav1.BMCInsecureTransportAnnotation, "true")
	v.awaitState(available)
	for _, status := range []int{http.StatusUnauthorized, http.StatusBadRequest, http.StatusServiceUnavailable, http.StatusFound, http.StatusOK} {
		v.setFault(echo(status))
		v.awaitState(failed)
		v.setFault(nil)
		v.awaitState(available)
	}

	for _, name := range []string{"fails", "succeeds"} {
		n := s.addNode(name)
		i := v.deploy()
		tokenSecret := v.tokenSecret()
		require.NoError(t, s.reread(tokenSecret))
		nonce := string(tokenSecret.Data["plaintext-boot-nonce"])
		secrets["the token that "+name], secrets["the nonce that "+name] = i.params.Token, nonce
		secrets["the bootstrap data that "+name] = string(n.data.Data["value"])

		// Genuine secrets in requests that are refused.
		s.get(wire.BootURL(i.params.API, s.namespace, "host-0", nonce), "")
		s.get(wire.BootURL(i.params.API, s.namespace, "other", nonce)+"/", "")
		s.get(wire.RouteBootstrap.URL(i.params.API, s.namespace, "other"), i.params.Token)
		assert.Equal(t, http.StatusOK, v.bootstrapStatus(i))
		if name == "fails" {
			require.NoError(t, i.Failed(t.Context(), wire.Failure{Reason: "image fetch failed"}))
			n.awaitFailure(infrav1.DeploymentFailedReason)
		} else {
			require.NoError(t, i.Provisioned(t.Context()))
			n.awaitProvisioned()
			v.setFault(echo(http.StatusUnauthorized))
		}
		n.remove()
	}
	s.eventually(func(c *assert.CollectT) {
		s.mu.Lock()
		defer s.mu.Unlock()
		assert.True(c, strings.Contains(objects.String(), infrav1.ReleaseIncompleteEvent))
	})
	assert.Positive(t, proxied.Load())

	page := s.scrape()
	s.mu.Lock()
	defer s.mu.Unlock()
	for place, text := range map[string]string{"the log": s.manager.Log(), "an object or event": objects.String(), "the metrics": page} {
		require.Contains(t, text, s.namespace, place)
		for what, secret := range secrets {
			for _, spelling := range spellings(secret) {
				assert.False(t, strings.Contains(text, spelling), "%s shows %s as %s", place, what, spelling)
			}
		}
	}
}
