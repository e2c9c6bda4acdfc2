package cli

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAConsoleOpensWithItsLastLinesAsPlainText(t *testing.T) {
	log := strings.NewReader(strings.Repeat("old\r\n", 5000) + strings.Repeat("new\r\n", recentLines-1) + "\x1b[6nroot# ")
	recent, err := lastLines(log)
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("new\n", recentLines-1)+"root# ", recent)
	assert.Zero(t, log.Len())
}

func TestTheDetachKeyIsNotSent(t *testing.T) {
	detached := false
	sent, err := io.ReadAll(&inputReader{ctx: t.Context(), from: strings.NewReader("ls\x03\x1dreboot\n"), detach: func() { detached = true }})
	require.NoError(t, err)
	assert.Equal(t, "ls\x03", string(sent))
	assert.True(t, detached)
}

func TestTheEndOfPipedInputDoesNotDetach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		sent := make(chan []byte, 1)
		go func() {
			all, _ := io.ReadAll(&inputReader{ctx: ctx, from: strings.NewReader("ls\n")})
			sent <- all
		}()
		synctest.Wait()
		assert.Empty(t, sent)
		cancel()
		assert.Equal(t, "ls\n", string(<-sent))
	})
}
