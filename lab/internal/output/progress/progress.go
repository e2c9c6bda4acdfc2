// Package progress reports the steps of a long command: a line for each, with
// its duration.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// Kind says what happened to a step.
type Kind string

// A step is Started, then Done, Failed, or Stopped because its context has ended.
const (
	Started Kind = "started"
	Done    Kind = "done"
	Failed  Kind = "failed"
	Stopped Kind = "stopped"
	Note    Kind = "note"
)

// Event is one thing to tell the user.
type Event struct {
	Kind Kind
	Text string
	Took time.Duration `json:",omitempty"`
}

// Reporter receives events, from several goroutines when steps overlap.
type Reporter func(Event)

// Step reports the start and the outcome of do, which works under ctx.
func (r Reporter) Step(ctx context.Context, text string, do func() error) error {
	r(Event{Kind: Started, Text: text})
	start := time.Now()
	err := do()
	outcome := Event{Kind: Done, Text: text, Took: time.Since(start)}
	if err != nil && ctx.Err() != nil {
		outcome.Kind = Stopped
	} else if err != nil {
		outcome.Kind = Failed
	}
	r(outcome)
	return err
}

// Note reports a message that belongs to no step.
func (r Reporter) Note(text string) { r(Event{Kind: Note, Text: text}) }

// printer writes events for a person. On a terminal the running steps share one
// live line; elsewhere every event is a plain line.
type printer struct {
	out io.Writer
	// width gives the terminal's columns. It is nil where there is no terminal.
	width func() int

	mu      sync.Mutex
	running []string
	since   time.Time
	redraw  *time.Timer
}

const (
	frameTime = 100 * time.Millisecond
	eraseLine = "\r\x1b[K"
)

var frames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// To returns a Reporter that prints to out.
func To(out io.Writer) Reporter {
	p := &printer{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.width = func() int {
			if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
				return width
			}
			return 80
		}
	}
	return p.report
}

func (p *printer) report(event Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.running = slices.DeleteFunc(p.running, func(text string) bool { return text == event.Text })
	switch event.Kind {
	case Started:
		p.running, p.since = append(p.running, event.Text), time.Now()
		if p.width == nil {
			fmt.Fprintf(p.out, " • %s ...\n", event.Text)
		}
	case Done:
		fmt.Fprintf(p.out, " ✓ %s (%s)\n", event.Text, Seconds(event.Took))
	case Failed:
		fmt.Fprintf(p.out, " ✗ %s (%s)\n", event.Text, Seconds(event.Took))
	case Stopped:
		fmt.Fprintf(p.out, " - %s (stopped)\n", event.Text)
	case Note:
		fmt.Fprintln(p.out, event.Text)
	}
	p.draw()
}

func (p *printer) erase() {
	if p.redraw != nil {
		p.redraw.Stop()
		p.redraw = nil
		fmt.Fprint(p.out, eraseLine)
	}
}

func (p *printer) draw() {
	if p.width == nil || len(p.running) == 0 {
		return
	}
	elapsed := time.Since(p.since)
	frame := frames[int(elapsed/frameTime)%len(frames)]
	line := []rune(fmt.Sprintf(" %c %s ... %d s", frame, strings.Join(p.running, " · "), elapsed/time.Second))
	// A line that wrapped could not be erased.
	fmt.Fprint(p.out, string(line[:min(len(line), p.width()-1)]))
	p.redraw = time.AfterFunc(frameTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.erase()
		p.draw()
	})
}

// Seconds formats a duration as every step shows it.
func Seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
