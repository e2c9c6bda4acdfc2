package manager_test

import (
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	assert.Equal(t, 3*time.Minute, opts.InspectionTimeout)
	assert.Equal(t, []string{"a", "b"}, opts.WatchNamespaces)
	assert.True(t, opts.NetbootAllowedCIDRs.Contains(netip.IPv6Loopback()))
	assert.Equal(t, 3, strings.Count(log.String(), "Ignoring a webhook flag"))
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"--bootstrap-url-base=http://127.0.0.1":       "--bootstrap-url-base must be an https URL",
		"--bootstrap-url-base=127.0.0.1:8082":         "--bootstrap-url-base must be an https URL",
		"--bootstrap-url-base=https://u:p@127.0.0.1":  "no user",
		"--bootstrap-url-base=https://127.0.0.1/${x}": "--bootstrap-url-base",
		"--inspection-port=0":                         "1 to 65535",
		"--inspection-timeout=0":                      "--inspection-timeout must be positive",
		"--deployment-timeout=-1s":                    "--deployment-timeout must be positive",
		"--bmc-poll-interval=0":                       "--bmc-poll-interval must be positive",
		"--max-concurrent-reconciles=0":               "at least 1",
		"--controllers=some":                          `"all" or "none"`,
		"--controllers=none --leader-elect=true":      "serves only callbacks",
		"--controllers=none --enable-webhook":         "serves only callbacks",
		"--watch-namespaces=a,B_":                     `"B_" is not the name of a namespace`,
		"--trusted-proxies=proxy":                     `"proxy" is neither an IP address nor a CIDR`,
		"--netboot-bind-address=127.0.0.1:8083":       "needs --netboot-allowed-cidrs",
		"--netboot-bind-address=8083":                 "[host]:port",
		"--leader-elect-renew-deadline=20s":           "--leader-elect-lease-duration must exceed",
		"--leader-elect false":                        "--name=value",
		"--nonsense":                                  "see --help",
	} {
		_, err := manager.ParseFlags(strings.Fields(args), io.Discard, io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
	_, err := manager.ParseFlags([]string{"--controllers=none"}, io.Discard, io.Discard)
	assert.NoError(t, err, "leader election is on by default, which is not asking for it")
}

func TestHelpGoesToStdout(t *testing.T) {
	var stdout strings.Builder
	require.NoError(t, manager.Main(t.Context(), []string{"--help"}, &stdout, io.Discard))
	assert.Contains(t, stdout.String(), "-netboot-allowed-cidrs")
	assert.Contains(t, stdout.String(), "-kubeconfig")
}
