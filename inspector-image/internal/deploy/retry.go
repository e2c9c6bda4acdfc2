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
	timeoutBeforeResponse = time.Minute
	timeoutAfterResponse  = 10 * time.Minute

	// freeRestarts is how often the same bytes may count as progress again. Without a limit, a
	// server that ignores ranges and always disconnects would be retried forever.
	freeRestarts = 3
)

var initialBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Cap: 5 * time.Second, Steps: math.MaxInt}

// transientError is an error after which a retry may succeed.
type transientError struct{ error }

// retryPolicy decides whether and when to retry a broken download. Only the time since the
// last progress counts, not the number of failures.
type retryPolicy struct {
	timeout    time.Duration
	backoff    wait.Backoff
	progressed time.Time
	furthest   int64
	restarts   int
}

func newRetryPolicy() retryPolicy {
	return retryPolicy{timeout: timeoutBeforeResponse, backoff: initialBackoff, progressed: time.Now()}
}

func (p *retryPolicy) answered() {
	p.timeout = timeoutAfterResponse
}

func (p *retryPolicy) reached(offset int64) {
	if offset > p.furthest {
		p.furthest, p.progressed, p.backoff = offset, time.Now(), initialBackoff
	}
}

func (p *retryPolicy) restarted() {
	if p.restarts++; p.restarts <= freeRestarts {
		p.furthest = 0
	}
}

// wait backs off after a transient error. If it returns an error, the download ends.
func (p *retryPolicy) wait(ctx context.Context, cause error, logf logFunc) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if time.Since(p.progressed) >= p.timeout {
		return fmt.Errorf("no progress for %s; check the image server: %w", p.timeout, cause)
	}
	delay := p.backoff.Step()
	logf("%v; trying again in %s", cause, delay)
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
