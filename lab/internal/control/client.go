package control

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// Call is a request with what goes along with it. Only Request is required.
type Call struct {
	Request
	// Files are the standard input, output and error of an Exec, or the keys of a Type.
	Files []*os.File
	// Signals are passed on to the command of an Exec.
	Signals <-chan os.Signal
	Report  progress.Reporter
}

// Do sends the call to a socket and decodes the outcome into result, which may
// be nil. When ctx ends, so does the work on the other side.
func (c Call) Do(ctx context.Context, socket string, result any) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return fmt.Errorf("%w (%w)", ErrNoAnswer, err)
	}
	calling, done := context.WithCancel(ctx)
	defer done()
	context.AfterFunc(calling, func() { _ = conn.Close() })

	if err = c.send(conn); err == nil {
		go c.forwardSignals(calling, conn)
		err = receive(conn, c.Report, result, !c.Op.unversioned())
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c Call) send(conn *net.UnixConn) error {
	var fds []int
	for _, file := range c.Files {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	// Files travel with data, so they get a byte of their own.
	_, _, err := conn.WriteMsgUnix([]byte{'\n'}, rights, nil)
	if err == nil {
		first := envelope{Version: Version, Request: c.Request}
		if c.Op.unversioned() {
			first.Op = c.Op
		}
		err = json.NewEncoder(conn).Encode(first)
	}
	if err != nil {
		return fmt.Errorf("%w (%w)", ErrNoAnswer, err)
	}
	return nil
}

func (c Call) forwardSignals(ctx context.Context, conn net.Conn) {
	encoder := json.NewEncoder(conn)
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-c.Signals:
			if number, ok := signal.(syscall.Signal); ok && encoder.Encode(signalMessage{number}) != nil {
				return
			}
		}
	}
}
