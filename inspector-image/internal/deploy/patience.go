package deploy

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// A server that has never answered is more likely a wrong URL than an outage.
	patienceBeforeAnswer = time.Minute
	patienceAfterAnswer  = 10 * time.Minute

	// freeRestarts is how often the same bytes may count as progress again. Without
	// a limit, a server that ignores ranges and always cuts would be asked for ever.
	freeRestarts = 3
)

var initialBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Cap: 5 * time.Second, Steps: math.MaxInt}

// passingError is a fault that a later request may not meet.
type passingError struct{ error }

// patience decides whether and when a broken download goes on. Only the time
// since the last progress counts, not the number of breaks.
type patience struct {
	limit      time.Duration
	backoff    wait.Backoff
	progressed time.Time
	furthest   int64
	restarts   int
}

func newPatience() patience {
	return patience{limit: patienceBeforeAnswer, backoff: initialBackoff, progressed: time.Now()}
}

func (p *patience) answered() {
	p.limit = patienceAfterAnswer
}

func (p *patience) reached(offset int64) {
	if offset > p.furthest {
		p.furthest, p.progressed, p.backoff = offset, time.Now(), initialBackoff
	}
}

func (p *patience) restarted() {
	if p.restarts++; p.restarts <= freeRestarts {
		p.furthest = 0
	}
}

// wait pauses after a fault. Its error ends the download.
func (p *patience) wait(ctx context.Context, fault error, logf logFunc) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if time.Since(p.progressed) >= p.limit {
		return fmt.Errorf("no progress for %s; check the image server: %w", p.limit, fault)
	}
	delay := p.backoff.Step()
	logf("%v; trying again in %s", fault, delay)
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
