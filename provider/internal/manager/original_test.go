package manager_test

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

// It is not parallel, because parsing flags sets a variable of controller-runtime.
func TestTheOriginalsManifestsAndFlagsWork(t *testing.T) {
	namespace := env.Namespace(t)
	local := managertest.Options(t, namespace)
	managertest.SupplyCertificate(t, &local)
	opts, err := manager.ParseFlags([]string{
		"--bootstrap-url-base=" + local.BootstrapURLBase, "--inspection-cert-dir=" + local.CertDir,
		"--inspection-port=" + strconv.Itoa(int(netip.MustParseAddrPort(local.CallbackBindAddress).Port())),
		"--inspection-timeout=15m", "--deployment-timeout=30m", "--cleaning-timeout=25m", "--cleaning-image-url=http://127.0.0.1:1/cleaner",
		"--enable-node-provider-id=true", "--enable-host-pools=false",
		"--controllers=all", "--max-concurrent-reconciles=2", "--watch-namespaces=" + namespace,
		"--trusted-proxies=127.0.0.2", "--bmc-proxy=http://127.0.0.1:1",
		"--metrics-bind-address=" + testenv.FreeAddress(t), "--secure-metrics=false", "--health-probe-bind-address=" + local.HealthProbeBindAddress,
		"--leader-elect=false", "--leader-elect-lease-duration=30s", "--leader-elect-renew-deadline=20s", "--leader-elect-retry-period=4s",
		"--enable-webhook=true", "--webhook-port=9443", "--webhook-cert-dir=" + local.CertDir,
		"--kubeconfig=", "--zap-devel=false", "--zap-encoder=json", "--zap-log-level=info", "--zap-stacktrace-level=error", "--zap-time-encoding=rfc3339",
	}, io.Discard, io.Discard)
	require.NoError(t, err)
	assert.True(t, opts.NodeProviderID)
	// The flag would listen on every interface.
	opts.CallbackBindAddress = local.CallbackBindAddress
	managertest.Start(t, env.ManagerConfig, opts)

	manifest, err := os.ReadFile("testdata/every-field.yaml")
	require.NoError(t, err)
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	require.Len(t, objects, 5)
	for _, obj := range objects {
		obj.SetNamespace(namespace)
		stored := obj.DeepCopy()
		require.NoError(t, env.Client.Create(t.Context(), stored, client.FieldValidation("Strict")), obj.GetKind())
		assert.Equal(t, fmt.Sprint(obj.Object["spec"]), fmt.Sprint(stored.Object["spec"]), obj.GetKind())
	}
	host := &infrav1.PhysicalHost{}
	host.Namespace, host.Name = namespace, "every-field"
	eventually(t, host, func(c *assert.CollectT) { assert.Equal(c, "1", host.Status.Cleaning.ObservedRequest) })
}

func TestHostPoolsAreRefusedByName(t *testing.T) {
	_, err := manager.ParseFlags([]string{"--enable-host-pools=true"}, io.Discard, io.Discard)
	assert.ErrorContains(t, err, "--enable-host-pools: host pools are not supported")

	checkSpecs(t, infrav1.PhysicalHostKind, `redfishConnection: {address: "https://localhost", credentialsSecretRef: s}, %s`, []specCase{
		{"consumerPool: shared", "host pools (consumerPool) are not supported"},
		{`consumerPool: ""`, ""},
	})
	const machine = `inspectionImageURL: "http://localhost/i", targetImageURL: "http://localhost/os", targetImageDigestURL: "https://localhost/sums", %s`
	cases := []specCase{{"poolRef: {name: shared}", "host pools (poolRef) are not supported"}, {"poolRef: shared", "poolRef"}}
	checkSpecs(t, infrav1.Beskar7MachineKind, machine, cases)
	checkSpecs(t, "Beskar7MachineTemplate", "template: {spec: {"+machine+"}}", cases)

	_, err = envtest.InstallCRDs(env.Config, envtest.CRDInstallOptions{
		ErrorIfPathMissing: true, MaxTime: timeout, Paths: []string{env.Root + "/provider/config/crd/physicalhostpools.yaml"},
	})
	require.NoError(t, err)
	pool := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"hostNamespaces": []any{"racks"}}}}
	pool.SetGroupVersionKind(infrav1.GroupVersion.WithKind("PhysicalHostPool"))
	pool.SetName("shared")
	assert.ErrorContains(t, env.Client.Create(t.Context(), pool, client.FieldValidation("Strict")), "host pools (PhysicalHostPool) are not supported")
}
