package agent

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
)

func TestSettingsComeFromTheMediumAndTheKernelLine(t *testing.T) {
	params := wire.Params{API: "https://127.0.0.1:1", Namespace: "default", Host: "host-0", Token: "token", Mode: wire.ModeInspect, CA: []byte("CA")}
	line, err := params.Line()
	require.NoError(t, err)
	var a Agent
	require.NoError(t, a.ReadSettings("quiet beskar7.debug=true beskar7.host=other\n", fstest.MapFS{
		"medium/parameters": {Data: []byte(line)}, "medium/network-config": {Data: []byte("version: 2")},
	}))
	params.Debug = true
	assert.Equal(t, Agent{Params: params, onMedium: true, networkConfig: []byte("version: 2")}, a)

	require.NoError(t, a.ReadSettings(line, fstest.MapFS{}))
	assert.False(t, a.onMedium)
	assert.ErrorIs(t, a.ReadSettings("quiet", fstest.MapFS{"medium/parameters": {}}), bootmedium.ErrNoSettings)
}

func TestTheReportSaysWhetherSecureBootIsOn(t *testing.T) {
	a := Agent{Logf: t.Logf}
	assert.Equal(t, new(false), a.secureBoot(hardware.BIOS))
	assert.Nil(t, a.secureBoot(hardware.UEFI), "a dry run does not open the variables")

	dir := t.TempDir()
	a.Firmware = func() (uefi.Variables, error) { return uefi.Variables(dir), nil }
	assert.Equal(t, new(false), a.secureBoot(hardware.UEFI), "the firmware has no Secure Boot")
	for value, want := range map[string]bool{"\x00": false, "\x01": true} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"), []byte("\x06\x00\x00\x00"+value), 0o600))
		assert.Equal(t, &want, a.secureBoot(hardware.UEFI))
	}

	a.Firmware = func() (uefi.Variables, error) { return "", os.ErrPermission }
	assert.Nil(t, a.secureBoot(hardware.UEFI))
}
