package labclient

import (
	"context"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// dial connects to an address on a lab's provisioning network, through the daemon at socket.
func dial(ctx context.Context, socket, address string) (net.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), address), os.NewFile(uintptr(pair[1]), address)
	defer ours.Close()
	defer theirs.Close()
	call := control.Call{Request: control.Request{Op: control.Dial, Address: address}, Files: []*os.File{theirs}}
	if err := call.Do(ctx, socket, nil); err != nil {
		// A connection that fails must not pass for a lab that is lost.
		return nil, errors.New(err.Error())
	}
	return net.FileConn(ours)
}
