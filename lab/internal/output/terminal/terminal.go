// Package terminal connects the user's terminal to a program in another session.
package terminal

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// Is reports whether a file is a terminal.
func Is(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Relay joins a new terminal to the user's. A terminal controls only one
// session, so a shell in the lab needs its own for Ctrl-C and job control.
type Relay struct {
	// Device is the new terminal, for the program.
	Device *os.File

	in, master *os.File
	saved      *term.State
	resized    chan os.Signal
	drained    chan struct{}
}

// NewRelay puts the terminal in into raw mode, and forwards input, output and the window size.
func NewRelay(in, out *os.File) (*Relay, error) {
	master, device, err := pty.Open()
	if err != nil {
		return nil, err
	}
	r := &Relay{Device: device, in: in, master: master, resized: make(chan os.Signal, 1), drained: make(chan struct{})}
	if r.saved, err = term.MakeRaw(int(in.Fd())); err != nil {
		_, _ = master.Close(), device.Close()
		return nil, err
	}
	_ = pty.InheritSize(in, master)
	signal.Notify(r.resized, syscall.SIGWINCH)
	go func() {
		for range r.resized {
			_ = pty.InheritSize(in, master)
		}
	}()
	go func() { _, _ = io.Copy(master, in) }()
	go func() {
		defer close(r.drained)
		_, _ = io.Copy(out, master)
	}()
	return r, nil
}

// Close shows the program's last output and restores the user's terminal.
func (r *Relay) Close() {
	signal.Stop(r.resized)
	close(r.resized)
	_ = r.Device.Close()
	select {
	case <-r.drained:
	case <-time.After(2 * time.Second): // A background job still has the terminal.
	}
	_ = r.master.Close()
	_ = term.Restore(int(r.in.Fd()), r.saved)
}
