package lab

import (
	"context"
	"io"
	"os"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// Type sends keys to a host's serial console, until they or ctx end. Console has what
// the host answers. Keys for a host that is off are lost, and a host takes keys from
// one caller at a time. A read of keys may still be under way when it returns.
func (l *Lab) Type(ctx context.Context, host string, keys io.Reader) error {
	// The lab gets a pipe, so that it never holds the user's terminal.
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	defer ours.Close()
	go func() {
		_, _ = io.Copy(ours, keys)
		_ = ours.Close()
	}()
	return l.call(ctx, control.Call{Request: control.Request{Op: control.Type, Host: host}, Files: []*os.File{theirs}}, nil)
}
