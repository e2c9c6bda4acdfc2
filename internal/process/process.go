// Package process runs other programs with their output in a log file, and
// reports their failures with the end of that log.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 50 * time.Millisecond
	// readyTimeout bounds an Await whose context has no deadline.
	readyTimeout = 5 * time.Minute
	// stopGrace is how long a program has between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second
)

// Process is a started program. Its methods may be called from any goroutine,
// and after the program has exited.
type Process struct {
	name, log string
	cmd       *exec.Cmd
	exited    context.Context
	exit      error // Set before exited is done.
}

// Start starts cmd. Its standard output and error, unless the caller has
// directed them elsewhere, are appended to the file at logPath. name is what
// errors call the program.
func Start(name, logPath string, cmd *exec.Cmd) (*Process, error) {
	log, err := OpenLog(logPath)
	if err != nil {
		return nil, &Error{Part: name, Err: err}
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if cmd.WaitDelay == 0 {
		// A child of the program may keep the caller's pipes open for ever.
		cmd.WaitDelay = stopGrace
	}
	if err := cmd.Start(); err != nil {
		return nil, &Error{Part: name, Err: err}
	}
	exited, markExited := context.WithCancel(context.Background())
	p := &Process{name: name, log: logPath, cmd: cmd, exited: exited}
	go func() {
		p.exit = cmd.Wait()
		markExited()
	}()
	return p, nil
}

// Run starts cmd as Start does and waits for it to finish.
func Run(name, logPath string, cmd *exec.Cmd) error {
	p, err := Start(name, logPath, cmd)
	if err != nil {
		return err
	}
	<-p.Done()
	if p.exit != nil {
		return p.failure(p.exit)
	}
	return nil
}

// OpenLog opens a log file for appending, and creates it if need be.
func OpenLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
}

// Await calls ready until it returns nil. It fails as soon as the program
// exits or ctx ends, and either of those also cancels the context that ready
// is given.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	limit := readyTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = time.Until(deadline)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(p.exited, cancel)()

	var reason error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := ready(ctx)
		// A check that was interrupted says less than the one before it.
		if reason == nil || ctx.Err() == nil {
			reason = err
		}
		return err == nil, nil
	})
	if exited := p.Err(); exited != nil || err == nil {
		return exited
	}
	return p.failure(fmt.Errorf("not ready (%w): %w", err, reason))
}

// Done is closed when the program has exited.
func (p *Process) Done() <-chan struct{} { return p.exited.Done() }

// Err returns nil while the program runs, and then an *Error that says how it
// ended. A status of 0 is an error too, because a server should not end.
func (p *Process) Err() error {
	if p.exited.Err() == nil {
		return nil
	}
	if p.exit == nil {
		return p.failure(errors.New("exited"))
	}
	return p.failure(fmt.Errorf("exited: %w", p.exit))
}

// Stop asks the program to end, kills it if it has not done so after a few
// seconds, and returns when it is gone.
func (p *Process) Stop() { p.stop(stopGrace) }

func (p *Process) stop(grace time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may be gone already.
	select {
	case <-p.Done():
	case <-time.After(grace):
		p.Kill()
	}
}

// Kill ends the program without warning and returns when it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may be gone already.
	<-p.Done()
}

func (p *Process) failure(err error) error {
	return &Error{Part: p.name, Log: p.log, Err: err}
}

const (
	errorLines = 15
	tailBytes  = 16 << 10
)

// Error is the failure of a part that keeps a log.
type Error struct {
	// Part names what failed.
	Part string
	// Log is the path of its log, or empty if it has none.
	Log string
	Err error
}

// Error gives the cause, the log's path and the log's last lines.
func (e *Error) Error() string {
	cause := fmt.Sprintf("%s: %v", e.Part, e.Err)
	if e.Log == "" {
		return cause
	}
	tail := Tail(e.Log, errorLines)
	if tail == "" {
		return fmt.Sprintf("%s\nIts log, %s, is empty.", cause, e.Log)
	}
	return fmt.Sprintf("%s\nThe end of %s:\n    %s", cause, e.Log, strings.ReplaceAll(tail, "\n", "\n    "))
}

func (e *Error) Unwrap() error { return e.Err }

// Tail returns the last lines of a file, without a final newline. It reads at
// most the last 16 KiB, and returns "" for a file that it cannot read.
func Tail(path string, lines int) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// One byte more than is kept tells TailOf that the first line is incomplete.
	_, _ = file.Seek(-tailBytes-1, io.SeekEnd) // A shorter file is read from its start.
	return TailOf(io.LimitReader(file, tailBytes+1), lines)
}

// TailOf is Tail for a stream, which it reads until it ends or fails.
func TailOf(stream io.Reader, lines int) string {
	var data []byte
	cut := false
	for buffer := make([]byte, tailBytes); ; {
		n, err := stream.Read(buffer)
		if data = append(data, buffer[:n]...); len(data) > tailBytes {
			data, cut = data[len(data)-tailBytes:], true
		}
		if err != nil {
			break
		}
	}
	text := strings.ToValidUTF8(strings.ReplaceAll(string(data), "\r", ""), "")
	all := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if cut && len(all) > 1 {
		all = all[1:] // The read began in the middle of this line.
	}
	return strings.Join(all[len(all)-min(max(lines, 0), len(all)):], "\n")
}
