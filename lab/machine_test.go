package lab

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

var (
	described = control.Description{Hosts: []string{"host-0"}, InspectorURL: "http://i"}
	tinyImage = control.Image{URL: "http://t", Digest: "sha256:0"}
)

// objectsOf decodes a machine's manifest. It gives the machine a name and user-data if it has none.
func objectsOf(t *testing.T, machine Machine, lab control.Description) []*unstructured.Unstructured {
	machine.Name, machine.UserData = cmp.Or(machine.Name, "m"), cmp.Or(machine.UserData, "x")
	manifest, err := machine.manifest(lab, tinyImage)
	require.NoError(t, err)
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	require.Len(t, objects, 5)
	return objects
}

func TestManifestKeepsTextAsText(t *testing.T) {
	// YAML would read this name as a boolean.
	machine := Machine{Name: "no", Host: "host-0", UserData: "\ufeffa: \"b\" \\ # c\r\n---\nkind: Pod\x00\x7f\t\u0085\u2028é😀{{.Name}}\n"}
	objects := objectsOf(t, machine, described)
	field := func(i int, path ...string) string {
		value, _, err := unstructured.NestedString(objects[i].Object, path...)
		require.NoError(t, err)
		return value
	}
	assert.Equal(t, machine.UserData, field(2, "stringData", "value"))
	assert.Equal(t, "host-0", field(3, "spec", "hostSelector", "matchLabels", "b7lab/host"))
	assert.Equal(t, tinyImage, control.Image{URL: field(3, "spec", "targetImageURL"), Digest: field(3, "spec", "targetImageDigest")})
	assert.Equal(t, "no", field(4, "metadata", "name"))
	assert.Equal(t, objects[2].GetName(), field(4, "spec", "bootstrap", "dataSecretName"))
}

func TestManifestOptions(t *testing.T) {
	for _, c := range []struct {
		machine      Machine
		secret       string
		requirements map[string]any
	}{
		{Machine{}, "m-bootstrap", nil},
		{Machine{NoBootstrap: true}, "", nil},
		{Machine{MinCPUCores: 1}, "m-bootstrap", map[string]any{"minCPUCores": 1}},
		{Machine{MinMemoryGB: 2}, "m-bootstrap", map[string]any{"minMemoryGB": 2}},
		{Machine{MinDiskGB: 3}, "m-bootstrap", map[string]any{"minDiskGB": 3}},
		{Machine{Host: "host-0", MinCPUCores: 1, MinDiskGB: 3}, "m-bootstrap", map[string]any{"minCPUCores": 1, "minDiskGB": 3}},
	} {
		objects := objectsOf(t, c.machine, described)
		requirements, _, err := unstructured.NestedMap(objects[3].Object, "spec", "hardwareRequirements")
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint(c.requirements), fmt.Sprint(requirements))
		// Cluster API refuses a Machine without the field.
		secret, found, err := unstructured.NestedString(objects[4].Object, "spec", "bootstrap", "dataSecretName")
		require.NoError(t, err)
		assert.True(t, found)
		assert.Equal(t, c.secret, secret)
	}
}

func TestManifestRejectsBadInput(t *testing.T) {
	for want, machine := range map[string]Machine{
		"lowercase letters":     {Name: "My Machine", UserData: "x"},
		"its hosts are: host-0": {Name: "m", Host: "host-7", UserData: "x"},
		"needs user-data":       {Name: "m"},
		"cannot be negative":    {Name: "m", UserData: "x", MinDiskGB: -1},
		"UTF-8":                 {Name: "m", UserData: "\xff"},
	} {
		_, err := machine.manifest(described, tinyImage)
		assert.ErrorContains(t, err, want)
	}
}

func TestManifestNamesADiskAndAnAddressOnlyIfAsked(t *testing.T) {
	spec := func(machine Machine) any { return objectsOf(t, machine, described)[3].Object["spec"] }
	assert.NotContains(t, spec(Machine{}), "targetDisk")
	assert.NotContains(t, spec(Machine{}), "staticIP")
	assert.Subset(t, spec(Machine{TargetDisk: "a: #b", StaticIP: "192.0.2.7::192.0.2.1:24"}),
		map[string]any{"targetDisk": "a: #b", "staticIP": "192.0.2.7::192.0.2.1:24"})
}

func TestOnlyAMachineThatNamesNoHostIsKeptOffTheSimulatedOnes(t *testing.T) {
	withSims := described
	withSims.Sim = 1
	for host, want := range map[string]string{"": "DoesNotExist", "host-0": "b7lab/host"} {
		objects := objectsOf(t, Machine{Host: host}, withSims)
		assert.Contains(t, fmt.Sprint(objects[3].Object["spec"].(map[string]any)["hostSelector"]), want)
	}
}
