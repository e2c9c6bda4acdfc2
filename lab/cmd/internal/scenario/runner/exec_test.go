package runner

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
)

// These run in real time, since fake time stands still while a pipe is read.

func TestExecShowsItsOutput(t *testing.T) {
	f, s := newFake(t), load(t, "mine", "exec: {shell: make}")
	f.exec = func(_ context.Context, command lab.Command) (int, error) {
		assert.Equal(t, []string{"sh", "-c", "make"}, command.Args)
		assert.Equal(t, s.Dir, command.Dir)
		fmt.Fprint(command.Stdout, "\x1b[31mred\x1b[0m\n")
		fmt.Fprint(command.Stderr, "bell\a\n")
		return 0, nil
	}
	requirePassed(t, f.runAll(1, s)[0])
	assert.Contains(t, f.shown, "note     red\n    bell\\a")
}

func TestExecFailsWithTheEndOfItsOutput(t *testing.T) {
	f := newFake(t)
	f.exec = func(_ context.Context, command lab.Command) (int, error) {
		fmt.Fprint(command.Stdout, strings.Repeat("early\n", 50_000), strings.Repeat("\x1b[2Jlate\n", 40))
		return 3, nil
	}
	assert.Equal(t, "mine.yaml:2: exec: {shell: make}\nexpected: exit status 0\nactual:   exit status 3\nThe end of its output:"+
		strings.Repeat("\n    late", 40), f.run("exec: {shell: make}").Failure)
}

func TestExecEndsAtItsLimitThoughAJobKeepsThePipe(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.exec = func(ctx context.Context, command lab.Command) (int, error) {
		fd, err := syscall.Dup(int(command.Stdout.Fd()))
		require.NoError(t, err)
		job := os.NewFile(uintptr(fd), "job")
		t.Cleanup(func() { _ = job.Close() })
		fmt.Fprintln(job, "working")
		<-ctx.Done()
		return 0, context.Cause(ctx)
	}
	s := load(t, "mine", "exec: {shell: make}")
	action := s.Steps[0].Action.(step.Exec)
	action.Within = time.Millisecond
	s.Steps[0].Action = action
	requireFailed(t, f.runAll(1, s)[0], "has not ended after 1ms; give it longer with within\nThe end of its output:\n    working")
}
