package bootscript_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestTheScriptHasTheHintsOrElseTheNameOrElseTheLastDisk(t *testing.T) {
	in := input()
	told := func() []any {
		script, err := in.Render(in.Run, "tok", nil)
		require.NoError(t, err)
		params, err := wire.ParseKernelLine(script)
		require.NoError(t, err)
		return []any{params.DiskHints, params.Disk, params.LastDisk}
	}
	var none *wire.DiskHints
	in.Host.Annotations = map[string]string{infrav1.OSDiskAnnotation: "not JSON"}
	assert.Equal(t, []any{none, "", ""}, told())

	in.Host.Annotations[infrav1.OSDiskAnnotation] = `{"name":"sda"}`
	assert.Equal(t, []any{none, "", "sda"}, told(), "the inspector must know that there was one")

	in.Host.Annotations[infrav1.OSDiskAnnotation] = `{"name":"sda","serialNumber":"S ${1}"}`
	assert.Equal(t, []any{none, "", "S ${1}"}, told())

	in.Machine.Spec.TargetDisk = "sdb"
	assert.Equal(t, []any{none, "sdb", ""}, told())

	in.Host.Spec.RootDeviceHints = &wire.DiskHints{Model: `PERC "H730"`}
	assert.Equal(t, []any{in.Host.Spec.RootDeviceHints, "", ""}, told())
}
