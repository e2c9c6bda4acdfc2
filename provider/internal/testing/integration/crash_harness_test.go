package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
)

const (
	// beat is how long a manager must be silent to count as idle.
	beat = 10 * time.Millisecond
	// stallBeats of idling, with no write, mean that the manager is waiting for one
	// of its polls, of 10 s and more, or for nothing. A busy machine skips beats,
	// so it does not make a stall.
	stallBeats = 700
	// crashStepLimit ends a step in which the manager never comes to rest.
	crashStepLimit = 2 * time.Minute
)

var startedWorkers = []*regexp.Regexp{
	regexp.MustCompile(`"Starting workers".*"physicalhost"`),
	regexp.MustCompile(`"Starting workers".*"beskar7machine"`),
}

// crashHarness is a testEnv whose manager is replaced when it crashes. All of that
// happens on the test's goroutine, while it waits.
type crashHarness struct {
	*testEnv
	injector crashtest.Injector
	// lag is nil if the caches keep up.
	lag *crashtest.Lag

	replaced bool
	// working is true once the present manager's controllers run.
	working bool
	// resting is true if in the last beat the manager was idle and its caches were up to date.
	resting bool
}

func newCrashHarness(t *testing.T, lagOrder []string) *crashHarness {
	r := &crashHarness{testEnv: prepareTestEnv(t)}
	withInspector(&r.opts)
	if lagOrder != nil {
		r.lag = crashtest.NewLag(t.Context(), lagOrder...)
	}
	t.Cleanup(func() {
		if t.Failed() {
			var writes []string
			for _, write := range r.injector.Writes() {
				writes = append(writes, strings.Join(write.Effects, " "))
			}
			t.Logf("writes:\n%s", strings.Join(writes, "\n"))
		}
	})
	r.connect()
	return r
}

func (r *crashHarness) connect() {
	r.api = rest.CopyConfig(env.ManagerConfig)
	if r.lag != nil {
		r.api.Wrap(r.lag.Wrap)
	}
	r.api.Wrap(r.injector.Connect())
	r.working, r.resting = false, false
	r.start()
}

// revive replaces the manager if it has crashed.
func (r *crashHarness) revive() {
	if r.injector.Crashed() && !r.replaced {
		r.replaced = true
		r.manager.Stop()
		r.connect()
	}
}

// until waits for done, which is called with r.mu held. A lagging cache gets
// its next event only when the manager has done all it can without.
func (r *crashHarness) until(what string, done func() bool) {
	r.t.Helper()
	deadline := time.Now().Add(crashStepLimit)
	r.resting = false
	for stalled := 0; ; {
		r.revive()
		r.mu.Lock()
		finished := done()
		r.mu.Unlock()
		if finished {
			return
		}
		require.Less(r.t, stalled, stallBeats, "the manager went idle before %s", what)
		require.True(r.t, time.Now().Before(deadline), "the manager was still busy, and time ran out before %s", what)

		before := r.injector.Traffic()
		time.Sleep(beat)
		now := r.injector.Traffic()
		idle := r.working && now == before && now.Running == 0
		r.resting = idle && (r.lag == nil || !r.lag.Release())
		if now.Applied != before.Applied {
			stalled = 0
		} else if r.resting {
			stalled++
		}
		r.working = r.working || !slices.ContainsFunc(startedWorkers, func(line *regexp.Regexp) bool { return !line.MatchString(r.manager.Log()) })
	}
}

// settle waits for done, and for the manager to have seen it and come to rest.
func (r *crashHarness) settle(what string, done func() bool) {
	r.t.Helper()
	r.until(what, done)
	r.until(what+", and stayed so", func() bool { return r.resting && done() })
}

// keepStep is settle until the crash, so that every run comes to it by the same
// writes. After the crash the server waits for nothing, as a real one would not.
func (r *crashHarness) keepStep(what string, done func() bool) {
	r.t.Helper()
	r.until(what, func() bool { return r.replaced || r.resting && done() })
}
