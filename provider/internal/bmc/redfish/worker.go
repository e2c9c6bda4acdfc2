package redfish

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

const (
	unreachableRetry = 15 * time.Second
	// lockoutWait outlasts the five minutes for which BMCs lock an account, and
	// which each further try would start again.
	lockoutWait = 6 * time.Minute
	// policyRetry is only a safety net: a change of spec or Secret is seen at once.
	policyRetry  = 5 * time.Minute
	firstBackoff = 5 * time.Second
	maxBackoff   = 30 * time.Minute
	// maxJitter is the share by which an interval may be cut, to spread a fleet's probes.
	maxJitter = 0.1
)

// worker does one thing at a time with one host's BMC. The pool's mutex guards
// its fields, and is never held during a request.
type worker struct {
	pool *Pool
	host client.ObjectKey
	ctx  context.Context
	quit context.CancelFunc
	wake chan struct{}

	target   Target
	interval time.Duration
	changed  func()
	// cache belongs to the running probe or command, which uses it without the mutex.
	cache *hostCache

	observation *Observation
	// observedAt is zero when a probe is due at once.
	observedAt time.Time
	// turn is the earliest time for a probe of a settled host's new target.
	turn time.Time
	// changedAt is when the observation last differed from the one before.
	changedAt time.Time
	jitter    float64
	// failures counts the recent probes and commands that failed.
	failures int

	// command is waiting, or running if commandRunning is true.
	command        *Command
	commandRunning bool
	outcome        *outcome
	// interrupt ends the probe or command in progress and discards its result.
	interrupt context.CancelFunc
}

type outcome struct {
	id  string
	err error
	// sticky outcomes last until the BMC has recovered.
	sticky bool
}

func (w *worker) started() bool { return w.changed != nil }

func (w *worker) notify() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// setTarget forgets what was learned with another address or other credentials.
// A running command starts again with the new ones.
func (w *worker) setTarget(target Target) {
	w.interrupt()
	if w.target.Connection.Address != target.Connection.Address {
		w.cache = &hostCache{}
	}
	w.target = target
	w.observation, w.observedAt, w.failures = nil, time.Time{}, 0
	if now := time.Now(); target.Settled && w.turn.Before(now) {
		w.turn = now.Add(w.pool.turns.Reserve().Delay())
	}
	w.dropStickyOutcome()
	w.notify()
}

func (w *worker) abandon() {
	if w.commandRunning {
		w.interrupt()
	}
	w.command, w.outcome = nil, nil
}

func (w *worker) dropStickyOutcome() {
	if w.outcome != nil && w.outcome.sticky {
		w.outcome = nil
	}
}

func (w *worker) failing() bool { return w.observation != nil && w.observation.Err != nil }

func (w *worker) lockedOut() bool {
	return w.failing() && w.observation.Err.status == http.StatusUnauthorized
}

// probeDelay is the time from the last observation to the next probe.
func (w *worker) probeDelay() time.Duration {
	if w.observation != nil && w.observation.System.BootProblem.Message != "" {
		// The problem may pass soon, as a missing power state does after POST.
		// Waiting for as long as it has lasted doubles the delay each time.
		return min(max(w.observedAt.Sub(w.changedAt), firstBackoff), w.interval)
	}
	if !w.failing() {
		return w.interval - time.Duration(w.jitter*float64(w.interval))
	}
	if w.lockedOut() {
		return lockoutWait
	}
	switch w.observation.Err.Reason {
	case infrav1.BMCUnreachableReason:
		return unreachableRetry
	case infrav1.CredentialsNotAuthorizedReason, infrav1.InsecureCABundleConflictReason:
		return policyRetry
	}
	backoff := wait.Backoff{Duration: firstBackoff, Factor: 2, Cap: maxBackoff, Steps: w.failures - 1}
	for backoff.Steps > 0 {
		backoff.Step()
	}
	if failure := w.observation.Err; failure.busy {
		return max(min(backoff.Duration, unreachableRetry), failure.retryAfter)
	}
	return backoff.Duration
}

// run does not use package wait, because a new command or target must cut the pause short.
func (w *worker) run() {
	for w.ctx.Err() == nil {
		if idle := w.step(); idle > 0 {
			select {
			case <-w.ctx.Done():
			case <-w.wake:
			case <-time.After(idle):
			}
		}
	}
}

// step runs the waiting command, or else a probe if one is due. If there is
// nothing to do it returns the time until there will be.
func (w *worker) step() (idle time.Duration) {
	mu := &w.pool.mu
	mu.Lock()
	defer mu.Unlock()

	cmd := w.command
	if cmd != nil && w.lockedOut() {
		w.finish(w.observation.Err)
		return 0
	}
	if idle = max(time.Until(w.observedAt.Add(w.probeDelay())), time.Until(w.turn)); cmd == nil && idle > 0 {
		return idle
	}
	w.turn = time.Time{}

	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	w.interrupt, w.commandRunning = cancel, cmd != nil
	conn, cache := w.target.Connection, w.cache
	cache.plan = w.target.Boot

	mu.Unlock()
	system, needsProbe, err := w.execute(ctx, conn, cache, cmd)
	mu.Lock()

	w.commandRunning = false
	if needsProbe || cmd != nil && err == nil && w.failing() {
		w.observedAt = time.Time{}
	}
	if ctx.Err() != nil {
		return 0
	}
	failure, failed := errors.AsType[*Error](err)
	switch {
	case failed:
		metrics.RedfishContact(w.host.Namespace, failure.Reason)
		w.record(&Observation{Err: failure})
	case err != nil:
		// The command stopped for a reason of its own, which says nothing of the BMC.
	case cmd != nil:
		metrics.RedfishContact(w.host.Namespace, "")
	default:
		metrics.RedfishContact(w.host.Namespace, "")
		w.record(&Observation{System: system})
	}
	if cmd != nil {
		w.finish(err)
	}
	return 0
}

func (w *worker) finish(err error) {
	_, sticky := errors.AsType[*Error](err)
	w.outcome = &outcome{id: w.command.ID, err: err, sticky: sticky}
	w.command.Finished()
	w.command = nil
}

func (w *worker) record(now *Observation) {
	before := w.observation
	now = now.withStableMessage(before)
	switch {
	case now.Err != nil:
		w.failures++
	case w.failing():
		// The count stays until a second success, so that a BMC which answers
		// probes but fails commands is still tried less and less often.
		w.dropStickyOutcome()
	default:
		w.failures = 0
	}
	w.observation, w.observedAt, w.jitter = now, time.Now(), maxJitter*rand.Float64()
	if w.lockedOut() {
		// The hosts of one BMC wait together. If they took turns, they would keep a shared account locked.
		for _, other := range w.pool.workers {
			if other.lockedOut() && other.observation.Err.sameFault(now.Err) {
				other.observedAt = w.observedAt
			}
		}
	}

	if before != nil && before.equal(now) {
		return
	}
	w.changedAt = w.observedAt
	if now.Err != nil {
		w.pool.log.Info("BMC is not usable", "PhysicalHost", w.host,
			"reason", now.Err.Reason, "message", now.Err.Message, "cause", now.Err.cause)
	}
	w.changed()
}
