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
	hinted := requiredParams()
	hinted.LastDisk = "S1 ${x}"
	hinted.DiskHints = &wire.DiskHints{
		DeviceName: "/dev/sda", HCTL: "0:0:0:1", Model: `A "b" & c`, Vendor: "v", SerialNumber: "s", MinSizeGigabytes: 40,
		WWN: "0x1", WWNWithExtension: "0x12", WWNVendorExtension: "0x2", Rotational: new(false),
	}
	for want, params := range map[string]wire.Params{
		requiredLine + " beskar7.disk-hints=deviceName=%2Fdev%2Fsda&hctl=0%3A0%3A0%3A1&minSizeGigabytes=40&model=A+%22b%22+%26+c&rotational=false" +
			"&serialNumber=s&vendor=v&wwn=0x1&wwnVendorExtension=0x2&wwnWithExtension=0x12 beskar7.last-disk=S1+%24%7Bx%7D": hinted,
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

func TestEmptyHintsAreNoHints(t *testing.T) {
	params := requiredParams()
	params.DiskHints = &wire.DiskHints{}
	line, err := params.KernelLine()
	require.NoError(t, err)
	assert.Equal(t, requiredLine, line)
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
		"quiet":                                            "lacks beskar7.api, beskar7.namespace",
		requiredLine + " beskar7.token=":                   "lacks beskar7.token;",
		requiredLine[:len(requiredLine)-1]:                 "may have been cut",
		requiredLine + " beskar7.timeout=5m":               "whole number of seconds",
		requiredLine + " beskar7.disk-hints=wwn=1&slot=2":  "does not know",
		requiredLine + " beskar7.disk-hints=wwn=1&model=":  "malformed",
		requiredLine + " beskar7.disk-hints=rotational=fa": "malformed",
		requiredLine + " beskar7.last-disk=a%2":            "may have been cut",
	} {
		_, err := wire.ParseKernelLine(line)
		assert.ErrorContains(t, err, want)
	}
}

func TestURLs(t *testing.T) {
	assert.Equal(t, "https://localhost/api/v1/provision-failed/ns/h", wire.RouteProvisionFailed.URL("https://localhost/", "ns", "h"))
	assert.Equal(t, "https://localhost/api/v1/boot/ns/a%2Fb/n", wire.BootURL("https://localhost", "ns", "a/b", "n"))
}
