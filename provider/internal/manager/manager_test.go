package manager_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

// The test plays the controllers, so this shows that the listeners need none.
func TestListenersTakeAServerThroughItsRun(t *testing.T) {
	t.Parallel()
	run := fixture.NewRun(t, env.Client, env.Namespace(t))
	opts := managertest.Options(t, run.Host.Namespace)
	opts.Controllers = manager.ControllersNone
	opts.InspectorKernelArgs = []string{"beskar7.debug=true"}
	running := managertest.Start(t, env.ManagerConfig, opts)

	ipxe := managertest.IPXEClient(t, env)
	netboot := "https://" + opts.NetbootBindAddress + wire.NetbootPath + "?mac=" + fixture.MAC
	_, stage := testenv.Call(t, ipxe, http.MethodGet, netboot, "", "")
	chain := regexp.MustCompile(`chain (\S+)`).FindStringSubmatch(stage)
	require.NotNil(t, chain, stage)
	_, script := testenv.Call(t, ipxe, http.MethodGet, chain[1], "", "")
	params, err := wire.ParseKernelLine(script)
	require.NoError(t, err)
	assert.Equal(t, fixture.MAC, params.BootMAC.String())
	assert.True(t, params.Debug, "--inspector-kernel-args")

	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(params.CA))
	inspector := &http.Client{Timeout: timeout, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
	}}
	url := func(route wire.Route) string { return route.URL(params.API, params.Namespace, params.Host) }
	for range 2 { // The second report replaces the first one's ConfigMap.
		status, _ := testenv.Call(t, inspector, http.MethodPost, url(wire.RouteInspection), params.Token, `{"model":"m"}`)
		require.Equal(t, http.StatusAccepted, status)
	}
	_, stage = testenv.Call(t, ipxe, http.MethodGet, netboot, "", "")
	assert.Contains(t, stage, "sanboot")

	run.SetState(infrav1.StateDeploying)
	_, data := testenv.Call(t, inspector, http.MethodGet, url(wire.RouteBootstrap), params.Token, "")
	assert.Equal(t, fixture.BootstrapData, data)
	status, _ := testenv.Call(t, inspector, http.MethodPost, url(wire.RouteProvisioned), params.Token, "")
	assert.Equal(t, http.StatusAccepted, status)
	assert.True(t, run.Credentials().Verify(run.Host, infrav1.ProvisionedRequestAnnotation, nil))

	assert.Regexp(t, `([0-9a-f]{2}:){31}[0-9a-f]{2}`, running.Log(), "the fingerprint for DHCP")
	for _, secret := range []string{params.Token, run.Credentials().Nonce(), fixture.BootstrapData} {
		assert.NotContains(t, running.Log(), secret)
	}
}

func TestEveryReplicaServesAndTheLeaseIsHandedOver(t *testing.T) {
	t.Parallel()
	namespace := env.Namespace(t)
	start := func() (*managertest.Manager, string) {
		opts := managertest.Options(t, namespace)
		// The lease outlasts the test, so only its release lets another replica lead.
		opts.LeaderElect, opts.LeaseDuration, opts.RenewDeadline, opts.RetryPeriod = true, time.Hour, timeout, 100*time.Millisecond
		return managertest.Start(t, env.ManagerConfig, opts), opts.BootstrapURLBase
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: testenv.ManagerNamespace, Name: "beskar7.infrastructure.cluster.x-k8s.io"}}
	holder := func() string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

	leader, _ := start()
	eventually(t, lease, func(c *assert.CollectT) { assert.NotEmpty(c, holder()) })
	first := holder()

	_, follower := start()
	_, body := testenv.Call(t, managertest.IPXEClient(t, env), http.MethodGet, follower+"/healthz", "", "")
	assert.Equal(t, "ok", body)

	leader.Stop()
	eventually(t, lease, func(c *assert.CollectT) { assert.NotContains(c, []string{"", first}, holder()) })
}

func TestMetricsNeedAuthorization(t *testing.T) {
	t.Parallel()
	opts := managertest.Options(t, env.Namespace(t))
	opts.Controllers, opts.MetricsBindAddress = manager.ControllersNone, testenv.FreeAddress(t)
	managertest.Start(t, env.ManagerConfig, opts)

	scraper := &http.Client{Timeout: timeout, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // The endpoint signs its own certificate.
	}}
	defer scraper.CloseIdleConnections()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		status, _ := testenv.Call(c, scraper, http.MethodGet, "https://"+opts.MetricsBindAddress+"/metrics", "", "")
		assert.Equal(c, http.StatusUnauthorized, status)
	}, timeout, tick)
}

func TestABusyPortStopsTheManager(t *testing.T) {
	t.Parallel()
	opts := managertest.Options(t, env.Namespace(t))
	opts.Controllers = manager.ControllersNone
	squatter, err := new(net.ListenConfig).Listen(t.Context(), "tcp", opts.CallbackBindAddress)
	require.NoError(t, err)
	defer squatter.Close()
	assert.ErrorContains(t, manager.Run(t.Context(), env.ManagerConfig, opts), "free that port")
}

func TestCachedSecretMetadataHoldsNoData(t *testing.T) {
	t.Parallel()
	secret := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Annotations:   map[string]string{corev1.LastAppliedConfigAnnotation: `{"stringData":{"password":"p"}}`, "other": "kept"},
		ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubectl"}},
	}}
	trimmed, err := manager.TrimForCache(secret)
	require.NoError(t, err)
	assert.Equal(t, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"other": "kept"}}}, trimmed)
}

func TestACallbackAddressInsideTheClusterIsWarnedOf(t *testing.T) {
	for base, warned := range map[string]bool{"https://m.ns.svc:8082": true, "https://m.ns.svc.cluster.local": true, "https://svc.localhost": false} {
		var log strings.Builder
		opts, err := manager.ParseFlags([]string{"--bootstrap-url-base=" + base}, io.Discard, &log)
		require.NoError(t, err)
		// With no API server to talk to, the manager stops right after the warning.
		require.Error(t, manager.Run(t.Context(), nil, opts))
		assert.Equal(t, warned, strings.Contains(log.String(), "cannot resolve --bootstrap-url-base"), base)
	}
}
