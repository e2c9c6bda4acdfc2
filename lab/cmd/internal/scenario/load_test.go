package scenario

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuiltins(t *testing.T) {
	for _, name := range append(namesIn("builtin"), namesIn("rehearsals")...) {
		_, err := Load(name, nil)
		require.NoError(t, err)
	}
	scenarios := Builtins(false)
	assert.Equal(t, append(scenarios, MoveRehearsal()), Builtins(true))
	require.NotEmpty(t, scenarios)
	var names []string
	for _, scenario := range scenarios {
		names = append(names, scenario.Name)
		assert.Equal(t, scenario.Source, scenario.Name)
		assert.NotEmpty(t, scenario.Description, scenario.Source)
		_, err := Load(scenario.Source, threeHosts)
		assert.NoError(t, err)
	}
	assert.IsIncreasing(t, names)
}

func TestLoadTellsANameFromAPath(t *testing.T) {
	const name = "bmc-killed-mid-deploy"
	dir := t.TempDir()
	t.Chdir(dir)
	for _, file := range []string{name, "mine", "My Test_2.YML", "試.yaml"} {
		require.NoError(t, os.WriteFile(file, []byte(steps("netboot: {host: host-9}")), 0o600))
	}
	for arg, want := range map[string][2]string{
		name: {name, ""}, "./" + name: {name, dir}, "mine": {"mine", dir}, "My Test_2.YML": {"my-test-2", dir}, "試.yaml": {"scenario", dir},
	} {
		scenario, err := Load(arg, nil)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{scenario.Name, scenario.Dir})
		assert.Equal(t, arg, scenario.Source)
	}

	_, err := Load("bmc-kiled-mid-deploy", nil)
	assert.ErrorContains(t, err, `did you mean "`+name+`"? See them all with: b7lab run --list`)
	_, err = Load(name+".yaml", nil)
	assert.ErrorContains(t, err, "cannot read "+name+".yaml")
	_, err = Load("mine", threeHosts)
	assert.ErrorContains(t, err, `mine:2: unknown host "host-9"`)
}

func TestAPipeHasNoDirectory(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	fmt.Fprint(w, steps("heal:"))
	require.NoError(t, w.Close())
	scenario, err := Load(fmt.Sprintf("/dev/fd/%d", r.Fd()), nil)
	require.NoError(t, err)
	assert.Empty(t, scenario.Dir)
	assert.Len(t, scenario.Steps, 1)
}
