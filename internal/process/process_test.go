package process

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errNotYet = errors.New("not yet")

func shell(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), "sh", "-c", script)
}

// start runs script and returns its process and the path of its log.
func start(t *testing.T, script string) (*Process, string) {
	t.Helper()
	log := filepath.Join(t.TempDir(), "part.log")
	p, err := Start("part", log, shell(t, script))
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return p, log
}

func TestRunAppendsBothStreamsToTheLog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "part.log")
	require.NoError(t, Run("part", log, shell(t, "echo one; echo two >&2")))
	require.NoError(t, Run("part", log, shell(t, "echo three")))
	assert.Equal(t, "one\ntwo\nthree", Tail(log, 10))
}

func TestRunKeepsTheCallersOutput(t *testing.T) {
	log := filepath.Join(t.TempDir(), "part.log")
	var result strings.Builder
	cmd := shell(t, "echo result; echo progress >&2")
	cmd.Stdout = &result
	require.NoError(t, Run("part", log, cmd))
	assert.Equal(t, "result\n", result.String())
	assert.Equal(t, "progress", Tail(log, 10))
}

func TestRunFailureShowsTheEndOfTheLog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "part.log")
	err := Run("part", log, shell(t, "echo starting; echo no space left >&2; exit 3"))
	require.EqualError(t, err, "part: exit status 3\nThe end of "+log+":\n    starting\n    no space left")
	var exit *exec.ExitError
	assert.ErrorAs(t, err, &exit)
}

func TestFailureWithAnEmptyLogSaysSo(t *testing.T) {
	log := filepath.Join(t.TempDir(), "part.log")
	assert.EqualError(t, Run("part", log, shell(t, "exit 1")), "part: exit status 1\nIts log, "+log+", is empty.")
}

func TestStartNamesAMissingProgram(t *testing.T) {
	dir := t.TempDir()
	_, err := Start("part", filepath.Join(dir, "part.log"), exec.CommandContext(t.Context(), filepath.Join(dir, "absent")))
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorContains(t, err, "absent")
}

func TestAwaitPollsUntilReady(t *testing.T) {
	p, _ := start(t, "exec sleep 600")
	checks := 0
	require.NoError(t, p.Await(t.Context(), func(context.Context) error {
		if checks++; checks < 3 {
			return errNotYet
		}
		return nil
	}))
	assert.Equal(t, 3, checks)
	assert.NoError(t, p.Err())
}

func TestAwaitInterruptsItsCheckWhenTheProgramExits(t *testing.T) {
	for script, want := range map[string]string{
		"echo port in use; exit 1": "part: exited: exit status 1\n",
		"echo port in use":         "part: exited\n",
	} {
		p, _ := start(t, script)
		err := p.Await(t.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "port in use")
	}
}

func TestAwaitGivesTheLastRealReason(t *testing.T) {
	p, _ := start(t, "exec sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	checks := 0
	err := p.Await(ctx, func(ctx context.Context) error {
		if checks++; checks == 1 {
			return errNotYet
		}
		cancel()
		return ctx.Err()
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, errNotYet)
}

func TestStopAsksFirst(t *testing.T) {
	p, _ := start(t, "exec sleep 600")
	p.Stop()
	p.Stop()
	assert.ErrorContains(t, p.Err(), "signal: terminated")
}

func TestStopKillsAProgramThatIgnoresIt(t *testing.T) {
	p, log := start(t, "trap '' TERM; echo deaf; exec sleep 600")
	require.NoError(t, p.Await(t.Context(), func(context.Context) error {
		if Tail(log, 1) != "deaf" {
			return errNotYet
		}
		return nil
	}))
	p.stop(0)
	assert.ErrorContains(t, p.Err(), "signal: killed")
}
