package report

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

var began = time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func at(s float64) time.Time { return began.Add(seconds(s)) }

// event happens to host-0.
func event(s float64, kind journal.Kind, value string) journal.Event {
	return journal.Event{Time: at(s), Kind: kind, Host: "host-0", Value: value}
}

func eventWithText(s float64, kind journal.Kind, value, text string) journal.Event {
	e := event(s, kind, value)
	e.Text = text
	return e
}

func about(host, machine string, e journal.Event) journal.Event {
	e.Host, e.Machine = host, machine
	return e
}

// scenario lasts 100 s, so that a second is one percent.
func scenario(events ...journal.Event) Scenario {
	return Scenario{Name: "one", Outcome: Passed, Began: began, Took: seconds(100), Hosts: []string{"host-0"}, Events: events}
}

func runOf(scenarios ...Scenario) Run {
	return Run{Lab: "default", Accelerator: "KVM", Began: began, Took: seconds(200), Scenarios: scenarios}
}

func written(t *testing.T, r Run) (junit, timeline string) {
	t.Helper()
	junitPath, timelinePath, err := r.Write(t.TempDir())
	require.NoError(t, err)
	return read(t, junitPath), read(t, timelinePath)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestWriteMakesTheDirectoryAndTwoReadableFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "reports")
	junitPath, timelinePath, err := runOf(scenario()).Write(dir)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "junit.xml"), junitPath)
	assert.Equal(t, filepath.Join(dir, "timeline.html"), timelinePath)
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 2)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o644), info.Mode())
	}
}

func TestWriteNamesTheCauseAndTheRemedy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o644))
	_, _, err := runOf().Write(file)
	assert.ErrorContains(t, err, file+": not a directory")
	assert.ErrorContains(t, err, "--reports DIR picks another directory")
}
