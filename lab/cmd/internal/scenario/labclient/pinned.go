package labclient

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// pinned reaches a lab only until it ends. A later lab of the same name has the same
// socket and host names, and a clean-up that is still going must leave it alone.
type pinned struct {
	Lab
	socket string
	first  os.FileInfo
}

func pin(l Lab, socket string) (pinned, error) {
	first, err := os.Stat(socket)
	return pinned{l, socket, first}, err
}

// check compares the time too, since a new socket often gets the old one's inode.
func (p pinned) check() error {
	if now, err := os.Stat(p.socket); err != nil || !os.SameFile(p.first, now) || !now.ModTime().Equal(p.first.ModTime()) {
		return fmt.Errorf("the lab %q that this run began in %w", p.Name(), lab.ErrNotRunning)
	}
	return nil
}

func (p pinned) Status(ctx context.Context) (lab.Status, error) {
	if err := p.check(); err != nil {
		return lab.Status{}, err
	}
	return p.Lab.Status(ctx)
}

func (p pinned) Exec(ctx context.Context, command lab.Command) (int, error) {
	if err := p.check(); err != nil {
		return 0, err
	}
	return p.Lab.Exec(ctx, command)
}

func (p pinned) send(ctx context.Context, request control.Request, result any) error {
	if err := p.check(); err != nil {
		return err
	}
	return control.Call{Request: request}.Do(ctx, p.socket, result)
}

func (p pinned) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return dial(ctx, p.socket, address)
}
