package labfile

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeMockup saves a BMC whose one system is the given document.
func writeMockup(t *testing.T, dir, system string) string {
	for path, document := range map[string]string{"": "{}", "Systems": `{"Members": ["/redfish/v1/Systems/1"]}`, "Systems/1": system} {
		write(t, filepath.Join(dir, path, "index.json"), []byte(document))
	}
	return dir
}

func TestVMsAndSimulatedHostsTakeRecordings(t *testing.T) {
	dir := t.TempDir()
	mockup := writeMockup(t, filepath.Join(dir, "idrac"), `{"Boot": {"BootSourceOverrideTarget": "None"}}`)
	file, err := Load(write(t, filepath.Join(dir, "lab.yaml"), []byte(`
hosts: [{}, {count: 2, bmc: {recording: idrac/}}]
sim: [{count: 3}, {count: 2, bmc: {recording: idrac}}, {}]
`)), 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"", mockup, mockup}, []string{file.Hosts[0].Recording, file.Hosts[1].Recording, file.Hosts[2].Recording})
	assert.Equal(t, 6, file.Sim)
	assert.Equal(t, map[int]string{3: mockup, 4: mockup}, file.SimRecordings)
}

func TestARecordingThatCannotBeReplayedIsRefusedWithItsLine(t *testing.T) {
	dir := t.TempDir()
	writeMockup(t, filepath.Join(dir, "blade"), `{"Boot": {}}`)
	for text, want := range map[string]string{
		"hosts: [{bmc: {recording: blade}}]":     "no boot override",
		"sim: [{bmc: {recording: absent.json}}]": "check the path",
		"sim: [{bmc: {recording: lab.yaml}}]":    "is not JSON",
		"hosts: [{bmc: blade}]":                  "write it like {recording:",
		"hosts: [{bmc: {}}]":                     "recording",
		"sim: [{count: 600}, {count: 600}]":      "1200 simulated hosts",
	} {
		_, err := Load(write(t, filepath.Join(dir, "lab.yaml"), []byte("\n"+text)), 0)
		assert.ErrorContains(t, err, want, text)
		assert.ErrorContains(t, err, "lab.yaml:2", text)
	}
}
