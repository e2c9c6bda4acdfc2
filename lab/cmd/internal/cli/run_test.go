package cli

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
)

func TestEachListedScenarioPrintsAsAValidFile(t *testing.T) {
	t.Chdir(t.TempDir())
	builtins := scenario.Builtins(false)
	require.NotEmpty(t, builtins)
	status, list, _ := run(t, "run --list")
	require.Zero(t, status)
	lines := strings.Split(strings.TrimSpace(list), "\n")
	require.Len(t, lines, len(builtins))
	for i, line := range lines {
		name, description, _ := strings.Cut(line, " ")
		assert.Equal(t, builtins[i].Description, strings.TrimSpace(description))
		_, text, _ := run(t, "run --print "+name)
		require.NoError(t, os.WriteFile("mine.yaml", []byte(text), 0o600))
		status, stdout, stderr := run(t, "run --check mine.yaml")
		assert.Zero(t, status, stderr)
		assert.Contains(t, stdout, name+": no mistake")
	}
	_, stdout, _ := run(t, "run --check --all")
	assert.Equal(t, len(builtins), strings.Count(stdout, "no mistake"))
}

func TestRunsThatCannotBegin(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("bad.yaml", []byte("steps:\n- wiat: {}"), 0o600))
	assertFails(t, "run --print cylce", exitFailure, `did you mean "cycle"`)
	assertFails(t, "run --check cycle bad.yaml gone.yml", exitFailure, "bad.yaml:2: ", "cannot read gone.yml")
	assertFails(t, "run bad.yaml", exitFailure, "bad.yaml:2: ")
	assert.NoDirExists(t, "_artifacts")
}

func TestScenariosAreCheckedAgainstTheLabsHosts(t *testing.T) {
	_, err := loadScenarios([]string{"cycle", "image-corrupt"}, lab.Status{Hosts: []lab.Host{{Name: "host-0"}}})
	require.ErrorContains(t, err, `unknown host "host-1"`)
	assert.NotContains(t, err.Error(), "cycle")
}

func TestResults(t *testing.T) {
	for outcome, want := range map[report.Outcome]string{
		report.Passed:      "\npassed  one  1.0 s\npassed  two  0.0 s\n2 of 2 passed in 0.0 s.\n",
		report.Failed:      "\ntwo failed:\n  a\n  b\n\npassed  one  1.0 s\nfailed  two  0.0 s\n1 of 2 passed in 0.0 s.\n",
		report.Skipped:     "\npassed   one  1.0 s\nskipped  two  0.0 s\n1 of 2 passed in 0.0 s.\n",
		report.Interrupted: "\npassed       one  1.0 s\ninterrupted  two  0.0 s\n1 of 2 passed in 0.0 s.\n",
	} {
		file, read := capture(t)
		a := &app{Streams: Streams{Out: file, Err: file}}
		assert.Equal(t, outcome == report.Passed, a.printResults(report.Run{Scenarios: []report.Scenario{
			{Name: "one", Outcome: report.Passed, Took: time.Second}, {Name: "two", Outcome: outcome, Failure: "a\nb"},
		}}))
		assert.Equal(t, want, read())
	}
}

func TestMoveIsNoFile(t *testing.T) {
	_, _, note := run(t, "run --list")
	assert.Contains(t, note, "up --clusters 2 also has move")
	assertFails(t, "run --print move", exitFailure, "docs/operate/move.md")
	assertFails(t, "run mvoe", exitFailure, `"move"`)
}
