package hypervisor

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeysReachEachBootAndAreLostBetween(t *testing.T) {
	dir, err := os.MkdirTemp("", "tty") // t.TempDir is too long for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	k := &keyboard{socket: filepath.Join(dir, "tty")}
	keys, typist := io.Pipe()
	ended := make(chan error)
	go func() { ended <- k.send(keys) }()
	press := func(text string) {
		// The empty write is taken only when the first has been dealt with.
		for _, part := range []string{text, ""} {
			_, err := io.WriteString(typist, part)
			require.NoError(t, err)
		}
	}

	press("while it is off")
	assert.ErrorContains(t, k.send(strings.NewReader("x")), "someone else is typing")
	for _, text := range []string{"first boot", "second boot"} {
		qemu, err := net.ListenUnix("unix", &net.UnixAddr{Name: k.socket})
		require.NoError(t, err)
		press(text)
		require.NoError(t, qemu.SetDeadline(time.Now().Add(time.Minute)))
		guest, err := qemu.Accept()
		require.NoError(t, err)
		require.NoError(t, guest.SetDeadline(time.Now().Add(time.Minute)))
		got := make([]byte, len(text))
		_, err = io.ReadFull(guest, got)
		require.NoError(t, err)
		assert.Equal(t, text, string(got))
		_, err = guest.Write(make([]byte, 4<<20))
		require.NoError(t, err, "output that nobody reads would stall the guest")
		_, _ = guest.Close(), qemu.Close()
	}
	require.NoError(t, typist.Close())
	assert.NoError(t, <-ended)
}
