package cli

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// growingLog reaches its end after each line, and calls done after the last.
type growingLog struct {
	lines []string
	done  func()
}

func (l *growingLog) Read(into []byte) (n int, _ error) {
	if len(l.lines) == 0 {
		l.done()
		return 0, io.EOF
	}
	n, l.lines = copy(into, l.lines[0]), l.lines[1:]
	return n, io.EOF
}

func TestFollowCopiesALogUntilItIsInterruptedOrFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		var out strings.Builder
		log := &growingLog{[]string{"a\n", "b\n"}, func() { cancel(errInterrupted) }}
		assert.NoError(t, follow(ctx, &out, log, time.Second))
		assert.Equal(t, "a\nb\n", out.String())
		assert.ErrorIs(t, follow(t.Context(), &out, iotest.ErrReader(io.ErrClosedPipe), time.Second), io.ErrClosedPipe)
	})
}
