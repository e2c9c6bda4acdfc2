package reload

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fixture is a directory whose builds are shell scripts. They log what they do to the file events.
type fixture struct {
	Directory
	t *testing.T
}

// serving is ready once it can be asked to end.
const serving = `trap 'rm ready; echo "$name ends" >>events; exit' TERM; echo "$name starts $*" >>events; touch ready; while :; do sleep 0.02; done`

func newFixture(t *testing.T) fixture {
	f := fixture{Directory(t.TempDir()), t}
	require.NoError(t, f.Create())
	return f
}

func (f fixture) offer(name, script string) string {
	program := filepath.Join(f.t.TempDir(), "program")
	require.NoError(f.t, os.WriteFile(program, []byte(`cd "${0%/*}"; name=`+name+"; "+script), 0o600))
	build, err := f.Offer(program)
	require.NoError(f.t, err)
	return build
}

func (f fixture) run() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		Runner{
			Directory: f.Directory, Pod: "pod", Log: f.t.Output(),
			Command: func(program string) []string { return []string{"sh", program, "--flag"} },
			Ready:   func(context.Context) bool { _, err := os.Stat(f.Path("ready")); return err == nil },
		}.Run(ctx)
	}()
	stop = func() { cancel(); <-ended }
	f.t.Cleanup(stop)
	return stop
}

func (f fixture) await(build string) (outcome Outcome) {
	require.Eventually(f.t, func() bool { outcome = f.Outcome("pod"); return outcome.Build == build }, time.Minute, 5*time.Millisecond)
	return outcome
}

func TestTheOldBuildEndsBeforeTheNewOneStarts(t *testing.T) {
	f := newFixture(t)
	first := f.offer("first", serving)
	stop := f.run()
	assert.Empty(t, f.await(first).Failure)
	assert.Empty(t, f.await(f.offer("second", serving)).Failure)
	stop()

	events, err := os.ReadFile(f.Path("events"))
	require.NoError(t, err)
	assert.Equal(t, "first starts --flag\nfirst ends\nsecond starts --flag\nsecond ends\n", string(events))
	assert.NoFileExists(t, f.Path(first))
}

func TestABuildThatEndsIsReportedWithItsLastOutput(t *testing.T) {
	f := newFixture(t)
	broken := f.offer("broken", "seq 5000; echo 'panic: boom' >&2; exit 2")
	f.run()
	failure := f.await(broken).Failure
	assert.True(t, strings.HasPrefix(failure, "it ended with exit status 2\n") && strings.HasSuffix(failure, "5000\npanic: boom"), failure)
	assert.Less(t, len(failure), 2*maxOutput)
	assert.Empty(t, f.await(f.offer("fixed", serving)).Failure)
}

func TestABuildThatEndsIsStartedAgain(t *testing.T) {
	f := newFixture(t)
	build := f.offer("flaky", "[ -e tried ] || { touch tried; exit 1; }; "+serving)
	f.run()
	require.Eventually(t, func() bool { return f.Outcome("pod") == Outcome{Build: build} }, time.Minute, 5*time.Millisecond)
}

func TestAnUnchangedProgramIsNoNewBuild(t *testing.T) {
	f := newFixture(t)
	build := f.offer("one", "")
	same := filepath.Join(t.TempDir(), "same")
	require.NoError(t, os.Link(f.Path(build), same))
	again, err := f.Offer(same)
	require.NoError(t, err)
	assert.Equal(t, build, again)

	info, err := os.Stat(f.Path(build))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode(), "the pod's user is not the file's owner")
}
