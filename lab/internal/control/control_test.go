package control_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

func serve(t *testing.T, handle control.Handler) string {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- control.Serve(t.Context(), listener, handle) }()
	t.Cleanup(func() { assert.NoError(t, <-served) })
	return socket
}

func TestEventsThenOutcome(t *testing.T) {
	socket := serve(t, func(_ context.Context, call control.Call) (any, error) {
		call.Report.Note("looking at " + call.Host)
		return "found", control.CheckHost(call.Host, []string{"host-0", "host-1"})
	})
	var notes []string
	call := control.Call{Request: control.Request{Host: "host-1"}, Report: func(e progress.Event) { notes = append(notes, e.Text) }}
	var result string
	require.NoError(t, call.Do(t.Context(), socket, &result))
	assert.Equal(t, "found", result)
	assert.Equal(t, []string{"looking at host-1"}, notes)

	call.Host = "host-2"
	assert.EqualError(t, call.Do(t.Context(), socket, nil), `the lab has no host "host-2"; its hosts are: host-0, host-1`)
}

func TestFilesAndSignalsCrossOver(t *testing.T) {
	socket := serve(t, func(_ context.Context, call control.Call) (any, error) {
		_, err := call.Files[0].WriteString((<-call.Signals).String())
		return nil, err
	})
	read, write, err := os.Pipe()
	require.NoError(t, err)
	defer read.Close()
	signals := make(chan os.Signal, 1)
	signals <- syscall.SIGTERM
	require.NoError(t, control.Call{Files: []*os.File{write}, Signals: signals}.Do(t.Context(), socket, nil))
	require.NoError(t, write.Close())
	// This ends only when the server, too, has closed its copy.
	written, err := io.ReadAll(read)
	require.NoError(t, err)
	assert.Equal(t, "terminated", string(written))
}

func TestWorkEndsWithItsClient(t *testing.T) {
	ctx, leave := context.WithCancelCause(t.Context())
	cause, ended := errors.New("Ctrl-C"), make(chan struct{})
	socket := serve(t, func(ctx context.Context, _ control.Call) (any, error) {
		leave(cause)
		<-ctx.Done()
		close(ended)
		return nil, ctx.Err()
	})
	assert.Equal(t, cause, control.Call{}.Do(ctx, socket, nil))
	<-ended
}

func TestALabRefusesAnotherVersionAllButUnversionedOperations(t *testing.T) {
	handled := make(chan control.Op, 10)
	socket := serve(t, func(_ context.Context, call control.Call) (any, error) {
		handled <- call.Op
		return nil, nil
	})
	send := func(first string) error {
		conn, err := net.Dial("unix", socket)
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "\n", first)
		return control.Receive(conn, nil, nil)
	}
	for _, first := range []string{`{"Op": "heal"}`, `{"Version": 999, "Request": {"Op": "heal"}}`} {
		assert.EqualError(t, send(first), control.ErrVersion.Error()+"; run b7lab down, then b7lab up")
	}
	assert.Empty(t, handled)
	for _, first := range []string{`{"Op": "down"}`, `{"Version": 999, "Op": "down"}`} {
		require.NoError(t, send(first))
		assert.Equal(t, control.Down, <-handled)
	}
}

func TestALabOfAnotherVersionCanOnlyBeEndedOrCollected(t *testing.T) {
	for _, answer := range []string{`{"Final": true}`, `{"Final": true, "Error": "unknown"}`, `{"Version": 999, "Final": true}`} {
		// call returns the operation as a lab whose protocol has no version reads it.
		call := func(op control.Op) (control.Op, error) {
			socket, read := filepath.Join(t.TempDir(), "s"), make(chan control.Op, 1)
			listener, err := net.Listen("unix", socket)
			require.NoError(t, err)
			defer listener.Close()
			go func() {
				var request control.Request
				if conn, err := listener.Accept(); assert.NoError(t, err) {
					defer conn.Close()
					assert.NoError(t, json.NewDecoder(conn).Decode(&request))
					fmt.Fprint(conn, answer)
				}
				read <- request.Op
			}()
			err = control.Call{Request: control.Request{Op: op}}.Do(t.Context(), socket, nil)
			return <-read, err
		}
		read, err := call(control.Heal)
		assert.ErrorIs(t, err, control.ErrVersion, answer)
		assert.Empty(t, read, "it must not act on the request")
		for _, op := range []control.Op{control.Down, control.Secrets, control.ShareLogs} {
			read, err = call(op)
			assert.NotErrorIs(t, err, control.ErrVersion, answer)
			assert.Equal(t, op, read)
		}
	}
}

func TestSilenceIsNoSuccess(t *testing.T) {
	const cut = `{"Event":{"Kind":"started","Text":"a"}} {"Event":{"Kind":"started","Text":"b"}} {"Event":{"Kind":"done","Text":"a"}}`
	var events []progress.Event
	assert.ErrorIs(t, control.Receive(strings.NewReader(cut), func(e progress.Event) { events = append(events, e) }, nil), control.ErrNoAnswer)
	assert.Equal(t, []progress.Event{{Kind: progress.Stopped, Text: "b"}}, events[3:])
	assert.ErrorIs(t, control.Call{}.Do(t.Context(), filepath.Join(t.TempDir(), "none"), nil), control.ErrNoAnswer)
}
