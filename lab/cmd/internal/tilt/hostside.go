package tilt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// relayPort asks the host to relay the port at Request.Address, for as long as the call lasts.
const relayPort control.Op = "relay-port"

// hostSide does for a Tilt in the lab what can be done only outside it.
type hostSide struct {
	session session
	owner   int
	// labSocket is the lab's control socket.
	labSocket string
}

func (h hostSide) handle(ctx context.Context, call control.Call) (any, error) {
	switch {
	case call.Op == relayPort:
		listener, err := net.Listen("tcp4", call.Address)
		if err != nil {
			return nil, fmt.Errorf("%w; if another Tilt runs, give this one its own TILT_PORT, and its own delvePort in %s", err, SettingsFile)
		}
		return nil, h.relay(ctx, listener.(*net.TCPListener))
	case call.Op == control.Exec && call.Command != nil:
		call.Command.Env = h.restoreEnv(call.Command.Env)
		return control.Execute(ctx, call, nil)
	}
	return nil, fmt.Errorf("no operation %q; quit Tilt, and run: make tilt", call.Op)
}

// relay joins each of the owner's connections to the same address inside the lab, and closes all others.
func (h hostSide) relay(ctx context.Context, listener *net.TCPListener) error {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		// One at a time, so that nobody can use up this process's descriptors.
		if isFrom(conn, h.owner) {
			h.handOver(ctx, conn)
		}
		_ = conn.Close()
	}
}

// handOver has the lab's daemon carry a connection. If it cannot, the client sees the connection end.
func (h hostSide) handOver(ctx context.Context, conn *net.TCPConn) {
	file, err := conn.File()
	if err != nil {
		return
	}
	defer file.Close()
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	_ = control.Call{Request: control.Request{Op: control.Dial, Address: conn.LocalAddr().String()}, Files: []*os.File{file}}.Do(ctx, h.labSocket, nil)
}

// restoreEnv takes out of a command's environment what session.env has put into Tilt's.
func (h hostSide) restoreEnv(env []string) (restored []string) {
	for _, variable := range env {
		switch name, value, _ := strings.Cut(variable, "="); {
		case name == "PATH":
			restored = append(restored, "PATH="+strings.TrimPrefix(value, string(h.session)+":"))
		case !slices.Contains([]string{sessionVariable, "XDG_RUNTIME_DIR", "BROWSER"}, name):
			restored = append(restored, variable)
		default:
			if own, ok := os.LookupEnv(name); ok {
				restored = append(restored, name+"="+own)
			}
		}
	}
	return restored
}
