package redfish

import (
	"context"
	"net"
	"reflect"
	"regexp"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/semaphore"
)

// Target says how to reach the BMC of a host.
type Target struct {
	Connection infrav1.RedfishConnection
	// Revision must change whenever a Secret that Connection names does, or the
	// host is replaced by another of its name.
	Revision string
	Boot     BootPlan
	// Settled says that the BMC was healthy when last seen, and that nobody waits for its
	// host. The first probe of a target then takes its turn: see settledProbeRate.
	Settled bool
}

// A new leader, or a change to a shared Secret, calls for a probe of every BMC. All at
// once, they would hold up every machine, and take a connection's memory for each host.
const (
	settledProbeRate  = 50 // a second
	settledProbeBurst = 100
)

// Command is a sequence of BMC calls that is safe to interrupt and to repeat.
type Command struct {
	// ID distinguishes the command from others for the same host.
	ID string
	// Guard is asked whether this is the right server.
	Guard Guard
	// Allowed is asked just before each write to the BMC. An error stops the command.
	Allowed func(context.Context) error
	Run     func(context.Context, *Client) error
	// Finished is called when there is an outcome to collect. It must not block.
	Finished func()
	// ThenProbe has a probe follow even if Run sent nothing, for a server that may have switched itself off.
	ThenProbe bool
	// Yields has the command wait for any other, and for a BMC that is failing. Its caller must ask again unprompted.
	Yields bool
}

// Pool keeps a worker for each host, which probes its BMC and runs commands on
// it. No method waits for a BMC, and no worker waits for another, except that
// writes to a BMC that several hosts share are sent one at a time.
//
// What the pool knows is only a cache: a new leader starts with an empty one.
type Pool struct {
	secrets client.Reader
	log     logr.Logger
	route   route

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// writes lets one write at a time through to each origin.
	writes   semaphore.PerKey[string]
	sessions sessions
	turns    *rate.Limiter

	mu      sync.Mutex
	workers map[client.ObjectKey]*worker
}

// NewPool returns a pool that reads credentials through secrets, and reaches
// every BMC through proxy if that is set.
func NewPool(secrets client.Reader, proxy Proxy, log logr.Logger) *Pool {
	ctx, stop := context.WithCancel(context.Background())
	return &Pool{
		secrets:  secrets,
		log:      log,
		route:    route{dial: (&net.Dialer{Timeout: requestTimeout}).DialContext, proxy: proxy},
		ctx:      ctx,
		stop:     stop,
		workers:  map[client.ObjectKey]*worker{},
		writes:   semaphore.PerKey[string]{Limit: 1},
		sessions: sessions{sweeps: true},
		turns:    rate.NewLimiter(settledProbeRate, settledProbeBurst),
	}
}

// DialWith replaces the network. It must be called before any host is observed.
func (p *Pool) DialWith(dial func(ctx context.Context, network, address string) (net.Conn, error)) {
	p.route.dial = dial
}

// Start blocks until ctx ends, and then stops every worker. The manager runs it
// on the leader only, and gives up its lease after it has returned.
func (p *Pool) Start(ctx context.Context) error {
	<-ctx.Done()
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

// Observe returns what is known of a host's BMC, or nil if target has not been
// probed yet. From then on a healthy BMC is probed every interval, and changed is
// called, with the pool locked, whenever the observation changes.
func (p *Pool) Observe(host client.ObjectKey, target Target, interval time.Duration, changed func()) *Observation {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.worker(host)
	if !w.started() && p.ctx.Err() == nil {
		p.running.Go(w.run)
	}
	w.changed = changed
	if w.target.Settled = target.Settled; w.target != target {
		w.setTarget(target)
	}
	if !target.Settled && !w.turn.IsZero() {
		w.turn = time.Time{}
		w.notify()
	}
	if w.interval != interval {
		w.interval = interval
		w.notify()
	}
	return w.observation
}

// Forget stops all requests to a host's BMC until it is observed again.
func (p *Pool) Forget(host client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.workers[host]; w != nil {
		w.quit()
		delete(p.workers, host)
		if w.command != nil {
			w.command.Finished()
		}
	}
}

// Do starts a command in place of any other for the host, or collects its
// outcome. Until done is true the caller waits for cmd.Finished and asks again.
//
// An outcome is returned once, and the next call starts the command again. But an
// *Error is returned until the BMC has answered a probe, so that a failing BMC is
// retried no faster than it is probed.
func (p *Pool) Do(host client.ObjectKey, cmd Command) (done bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.worker(host)
	if w.lockedOut() {
		return true, w.observation.Err
	}
	if last := w.outcome; last != nil && last.id == cmd.ID {
		if !last.sticky {
			w.outcome = nil
		}
		return true, last.err
	}
	if cmd.Yields && (w.command != nil || w.failing()) {
		return false, nil
	}
	if w.command == nil || w.command.ID != cmd.ID {
		w.abandon()
		w.command = &cmd
		w.notify()
	}
	return false, nil
}

// Abandon drops the host's command. A write that is on its way still completes.
func (p *Pool) Abandon(host client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.worker(host)
	w.abandon()
	if !w.started() {
		w.quit()
		delete(p.workers, host)
	}
}

// worker returns the host's worker, which runs once the host is observed.
func (p *Pool) worker(host client.ObjectKey) *worker {
	if p.workers[host] == nil {
		w := &worker{pool: p, host: host, cache: &hostCache{}, wake: make(chan struct{}, 1), interrupt: func() {}}
		w.ctx, w.quit = context.WithCancel(p.ctx)
		p.workers[host] = w
	}
	return p.workers[host]
}

// Observation is the result of the latest probe or failed command: Err, or else System.
type Observation struct {
	System System
	Err    *Error
}

// maxTextChanges is how often a BMC's text may change the message of one lasting fault.
const maxTextChanges = 3

// numbers matches the times, counters and IDs in a BMC's text.
var numbers = regexp.MustCompile(`[[:alnum:]]*[0-9][[:alnum:]]*`)

func sameButForNumbers(a, b string) bool {
	return (a == "") == (b == "") && numbers.ReplaceAllString(a, "") == numbers.ReplaceAllString(b, "")
}

// withStableMessage keeps the previous message of a lasting fault, unless the BMC
// says something new. Each new message is a write to the host's status, and some
// BMCs put the time or a request ID into every response.
func (o *Observation) withStableMessage(before *Observation) *Observation {
	if o.Err == nil || before == nil || before.Err == nil || !o.Err.sameFault(before.Err) {
		return o
	}
	stable, now, last := *o, *o.Err, before.Err
	now.textChanges = last.textChanges
	if now.Reason == infrav1.BMCUnreachableReason || now.textChanges == maxTextChanges ||
		sameButForNumbers(now.bmcText, last.bmcText) {
		now.Message, now.summary, now.bmcText = last.Message, last.summary, last.bmcText
	} else {
		now.textChanges++
	}
	stable.Err = &now
	return &stable
}

func (o *Observation) equal(other *Observation) bool {
	if o.Err != nil && other.Err != nil {
		return o.Err.Reason == other.Err.Reason && o.Err.Message == other.Err.Message
	}
	return o.Err == other.Err && reflect.DeepEqual(o.System, other.System)
}
