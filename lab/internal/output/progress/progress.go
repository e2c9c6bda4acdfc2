// Package progress reports the steps of a long command: a line for each, with
// its duration.
package progress

import (
	"context"
	"time"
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
