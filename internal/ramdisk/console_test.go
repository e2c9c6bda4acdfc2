package ramdisk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStoppedConsoleDoesNotStopTheOthers(t *testing.T) {
	unread, stopped, err := os.Pipe()
	require.NoError(t, err)
	defer unread.Close()
	defer stopped.Close()
	working, err := os.Create(filepath.Join(t.TempDir(), "ttyS0"))
	require.NoError(t, err)
	defer working.Close()

	moreThanAPipeHolds := bytes.Repeat([]byte("x"), 2<<20)
	go (&Console{terminals: []*os.File{stopped, working}}).Println(string(moreThanAPipeHolds))
	assert.Eventually(t, func() bool {
		info, err := working.Stat()
		return err == nil && info.Size() > int64(len(moreThanAPipeHolds))
	}, 15*time.Second, 10*time.Millisecond)
}

func TestEveryTerminalGetsOneHarmlessLine(t *testing.T) {
	var console Console
	for range 3 {
		terminal, err := os.CreateTemp(t.TempDir(), "")
		require.NoError(t, err)
		defer terminal.Close()
		console.terminals = append(console.terminals, terminal)
	}
	require.NoError(t, console.terminals[0].Close(), "a dead terminal must not silence the others")

	console.Println("größe\t1\n\x1b[2J\r\x00\u009b\u202e\xff.")
	for _, terminal := range console.terminals[1:] {
		shown, err := os.ReadFile(terminal.Name())
		require.NoError(t, err)
		assert.Equal(t, "größe 1 ?[2J?????.\n", string(shown))
	}
}
