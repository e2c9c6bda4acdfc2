package host_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc"
	"github.com/beskar7-lab/beskar7/provider/internal/fixture/memory"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random walk; each further walk takes the next")
	walks     = flag.Uint64("walks", 0, "how many random walks to take; 0 means enough to reach every goal")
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
func TestLifecycleProperties(t *testing.T) {
	reached, taken := map[string]int{}, uint64(0)
	missing := func() []string {
		return slices.DeleteFunc(goals(), func(goal string) bool { return reached[goal] > 0 })
	}
	more := func() bool {
		if *walks > 0 {
			return taken < *walks
		}
		return taken < minWalks || taken < maxWalks && len(missing()) > 0
	}
	for ; more(); taken++ {
		// In a bubble, the clock starts at the same time for each walk and waits for nobody.
		synctest.Test(t, func(t *testing.T) { walk(t, *firstSeed+taken, reached) })
	}
	if *walks == 0 {
		assert.Empty(t, missing(), "%d walks never got here, and so prove nothing about it", taken)
	}
	for _, goal := range goals() {
		t.Logf("%7d in %d walks: %s", reached[goal], taken, goal)
	}
}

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

// world is a site on one random walk, with what the oracle has seen of it.
type world struct {
	*site
	rand    *rand.Rand
	deck    []step
	log     []string
	reached map[string]int

	// bmcs is what a probe of each host would find.
	bmcs map[string]*bmc.Observation
	// inTransit are machines whose hosts a move has delivered already.
	inTransit map[string]*infrav1.Beskar7Machine
	// boots are what the forger has overheard, the oldest first.
	boots []boot
	// forged says how each forgery was made.
	forged map[signal]string

	// mishaps is the share of turns in which something goes wrong. turn is the one
	// in progress, and busy has the names of those who are in the middle of theirs.
	mishaps float64
	turn    *turn
	busy    map[string]bool
	passes  map[string]*pass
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
		site: newSite(t, memory.New()), rand: rand.New(rand.NewPCG(seed, 0)), reached: reached,
		bmcs: map[string]*bmc.Observation{}, inTransit: map[string]*infrav1.Beskar7Machine{}, forged: map[signal]string{},
		busy: map[string]bool{}, passes: map[string]*pass{}, settled: map[string]inputs{},
		origins: map[signal]origin{}, lastUsed: map[[2]string]origin{}, accepted: map[[2]string]bool{},
		reported: map[types.UID]bool{}, early: map[types.UID]bool{},
	}
	finished := false
	defer func() {
		if !finished {
			t.Logf("The steps were:\n%s\nRepeat them with: go test ./provider/internal/host -run Properties -seed %d -walks 1",
				strings.Join(w.log, "\n"), seed)
		}
	}()
	w.addCluster()
	for _, name := range hostNames {
		w.bmcs[name] = healthy()
		w.create(newHost(name))
	}
	w.api.Fast, w.api.Admit, w.api.Changed = true, w.admit, w.judge

	// Each walk has a climate of its own. With every trouble at once, few runs would get far.
	w.mishaps = pick(w, 0.05, 0.2, 0.4)
	for _, s := range steps {
		n := s.weight
		if s.trouble {
			n *= pick(w, 0, 0, 1, 3)
		}
		w.deck = append(w.deck, slices.Repeat([]step{s}, n)...)
	}
	ambush := ambushes[seed%uint64(len(ambushes))]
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
	w.mishaps = 0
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

func (w *world) logf(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

func (w *world) reach(goal string) { w.reached[goal]++ }

func (w *world) must(holds bool, format string, args ...any) {
	if !holds {
		w.t.Fatalf(format, args...)
	}
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func pick[T any](w *world, options ...T) T { return options[w.rand.IntN(len(options))] }
