package progress

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPlainLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		report := To(&out)
		failure := errors.New("failed")
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()

		assert.NoError(t, report.Step(t.Context(), "One", func() error { time.Sleep(1250 * time.Millisecond); return nil }))
		assert.Equal(t, failure, report.Step(t.Context(), "Two", func() error { return failure }))
		assert.Equal(t, failure, report.Step(cancelled, "Three", func() error { return failure }))
		report.Note("Done.")
		assert.Equal(t, " • One ...\n ✓ One (1.2 s)\n • Two ...\n ✗ Two (0.0 s)\n • Three ...\n - Three (stopped)\nDone.\n", out.String())
	})
}

// screen shows output as a terminal would.
type screen struct{ text string }

func (s *screen) Write(p []byte) (int, error) {
	if string(p) == eraseLine {
		s.text = s.text[:strings.LastIndex(s.text, "\n")+1]
	} else {
		s.text += string(p)
	}
	return len(p), nil
}

func TestRunningStepsShareOneLineThatFitsTheTerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out screen
		p := &printer{out: &out, width: func() int { return 21 }}
		p.report(Event{Kind: Started, Text: "kind"})
		p.report(Event{Kind: Started, Text: "virtual servers"})
		assert.Equal(t, " ⠋ kind · virtual se", out.text)

		p.report(Event{Kind: Done, Text: "virtual servers", Took: time.Second})
		time.Sleep(2 * time.Second)
		synctest.Wait()
		assert.Equal(t, " ✓ virtual servers (1.0 s)\n ⠋ kind ... 2 s", out.text)

		p.report(Event{Kind: Stopped, Text: "kind"})
		assert.Equal(t, " ✓ virtual servers (1.0 s)\n - kind (stopped)\n", out.text)
	})
}
