package state_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func TestNames(t *testing.T) {
	for _, name := range []string{"default", "a", "rack-2", strings.Repeat("x", 24)} {
		_, err := state.For(name)
		assert.NoError(t, err, name)
	}
	// A name becomes a path that root removes, and a word in a script that root runs.
	for _, name := range []string{"", "..", "a/b", "Lab", "-a", "a-", "a b", "a;b", "a\n", strings.Repeat("x", 25)} {
		_, err := state.For(name)
		assert.ErrorContains(t, err, "lowercase letters", "%q", name)
	}
}

func TestPresenceFollowsTheLock(t *testing.T) {
	paths := state.Paths{Name: "test", Dir: filepath.Join(t.TempDir(), "labs", "test")}
	expect := func(want state.Presence) {
		t.Helper()
		got, err := paths.Presence()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	expect(state.Absent)
	lock, err := paths.Lock()
	require.NoError(t, err)
	expect(state.Running)
	_, err = paths.Lock()
	require.ErrorIs(t, err, state.ErrRunning)

	require.NoError(t, lock.Close())
	expect(state.Abandoned)
	lock, err = paths.Lock()
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}

func TestKillEndsOnlyTheProcessThatWasRecorded(t *testing.T) {
	child := exec.CommandContext(t.Context(), "cat")
	_, err := child.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	process, err := state.Identify(child.Process.Pid)
	require.NoError(t, err)

	earlier := state.Process{PID: process.PID, Birth: "an earlier boot/1"}
	require.NoError(t, earlier.Kill(t.Context()))
	require.NoError(t, state.Process{}.Kill(t.Context()))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, process.Wait(cancelled), context.Canceled)
	stat, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(process.PID), "status"))
	require.NoError(t, err)
	require.Regexp(t, `(?s)State:\s+[RSD].*ShdPnd:\s+0+\n`, string(stat), "it runs, and has no signal coming")

	require.NoError(t, process.Kill(t.Context()))
	require.EqualError(t, child.Wait(), "signal: killed")
	assert.NoError(t, process.Kill(t.Context()), "one that is gone counts as killed")
}

func TestARecordCutShortNamesNoProcess(t *testing.T) {
	paths := state.Paths{Dir: t.TempDir()}
	require.NoError(t, paths.SaveProcesses(state.Process{PID: 7, Birth: "b"}))
	processes, err := paths.LoadProcesses()
	require.NoError(t, err)
	assert.Equal(t, os.Getpid(), processes.Supervisor.PID)
	assert.Equal(t, state.Process{PID: 7, Birth: "b"}, processes.Init)

	require.NoError(t, os.Truncate(paths.In("processes.json"), 30))
	processes, err = paths.LoadProcesses()
	require.NoError(t, err)
	assert.Zero(t, processes)
}
