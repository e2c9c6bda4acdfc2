package host_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

const (
	stepsPerWalk = 150
	// Without -walks there are at least minWalks, and more while a goal is missing.
	minWalks, maxWalks = 24, 300
)

// There are more machines than hosts, so that they compete.
var (
	hostNames    = []string{"h0", "h1"}
	machineNames = []string{"m0", "m1", "m2"}
)

// TestLifecycleProperties lets the controllers, the callback server, users, a
// forger and failing BMCs take turns at random, over an API that loses writes and
// a cache that lags. The oracle checks each write: only the rules move a host, no
// host has two consumers, no genuine signal is lost, a forged one changes nothing.
func TestLifecycleProperties(t *testing.T) { takeWalks(t, minWalks, maxWalks, goals(), walk) }

func outlasting(at stage) string { return string(at) + " outlasts a change of the BMC's health" }
func held(to stage) string       { return "an early outcome is held, and leads to " + string(to) }

// goals are what the walks must come across for their silence to mean something.
func goals() []string {
	all := []string{held(ready), held(runFailure), lostRace, staleRead, refusedWrite, unansweredWrite}
	for _, r := range rules {
		for _, from := range r.from {
			all = append(all, r.starting(from))
		}
	}
	for _, at := range lastsThroughFaults {
		all = append(all, outlasting(at))
	}
	for _, f := range forgeries {
		all = append(all, f.goal())
	}
	return all
}

// world is a testEnv on one random walk, with what the oracle has seen of it.
type world struct {
	*testEnv
	walkLog
	deck []step

	// bmcs is what a probe of each host would find.
	bmcs map[string]*redfish.Observation
	// inTransit are machines whose hosts a move has delivered already.
	inTransit map[string]*infrav1.Beskar7Machine
	// boots are what the forger has overheard, the oldest first.
	boots []boot
	// forged says how each forgery was made.
	forged map[signal]string

	// accidents is the share of turns in which something goes wrong. turn is the one
	// in progress, and busy has the names of those who are in the middle of theirs.
	accidents float64
	turn      *turn
	busy      map[string]bool
	passes    map[string]*pass
	// settled is what each host's last calm pass began with.
	settled map[string]inputs

	// origins and written have every signal that came from the product.
	origins map[signal]origin
	written []signal
	// lastUsed is, by actor and host, the nonce that it last read and the report that it last wrote.
	lastUsed map[[2]string]origin
	// accepted has the reports that were taken in, by host and model.
	accepted map[[2]string]bool
	// reported: the present claim has had a report. early: an outcome was waiting at the last change of state.
	reported, early map[types.UID]bool
}

func walk(t *testing.T, seed uint64, reached map[string]int) {
	w := &world{
		testEnv: newTestEnv(t, memory.New()), walkLog: newWalkLog(seed, reached),
		bmcs: map[string]*redfish.Observation{}, inTransit: map[string]*infrav1.Beskar7Machine{}, forged: map[signal]string{},
		busy: map[string]bool{}, passes: map[string]*pass{}, settled: map[string]inputs{},
		origins: map[signal]origin{}, lastUsed: map[[2]string]origin{}, accepted: map[[2]string]bool{},
		reported: map[types.UID]bool{}, early: map[types.UID]bool{},
	}
	finished := false
	defer func() {
		if !finished {
			w.show(t, seed)
		}
	}()
	w.addCluster()
	for _, name := range hostNames {
		w.bmcs[name] = healthy()
		w.create(newHost(name))
	}
	w.api.Fast, w.api.Admit, w.api.Changed = true, w.admit, w.judge

	// Each walk has a climate of its own. With every trouble at once, few runs would get far.
	w.accidents = pick(w, 0.05, 0.2, 0.4)
	for _, s := range steps {
		n := s.weight
		if s.trouble {
			n *= pick(w, 0, 0, 1, 3)
		}
		w.deck = append(w.deck, slices.Repeat([]step{s}, n)...)
	}
	ambush := targetedSteps[seed%uint64(len(targetedSteps))]
	for range stepsPerWalk {
		if name := pick(w, hostNames...); stageOf(w.host(name)) == ambush.at && w.chance(0.5) {
			ambush.take(w, name)
		}
		pick(w, w.deck...).take(w)
		// Retries wait for random parts of a second, which must not add up.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(2 * time.Second)))
	}
	w.windDown()
	finished = true
}

// windDown ends all trouble and deletes every machine, after which every host must be free.
func (w *world) windDown() {
	w.logf("all is well from now on")
	w.accidents = 0
	w.api.CatchUp()
	for _, name := range hostNames {
		w.bmcs[name] = healthy()
		w.annotate(name, pausedKey, "")
	}
	for _, name := range machineNames {
		if w.inTransit[name] != nil {
			w.addMachine(name)
			w.machinePass(name)
		}
		w.forceRelease(name)
		w.must(w.machine(name) == nil, "%s is stuck", name)
	}
	for _, name := range hostNames {
		w.hostPass(name)
		w.probe(name)
		w.hostPass(name)
		h := w.host(name)
		w.must(stageOf(h) == available && h.Spec.ConsumerRef == nil, "%s is left as %s with the consumer %q", name, stageOf(h), h.ConsumerName())
	}
}

func (w *world) must(holds bool, format string, args ...any) {
	if !holds {
		w.t.Fatalf(format, args...)
	}
}
