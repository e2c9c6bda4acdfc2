package wire_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// FuzzKernelLine takes text both as values to render and as a line to parse.
func FuzzKernelLine(f *testing.F) {
	f.Add(requiredLine, "sda", []byte("CA"), []byte{0x52, 0x54, 0, 0, 0, 1})
	f.Add("http://localhost/os?a=b", "/dev/sdb", []byte{0xff}, []byte{})
	f.Add("x beskar7.disk=sdb", "", []byte("CA"), []byte{})
	f.Add("${ip}", `sda"`, []byte{}, []byte{})
	f.Add("x", "", []byte("CA"), []byte{1, 2, 3, 4, 5, 6, 7, 8})
	f.Add(requiredLine+" beskar7.timeout=5m", "", []byte{}, []byte{})
	f.Add(requiredLine+" beskar7.timeout=90 beskar7.debug=true BOOTIF=01-52-54-00-00-00-AB\n", "", []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, text, disk string, ca, mac []byte) {
		const secret = "s3cret"
		params := requiredParams()
		params.Token, params.Target, params.Disk, params.CA = secret+text, text, disk, ca
		if params.LastDisk = disk; disk != "" {
			params.DiskHints = &wire.DiskHints{Model: disk}
		}
		if len(mac) > 0 {
			params.BootMAC = mac
		}
		requireIntactOrRefused(t, params, secret)

		// Every value is marked, since a mistyped line can put the token in any.
		if _, err := wire.ParseKernelLine(strings.ReplaceAll(text, "=", "="+secret)); err != nil {
			require.NotContains(t, err.Error(), secret)
		}
		if _, err := wire.ParseKernelLine(requiredLine + " " + strings.ReplaceAll(text, "timeout=", "timeout="+secret)); err != nil {
			require.NotContains(t, err.Error(), secret)
		}
		if parsed, err := wire.ParseKernelLine(text); err == nil {
			require.GreaterOrEqual(t, parsed.Timeout.Seconds(), 0.0)
			require.NotEmpty(t, parsed.CA)
			parsed.Timeout, parsed.Debug = 0, false
			requireIntactOrRefused(t, parsed, secret)
		}
	})
}

func requireIntactOrRefused(t *testing.T, params wire.Params, secret string) {
	t.Helper()
	line, err := params.KernelLine()
	if err != nil {
		require.NotContains(t, err.Error(), secret)
		return
	}
	require.LessOrEqual(t, len(line), wire.MaxKernelLine)
	require.False(t, strings.ContainsAny(line, "\x00\t\r\n\"\\") || strings.Contains(line, "${"), "iPXE or the kernel would change %q", line)
	parsed, err := wire.ParseKernelLine(line)
	require.NoError(t, err)
	require.Equal(t, params, parsed)
}
