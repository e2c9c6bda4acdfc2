package wire_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

const requiredLine = "beskar7.api=https://localhost:8082 beskar7.namespace=ns beskar7.host=h beskar7.token=secret " +
	"beskar7.target=http://localhost/os?a=b beskar7.target-digest=sha256:00 beskar7.provider-id=b7://ns/h beskar7.ca=Q0EK/w=="

func requiredParams() wire.Params {
	return wire.Params{
		API: "https://localhost:8082", Namespace: "ns", Host: "h", Token: "secret",
		Target: "http://localhost/os?a=b", TargetDigest: "sha256:00", ProviderID: wire.ProviderID("ns", "h"), CA: []byte("CA\n\xff"),
	}
}

func TestKernelLineRoundTrips(t *testing.T) {
	full := requiredParams()
	full.Disk, full.StaticIP, full.BootMAC = "sda", "127.0.0.5:::8", net.HardwareAddr{0x52, 0x54, 0, 0, 0, 0xab}
	for want, params := range map[string]wire.Params{
		requiredLine: requiredParams(),
		requiredLine + " beskar7.disk=sda beskar7.ip=127.0.0.5:::8 BOOTIF=01-52-54-00-00-00-ab": full,
	} {
		line, err := params.KernelLine()
		require.NoError(t, err)
		assert.Equal(t, want, line)
		parsed, err := wire.ParseKernelLine("vmlinuz quiet " + line + " beskar7.future=1\n")
		require.NoError(t, err)
		assert.Equal(t, params, parsed)
	}
}

func TestKernelLineRefusesWhatWouldNotArriveIntact(t *testing.T) {
	for _, token := range []string{"", "secret x", "secret\nshell", "secret\x00", `secret"`, `secret\`, "secret${ip}", "secret\u00a0"} {
		params := requiredParams()
		params.Token = token
		_, err := params.KernelLine()
		require.ErrorContains(t, err, "beskar7.token", "%q", token)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestKernelLineMayFillTheKernelsBuffer(t *testing.T) {
	params := requiredParams()
	params.Target += strings.Repeat("x", wire.MaxKernelLine-len(requiredLine))
	_, err := params.KernelLine()
	require.NoError(t, err)

	params.Target += "x"
	_, err = params.KernelLine()
	assert.ErrorIs(t, err, wire.ErrKernelLineTooLong)
}

func TestParseKernelLineReadsWhatAPersonAdded(t *testing.T) {
	params, err := wire.ParseKernelLine(requiredLine + " beskar7.timeout=90 beskar7.debug=true BOOTIF=01-zz")
	require.NoError(t, err)
	assert.Equal(t, 90*time.Second, params.Timeout)
	assert.True(t, params.Debug)
	assert.Nil(t, params.BootMAC)
}

func TestParseKernelLineNamesTheFault(t *testing.T) {
	for line, want := range map[string]string{
		"quiet":                              "lacks beskar7.api, beskar7.namespace",
		requiredLine + " beskar7.token=":     "lacks beskar7.token;",
		requiredLine[:len(requiredLine)-1]:   "may have been cut",
		requiredLine + " beskar7.timeout=5m": "whole number of seconds",
	} {
		_, err := wire.ParseKernelLine(line)
		assert.ErrorContains(t, err, want)
	}
}

func TestURLs(t *testing.T) {
	assert.Equal(t, "https://localhost/api/v1/provision-failed/ns/h", wire.RouteProvisionFailed.URL("https://localhost/", "ns", "h"))
	assert.Equal(t, "https://localhost/api/v1/boot/ns/a%2Fb/n", wire.BootURL("https://localhost", "ns", "a/b", "n"))
}
