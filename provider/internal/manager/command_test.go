package manager_test

import (
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

func TestFlagsAsPeopleWriteThem(t *testing.T) {
	var log strings.Builder
	opts, err := manager.ParseFlags([]string{
		"--bootstrap-url-base= https://127.0.0.1:9000/\n", "--inspection-port=9000", "--inspection-timeout=3m",
		"--watch-namespaces=a, b,", "--netboot-bind-address=127.0.0.1:9001", "--netboot-allowed-cidrs=127.0.0.0/24,\r\n::1",
		"--enable-webhook=true", "--webhook-port=9443", "--webhook-cert-dir=/certs", "--zap-log-level=info",
	}, io.Discard, &log)
	require.NoError(t, err)

	assert.Equal(t, "https://127.0.0.1:9000", opts.BootstrapURLBase)
	assert.Equal(t, ":9000", opts.CallbackBindAddress)
	assert.Equal(t, 3*time.Minute, opts.Timeouts.Inspection)
	assert.Equal(t, []string{"a", "b"}, opts.WatchNamespaces)
	assert.True(t, opts.NetbootAllowedCIDRs.Contains(netip.IPv6Loopback()))
	assert.Equal(t, 3, strings.Count(log.String(), "Ignoring a webhook flag"))
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"--bootstrap-url-base=http://127.0.0.1":           "--bootstrap-url-base must be an https URL",
		"--bootstrap-url-base=127.0.0.1:8082":             "--bootstrap-url-base must be an https URL",
		"--bootstrap-url-base=https://u:p@127.0.0.1":      "no user",
		"--bootstrap-url-base=https://127.0.0.1/${x}":     "--bootstrap-url-base",
		"--inspector-kernel-args=beskar7.disk=sda":        "the manager's to set",
		"--inspection-port=0":                             "1 to 65535",
		"--inspection-timeout=0":                          "--inspection-timeout must be positive",
		"--deployment-timeout=-1s":                        "--deployment-timeout must be positive",
		"--cleaning-timeout=0":                            "--cleaning-timeout must be positive",
		"--inspector-image-url=127.0.0.1/i":               "--inspector-image-url must be an http or https URL",
		"--cleaning-image-url=http://127.0.0.1/i?a":       "--cleaning-image-url names a directory",
		"--bmc-poll-interval=0":                           "--bmc-poll-interval must be positive",
		"--max-concurrent-reconciles=0":                   "at least 1",
		"--controllers=some":                              `"all" or "none"`,
		"--controllers=none --leader-elect=true":          "serves only callbacks",
		"--controllers=none --enable-webhook":             "serves only callbacks",
		"--watch-namespaces=a,B_":                         `"B_" is not the name of a namespace`,
		"--trusted-proxies=proxy":                         `"proxy" is neither an IP address nor a CIDR`,
		"--netboot-bind-address=127.0.0.1:8083":           "needs --netboot-allowed-cidrs",
		"--netboot-bind-address=8083":                     "[host]:port",
		"--leader-elect-renew-deadline=20s":               "--leader-elect-lease-duration must exceed",
		"--leader-elect false":                            "--name=value",
		"--watch-filter=a=b":                              "only the value of the label",
		"--bmc-proxy=socks5://127.0.0.1":                  "--bmc-proxy: the proxy URL",
		"--controllers=none --bmc-proxy=http://127.0.0.1": "remove --bmc-proxy",
		"--nonsense": "see --help",
	} {
		_, err := manager.ParseFlags(strings.Fields(args), io.Discard, io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
	_, err := manager.ParseFlags([]string{"--controllers=none"}, io.Discard, io.Discard)
	assert.NoError(t, err, "leader election is on by default, which is not asking for it")
}

func TestTheFlagsOfTheOriginalBeskar7KeepTheirDefaults(t *testing.T) {
	flags := manager.Flags()
	for name, want := range map[string]string{
		"bootstrap-url-base":  "https://capb7-controller-manager.capb7-system.svc:8082",
		"inspection-cert-dir": "/tmp/k8s-webhook-server/serving-certs",
		"inspection-timeout":  "10m0s", "deployment-timeout": "20m0s", "bmc-poll-interval": "5m0s",
		"cleaning-timeout": "20m0s", "cleaning-image-url": "", "enable-node-provider-id": "false", "enable-host-pools": "false",
		"controllers": "all", "watch-namespaces": "", "trusted-proxies": "", "bmc-proxy": "", "netboot-bind-address": "",
		"metrics-bind-address": ":8443", "secure-metrics": "true", "health-probe-bind-address": ":8081",
		"enable-webhook": "false", "leader-elect": "true", "kubeconfig": "", "zap-devel": "false",
		"leader-elect-lease-duration": "15s", "leader-elect-renew-deadline": "10s", "leader-elect-retry-period": "2s",
	} {
		require.NotNil(t, flags.Lookup(name), name)
		assert.Equal(t, want, flags.Lookup(name).DefValue, name)
	}
	opts := manager.DefaultOptions()
	assert.Equal(t, ":8082", opts.CallbackBindAddress)
	assert.Greater(t, opts.MaxConcurrentReconciles, 1)
}

func TestAnEmptyInspectorURLIsUnset(t *testing.T) {
	opts, err := manager.ParseFlags([]string{"--inspector-image-url=", "--cleaning-image-url=http://127.0.0.1:1/c"}, io.Discard, io.Discard)
	require.NoError(t, err)
	assert.Empty(t, opts.Inspectors.General)
	assert.Equal(t, "http://127.0.0.1:1/c", opts.Inspectors.Cleaning)
}

func TestShardFlags(t *testing.T) {
	opts, err := manager.ParseFlags([]string{"--namespace=a", "--watch-filter=east"}, io.Discard, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, opts.WatchNamespaces)
	assert.EqualValues(t, "east", opts.WatchFilter)
}

func TestAProxysPasswordIsNeverEchoed(t *testing.T) {
	const proxy = "http://user:hunter2@127.0.0.1:3128"
	for _, args := range [][]string{
		{"--bmc-proxy=" + proxy + "/path"},
		{"--bmc-proxy=" + proxy + "x"},
		{"--bmc-proxy=user:hunter2@127.0.0.1"},
		{"--bmc-proxy=" + proxy, "--controllers=none"},
		{"--bmc-proxy=", proxy},
		{"bmc-proxy=" + proxy},
		{"---bmc-proxy=" + proxy},
		{"--bmc-proxy " + proxy},
		{"--trusted-proxies=" + proxy},
	} {
		var log strings.Builder
		_, err := manager.ParseFlags(args, &log, &log)
		require.Error(t, err, args)
		assert.NotContains(t, err.Error()+log.String(), "hunter2")
	}
	opts, err := manager.ParseFlags([]string{"--bmc-proxy=" + proxy}, io.Discard, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, "http://127.0.0.1:3128", opts.BMCProxy.String())
}

func TestNoLogLevelMakesTheKubernetesClientPrintASecret(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	opts, err := manager.ParseFlags([]string{"--zap-log-level=10"}, io.Discard, &log)
	require.NoError(t, err)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace(t), Name: "bmc"},
		Data:       map[string][]byte{"password": []byte("hunter2")},
	}
	require.NoError(t, env.Client.Create(logr.NewContext(t.Context(), opts.Log), secret))
	assert.True(t, opts.Log.V(7).Enabled())
	assert.NotContains(t, log.String(), "Body")
}

func TestHelpGoesToStdout(t *testing.T) {
	var stdout strings.Builder
	require.NoError(t, manager.Main(t.Context(), []string{"--help"}, &stdout, io.Discard))
	assert.Contains(t, stdout.String(), "-netboot-allowed-cidrs")
	assert.Contains(t, stdout.String(), "-kubeconfig")
}
