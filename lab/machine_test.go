package lab

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
)

func TestManifestNamesADiskAndAnAddressOnlyIfAsked(t *testing.T) {
	spec := func(machine Machine) any {
		machine.Name, machine.UserData = "m", "x"
		manifest, err := machine.manifest(described, tinyImage)
		require.NoError(t, err)
		objects, err := objectyaml.Decode(manifest)
		require.NoError(t, err)
		return objects[3].Object["spec"]
	}
	assert.NotContains(t, spec(Machine{}), "targetDisk")
	assert.NotContains(t, spec(Machine{}), "staticIP")
	assert.Subset(t, spec(Machine{TargetDisk: "a: #b", StaticIP: "192.0.2.7::192.0.2.1:24"}),
		map[string]any{"targetDisk": "a: #b", "staticIP": "192.0.2.7::192.0.2.1:24"})
}

func TestOnlyAMachineThatNamesNoHostIsKeptOffTheSimulatedOnes(t *testing.T) {
	withSims := described
	withSims.Sim = 1
	for host, want := range map[string]string{"": "DoesNotExist", "host-0": "b7lab/host"} {
		manifest, err := Machine{Name: "m", UserData: "x", Host: host}.manifest(withSims, tinyImage)
		require.NoError(t, err)
		objects, err := objectyaml.Decode(manifest)
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(objects[3].Object["spec"].(map[string]any)["hostSelector"]), want)
	}
}
