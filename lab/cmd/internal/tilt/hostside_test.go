package tilt

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// serve answers calls in a new session until the test ends.
func serve(t *testing.T, handler func(session) control.Handler) session {
	dir, err := os.MkdirTemp("", "tilt-") // t.TempDir is too long for a socket.
	require.NoError(t, err)
	s := session(dir)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.socket(), Net: "unix"})
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- control.Serve(t.Context(), listener, handler(s)) }()
	t.Cleanup(func() { assert.NoError(t, errors.Join(<-served, os.RemoveAll(dir))) })
	return s
}

func listen(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(t *testing.T, listener net.Listener) *net.TCPConn {
	conn, err := net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func TestOnlyTheOwnersConnectionsReachTheLab(t *testing.T) {
	daemon := serve(t, func(session) control.Handler {
		return func(_ context.Context, call control.Call) (any, error) {
			return call.Files[0].WriteString(string(call.Op) + " " + call.Address)
		}
	})
	for owner, relayed := range map[int]bool{os.Getuid(): true, os.Getuid() + 1: false} {
		listener, ended := listen(t), make(chan error)
		ctx, stop := context.WithCancel(t.Context())
		go func() { ended <- hostSide{owner: owner, labSocket: daemon.socket()}.relay(ctx, listener) }()
		for range 2 {
			answer, err := io.ReadAll(dial(t, listener))
			require.NoError(t, err)
			assert.Equal(t, map[bool]string{true: "dial " + listener.Addr().String()}[relayed], string(answer))
		}
		stop()
		assert.NoError(t, <-ended)
	}
}

func TestAClientThatHasLeftIsNobodys(t *testing.T) {
	for name, leave := range map[string]func(*net.TCPConn) error{
		"closed": (*net.TCPConn).Close,
		"reset, with a listener in its place": func(client *net.TCPConn) error {
			require.NoError(t, errors.Join(client.SetLinger(0), client.Close()))
			successor, err := net.Listen("tcp4", client.LocalAddr().String())
			require.NoError(t, err)
			t.Cleanup(func() { _ = successor.Close() })
			return nil
		},
	} {
		listener := listen(t)
		client := dial(t, listener)
		conn, err := listener.AcceptTCP()
		require.NoError(t, err)
		defer conn.Close()
		require.True(t, isFrom(conn, os.Getuid()))
		require.NoError(t, leave(client))
		assert.False(t, isFrom(conn, os.Getuid()), name)
		assert.False(t, isFrom(conn, 0), name)
	}
}

func TestPortsAreRelayedWhileTheProcessListens(t *testing.T) {
	listener, events := listen(t), make(chan string, 2)
	address := listener.Addr().String()
	s := serve(t, func(session) control.Handler {
		return func(ctx context.Context, call control.Call) (any, error) {
			assert.Equal(t, control.Request{Op: relayPort, Address: address}, call.Request)
			events <- "opened"
			<-ctx.Done()
			events <- "closed"
			return nil, nil
		}
	})
	others, err := listeningPorts(os.Getppid())
	require.NoError(t, err)
	assert.NotContains(t, others, listener.Addr().(*net.TCPAddr).AddrPort().Port())

	go s.relayPorts(t.Context(), os.Getpid(), func(err error) { events <- err.Error() })
	require.Equal(t, "opened", <-events)
	require.NoError(t, listener.Close())
	require.Equal(t, "closed", <-events)
}

func TestAPortThatIsTakenOnTheHostNamesTheRemedy(t *testing.T) {
	_, err := hostSide{}.handle(t.Context(), control.Call{Request: control.Request{Op: relayPort, Address: listen(t).Addr().String()}})
	assert.ErrorContains(t, err, "address already in use; if another Tilt runs, give this one its own TILT_PORT")
}

func TestTiltsCommandsRunOnTheHostWithTheUsersEnvironment(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", "/run/user/7")
	s := serve(t, func(s session) control.Handler { return hostSide{session: s}.handle })
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	defer out.Close()
	assert.Equal(t, []string{"A=b", "XDG_RUNTIME_DIR=/run/user/7", "PATH=/bin"},
		hostSide{session: s}.restoreEnv([]string{"A=b", sessionVariable + "=" + string(s), "XDG_RUNTIME_DIR=" + string(s), "PATH=" + string(s) + ":/bin"}))

	t.Setenv(sessionVariable, string(s))
	t.Setenv("WORD", "Tilt's")
	status, err := Outside(t.Context(), lab.Command{Args: []string{"sh", "-c", `echo "$WORD"; exit 3`}, Stdin: out, Stdout: out, Stderr: out})
	require.NoError(t, err)
	assert.Equal(t, 3, status)
	text, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	assert.Equal(t, "Tilt's\n", string(text))
}
