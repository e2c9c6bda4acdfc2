package node

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}]}`, cluster, user)
}

func TestAKubeconfigMustHoldAllThatItNeeds(t *testing.T) {
	const server, token = `server: "https://127.0.0.1:1"`, "token: hunter2"
	config, err := parseKubeconfig(kubeconfig(server, token))
	require.NoError(t, err)
	assert.Equal(t, "hunter2", config.BearerToken)

	for _, tc := range []struct {
		data []byte
		want string
	}{
		{kubeconfig(server, "exec: {command: hunter2, apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never}"), "exec plugin"},
		{kubeconfig(server, "auth-provider: {name: oidc, config: {id-token: hunter2}}"), "auth provider"},
		{kubeconfig(server, "tokenFile: hunter2"), "tokenFile"},
		{kubeconfig(server, "client-certificate: hunter2"), "client-certificate"},
		{kubeconfig(server, "client-key: hunter2"), "client-key"},
		{kubeconfig(server+", certificate-authority: hunter2", token), "certificate-authority"},
		{kubeconfig(`server: "http://127.0.0.1:1"`, token), "https"},
		{kubeconfig(`server: "https://u:hunter2@127.0.0.1:1"`, token), "https"},
		{kubeconfig(server+`, proxy-url: "ftp://u:hunter2@127.0.0.1:1"`, token), "current context"},
		{kubeconfig("", token), "current context"},
		{nil, "current context"},
		{[]byte("users: hunter2"), "not a kubeconfig"},
	} {
		_, err := parseKubeconfig(tc.data)
		require.ErrorContains(t, err, tc.want, "%s", tc.data)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnAnswerIsBoundedAndNeverQuotedOrFollowed(t *testing.T) {
	var followed atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch name := strings.TrimPrefix(r.URL.Path, "/api/v1/nodes/"); name {
		case "redirect":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case "refusal":
			http.Error(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":403,"message":"hunter2"}`, http.StatusForbidden)
		case "huge":
			fmt.Fprintf(w, `{"kind":"Node","apiVersion":"v1","metadata":{"name":"huge","uid":%q}}`, strings.Repeat("x", maxAnswerSize))
		case "renamed":
			fmt.Fprint(w, `{"kind":"Node","apiVersion":"v1","metadata":{"name":"hunter2"}}`)
		default:
			followed.Store(true)
		}
	}))
	defer server.Close()
	config, err := parseKubeconfig(kubeconfig(fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", server.URL), "token: t"))
	require.NoError(t, err)
	w := &workload{}
	require.NoError(t, w.connect(config))
	defer w.close()

	for name, want := range map[string]string{"redirect": "HTTP 302", "refusal": "HTTP 403", "huge": "no usable answer", "renamed": "no usable answer"} {
		_, err := w.find(t.Context(), []string{name})
		require.ErrorContains(t, err, want, name)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.False(t, followed.Load())
}
