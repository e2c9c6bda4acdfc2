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

// bench is a directory whose builds are shell scripts. They note what they do in its diary.
type bench struct {
	Directory
	t *testing.T
}

// serving is ready once it can be asked to end.
const serving = `trap 'rm ready; echo "$name ends" >>diary; exit' TERM; echo "$name starts $*" >>diary; touch ready; while :; do sleep 0.02; done`

func newBench(t *testing.T) bench {
	b := bench{Directory(t.TempDir()), t}
	require.NoError(t, b.Create())
	return b
}

func (b bench) offer(name, script string) string {
	program := filepath.Join(b.t.TempDir(), "program")
	require.NoError(b.t, os.WriteFile(program, []byte(`cd "${0%/*}"; name=`+name+"; "+script), 0o600))
	build, err := b.Offer(program)
	require.NoError(b.t, err)
	return build
}

func (b bench) run() (stop func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		Runner{
			Directory: b.Directory, Pod: "pod", Log: b.t.Output(),
			Command: func(program string) []string { return []string{"sh", program, "--flag"} },
			Ready:   func(context.Context) bool { _, err := os.Stat(b.Path("ready")); return err == nil },
		}.Run(ctx)
	}()
	stop = func() { cancel(); <-ended }
	b.t.Cleanup(stop)
	return stop
}

func (b bench) await(build string) (outcome Outcome) {
	require.Eventually(b.t, func() bool { outcome = b.Outcome("pod"); return outcome.Build == build }, time.Minute, 5*time.Millisecond)
	return outcome
}

func TestTheOldBuildEndsBeforeTheNewOneStarts(t *testing.T) {
	b := newBench(t)
	first := b.offer("first", serving)
	stop := b.run()
	assert.Empty(t, b.await(first).Failure)
	assert.Empty(t, b.await(b.offer("second", serving)).Failure)
	stop()

	diary, err := os.ReadFile(b.Path("diary"))
	require.NoError(t, err)
	assert.Equal(t, "first starts --flag\nfirst ends\nsecond starts --flag\nsecond ends\n", string(diary))
	assert.NoFileExists(t, b.Path(first))
}

func TestABuildThatEndsIsReportedWithItsLastWords(t *testing.T) {
	b := newBench(t)
	broken := b.offer("broken", "seq 5000; echo 'panic: boom' >&2; exit 2")
	b.run()
	failure := b.await(broken).Failure
	assert.True(t, strings.HasPrefix(failure, "it ended with exit status 2\n") && strings.HasSuffix(failure, "5000\npanic: boom"), failure)
	assert.Less(t, len(failure), 2*lastWords)
	assert.Empty(t, b.await(b.offer("fixed", serving)).Failure)
}

func TestABuildThatEndsIsStartedAgain(t *testing.T) {
	b := newBench(t)
	build := b.offer("shaky", "[ -e tried ] || { touch tried; exit 1; }; "+serving)
	b.run()
	require.Eventually(t, func() bool { return b.Outcome("pod") == Outcome{Build: build} }, time.Minute, 5*time.Millisecond)
}

func TestAnUnchangedProgramIsNoNewBuild(t *testing.T) {
	b := newBench(t)
	build := b.offer("one", "")
	same := filepath.Join(t.TempDir(), "same")
	require.NoError(t, os.Link(b.Path(build), same))
	again, err := b.Offer(same)
	require.NoError(t, err)
	assert.Equal(t, build, again)

	info, err := os.Stat(b.Path(build))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode(), "the pod's user is not the file's owner")
}
