package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/lab/internal/output/terminal"
)

const (
	// detachKey is Ctrl-], as in telnet and virsh.
	detachKey = 0x1d
	// echoInterval is short enough for typing to feel direct.
	echoInterval = 20 * time.Millisecond
	// A console opens with the last lines, which hold the prompt.
	recentLines, recentBytes = 10, 8 << 10
)

var errDetached = errors.New("detached from the console")

func (a *app) console() *cobra.Command {
	return &cobra.Command{
		Use:   "console HOST",
		Short: "Attach to a host's serial console; Ctrl-] leaves",
		Long: "Attach to a host's serial console; Ctrl-] leaves. It stays attached while the host is off or reboots.\n" +
			"On the kubeadm OS it is root's shell. To read only, or from the start, use b7lab logs console.",
		Example: "  b7lab console host-0",
		Args:    arguments(1, 1, "host-0"),
		RunE:    interruptible(func(ctx context.Context, args []string) error { return a.attach(ctx, args[0]) }),
	}
}

func (a *app) attach(ctx context.Context, host string) error {
	// The log outlives its lab, so check that the lab is running.
	if _, err := a.lab.Env(ctx); err != nil {
		return err
	}
	log, err := a.lab.Console(ctx, host)
	if err != nil {
		return err
	}
	defer log.Close()
	recent, err := lastLines(log)
	if err != nil {
		return err
	}
	detach := "Ctrl-C"
	if terminal.Is(a.In) {
		detach = "Ctrl-]"
	}
	fmt.Fprintf(a.Err, "Attached to %s; %s leaves.\n", host, detach)
	fmt.Fprint(a.Out, recent)
	defer fmt.Fprintln(a.Err)
	if terminal.Is(a.In) {
		saved, err := term.MakeRaw(int(a.In.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(int(a.In.Fd()), saved) }()
	}

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		end(a.lab.Type(ctx, host, &inputReader{ctx: ctx, from: a.In, detach: func() { end(errDetached) }}))
	}()
	if err := follow(ctx, a.Out, log, echoInterval); err != nil {
		return err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errDetached) && !errors.Is(cause, errInterrupted) {
		return fmt.Errorf("%w; b7lab logs console %s shows what it has printed", cause, host)
	}
	return nil
}

// lastLines reads log to its end. It drops control sequences, since a terminal would
// answer old queries among them, and the guest would read the answers as input.
func lastLines(log io.ReadSeeker) (string, error) {
	_, _ = log.Seek(-recentBytes, io.SeekEnd) // A shorter file is read from its start.
	text, err := io.ReadAll(io.LimitReader(log, 2*recentBytes))
	lines := bytes.SplitAfter(text, []byte("\n"))
	return printable.Text(string(bytes.Join(lines[max(0, len(lines)-recentLines):], nil))), err
}

// inputReader is the user's input up to the detachKey. It ends only with ctx, so that the
// output for piped input is still shown.
type inputReader struct {
	ctx    context.Context
	from   io.Reader
	detach func()
}

func (k *inputReader) Read(into []byte) (int, error) {
	n, err := k.from.Read(into)
	if at := bytes.IndexByte(into[:n], detachKey); at >= 0 {
		k.detach()
		return at, io.EOF
	}
	if n == 0 && err != nil {
		<-k.ctx.Done()
		return 0, io.EOF
	}
	return n, nil
}
