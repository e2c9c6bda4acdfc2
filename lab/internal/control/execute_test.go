package control_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// shell starts a script, and returns its output and a way to get its status.
func shell(ctx context.Context, t *testing.T, script string, signals chan os.Signal) (*bufio.Reader, <-chan int) {
	read, write, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = read.Close() })
	command := &control.Command{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Dir: "/", Env: []string{"WORD=given", "PATH=/usr/bin:/bin"}}
	status := make(chan int, 1)
	go func() {
		defer write.Close()
		code, err := control.Execute(ctx, control.Call{Request: control.Request{Command: command}, Files: []*os.File{write, write, write}, Signals: signals}, nil)
		assert.NoError(t, err)
		status <- code
	}()
	return bufio.NewReader(read), status
}

func TestExecuteUsesTheClientsDirectoryAndEnvironment(t *testing.T) {
	out, status := shell(t.Context(), t, `echo "$WORD $PWD $HOME"; exit 3`, nil)
	text, err := io.ReadAll(out)
	require.NoError(t, err)
	assert.Equal(t, "given / \n", string(text))
	assert.Equal(t, 3, <-status)
}

func TestExecuteEndsTheWholeGroup(t *testing.T) {
	for signal, end := range map[syscall.Signal]func(context.CancelFunc, chan os.Signal){
		syscall.SIGTERM: func(_ context.CancelFunc, signals chan os.Signal) { signals <- syscall.SIGTERM },
		syscall.SIGKILL: func(leave context.CancelFunc, _ chan os.Signal) { leave() },
	} {
		ctx, leave := context.WithCancel(t.Context())
		signals := make(chan os.Signal)
		out, status := shell(ctx, t, "(echo started; exec sleep 600) & wait", signals)
		_, err := out.ReadString('\n')
		require.NoError(t, err)
		end(leave, signals)
		assert.Equal(t, 128+int(signal), <-status)
		// The output ends only when the background child is gone too.
		_, err = io.ReadAll(out)
		assert.NoError(t, err)
		leave()
	}
}
