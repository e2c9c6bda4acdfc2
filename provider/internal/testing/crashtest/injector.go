// Package crashtest injects faults into a manager from outside: it cuts the manager off at
// a chosen write, and makes its caches lag.
package crashtest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/felixge/httpsnoop"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Point is a moment at which a manager dies. The zero value never comes.
type Point struct {
	// Effect picks the write that has it among its Effects.
	Effect string
	// Applied lets that write take effect, although its answer is lost.
	Applied bool
}

func (p Point) String() string {
	if p.Applied {
		return "after " + p.Effect
	}
	return "before " + p.Effect
}

var errDead = errors.New("the manager has crashed")

// Injector carries all that a manager sends to Kubernetes and to a BMC. It crashes the manager at
// one Point, and from then on nothing of that manager's gets through, as after
// kill -9. The zero value passes everything and records nothing.
type Injector struct {
	// current is the life of the latest manager.
	current        atomic.Pointer[life]
	begun, running atomic.Int64
	crashed        atomic.Bool
	applied        atomic.Int64

	// mu is held during a write, so that none overtakes the fatal one.
	mu      sync.Mutex
	armed   bool
	point   Point
	journal journal
}

// life is the time from a manager's start to its crash.
type life struct{ ended atomic.Bool }

// Arm starts the record of writes, and the wait for point.
func (f *Injector) Arm(point Point) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed, f.point = true, point
	f.journal = journal{values: map[string]map[string]string{}, counts: map[string]int{}}
}

// Crashed reports whether the point has come.
func (f *Injector) Crashed() bool { return f.crashed.Load() }

// Writes returns those that have been applied since Arm.
func (f *Injector) Writes() []Write {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.journal.writes)
}

// Traffic is a reading of an Injector's counters. A watch counts only until it is open.
type Traffic struct {
	Begun, Running, Applied int64
}

// Traffic tells how many requests have begun and are running, and how many writes were applied.
func (f *Injector) Traffic() Traffic {
	return Traffic{Begun: f.begun.Load(), Running: f.running.Load(), Applied: f.applied.Load()}
}

func (f *Injector) meter() (done func()) {
	f.begun.Add(1)
	f.running.Add(1)
	return func() { f.running.Add(-1) }
}

// Connect returns the rest.Config.WrapTransport of a new manager. The last one
// must have stopped, since a BMC cannot tell the two apart.
func (f *Injector) Connect() func(http.RoundTripper) http.RoundTripper {
	sender := &life{}
	f.current.Store(sender)
	return func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(r *http.Request) (*http.Response, error) { return f.roundTrip(sender, next, r) })
	}
}

func (f *Injector) roundTrip(sender *life, next http.RoundTripper, r *http.Request) (*http.Response, error) {
	defer f.meter()()
	r = r.Clone(r.Context())
	body, err := peek(r)
	if err != nil || sender.ended.Load() {
		return nil, errors.Join(err, errDead)
	}
	req, isWrite := apiRequest(r, body)
	if !isWrite {
		return next.RoundTrip(r)
	}
	var response *http.Response
	if f.write(sender, req, func() bool {
		response, err = next.RoundTrip(r) //nolint:bodyclose // It is returned, or closed below.
		return err == nil && response.StatusCode < http.StatusMultipleChoices
	}) {
		return response, err
	}
	if response != nil {
		_ = response.Body.Close() // Nobody is left to read it.
	}
	return nil, errDead
}

// BMC is a fakebmc.Fault.
func (f *Injector) BMC(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
	defer f.meter()()
	sender := f.current.Load()
	body, err := peek(r)
	if err != nil || sender.ended.Load() {
		panic(http.ErrAbortHandler)
	}
	if r.Method == http.MethodGet {
		bmc.ServeHTTP(w, r)
		return
	}
	send := func() bool { return httpsnoop.CaptureMetrics(bmc, w, r).Code < http.StatusMultipleChoices }
	if !f.write(sender, bmcRequest(body), send) {
		panic(http.ErrAbortHandler) // The answer is still in net/http's buffer, and is lost with it.
	}
}

// write calls send unless the sender dies first, and reports whether the sender
// lives to hear the answer. A write that is refused, as in a conflict, has no
// effect, so a Point that comes after it waits for the next try.
func (f *Injector) write(sender *life, req request, send func() (applied bool)) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if sender.ended.Load() {
		return false
	}
	write := f.journal.describe(req)
	fatal := !f.Crashed() && slices.Contains(write.Effects, f.point.Effect)
	if !fatal || f.point.Applied {
		if !send() {
			return true
		}
		f.applied.Add(1)
		if f.armed {
			f.journal.record(req, write)
		}
	}
	if fatal {
		sender.ended.Store(true)
		f.crashed.Store(true)
	}
	return !fatal
}

// peek reads the body of r and puts it back.
func peek(r *http.Request) ([]byte, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}
