package lab

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/config/labfile"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func writeLabFile(t *testing.T, text string) string {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("lab.yaml", []byte(text), 0o600))
	return "lab.yaml"
}

func TestUpRefusesABadFileBeforeAnythingStarts(t *testing.T) {
	l := absent(t)
	var progress strings.Builder
	l.progress = &progress
	err := l.Up(t.Context(), Config{File: writeLabFile(t, "hosts:\n- cors: 4")})
	assert.EqualError(t, err, `lab.yaml:2: unknown key "cors"; did you mean "cores"?`)
	assert.Empty(t, progress.String())
}

func TestUpChecksTheMachineForTheFilesHosts(t *testing.T) {
	err := absent(t).Up(t.Context(), Config{File: writeLabFile(t, "hosts: [{count: 100, memoryMiB: 1048576}]")})
	assert.ErrorContains(t, err, "102414.5 GiB needed")
}

func TestARunningLabIsComparedWithTheFile(t *testing.T) {
	l := absent(t)
	owner, err := state.Me()
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(l.paths.Dir, 0o700))
	require.NoError(t, l.paths.SaveSpec(state.Spec{Owner: owner, Hosts: state.DefaultHosts(2)}))
	for text, want := range map[string]string{
		"{}":       "",
		"hosts: 2": "",
		"hosts: [{cores: 2}, {zone: rack-2, labels: {}}]": "",
		"hosts: 3":                             "it has 2 hosts, not 3 as in lab.yaml",
		"hosts: [{}, {cores: 4}]":              "its host-1 has cores 2, not 4 as in lab.yaml",
		"hosts: [{}, {memoryMiB: 256}]":        "its host-1 has memoryMiB 2048, not 256 as in lab.yaml",
		"hosts: [{disks: [{sizeGiB: 9}]}, {}]": "its host-0 has disks [8 GiB], not [9 GiB] as in lab.yaml",
		"hosts: [{}, {zone: a}]":               "its host-1 has zone rack-2, not a as in lab.yaml",
		"hosts: [{}, {labels: {a: b}}]":        "its host-1 has labels {}, not {a=b} as in lab.yaml",
	} {
		file, err := labfile.Load(writeLabFile(t, text), 0)
		require.NoError(t, err)
		if err := l.checkStartedWith(file); want == "" {
			assert.NoError(t, err, text)
		} else {
			assert.EqualError(t, err, want)
		}
	}
}
