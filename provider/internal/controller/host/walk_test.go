package host_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random walk; each further walk takes the next")
	walks     = flag.Uint64("walks", 0, "how many random walks to take; 0 means enough to reach every goal")
)

// takeWalks takes the least number of walks, and more while a goal is missing.
func takeWalks(t *testing.T, least, most uint64, goals []string, walk func(t *testing.T, seed uint64, reached map[string]int)) {
	reached, taken := map[string]int{}, uint64(0)
	missing := func() []string {
		return slices.DeleteFunc(slices.Clone(goals), func(goal string) bool { return reached[goal] > 0 })
	}
	more := func() bool {
		if *walks > 0 {
			return taken < *walks
		}
		return taken < least || taken < most && len(missing()) > 0
	}
	for ; more(); taken++ {
		// In a bubble, the clock starts at the same time for each walk and waits for nobody.
		synctest.Test(t, func(t *testing.T) { walk(t, *firstSeed+taken, reached) })
	}
	if *walks == 0 {
		assert.Empty(t, missing(), "%d walks never got here, and so prove nothing about it", taken)
	}
	for _, goal := range goals {
		t.Logf("%7d in %d walks: %s", reached[goal], taken, goal)
	}
}

// walkLog holds the random source of one walk, and the steps that it has taken.
type walkLog struct {
	rand    *rand.Rand
	log     []string
	reached map[string]int
}

func newWalkLog(seed uint64, reached map[string]int) walkLog {
	return walkLog{rand: rand.New(rand.NewPCG(seed, 0)), reached: reached}
}

func (w *walkLog) show(t *testing.T, seed uint64) {
	t.Logf("The steps were:\n%s\nRepeat them with: go test ./provider/internal/controller/host -run %s -seed %d -walks 1", strings.Join(w.log, "\n"), t.Name(), seed)
}

func (w *walkLog) logf(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf(format, args...))
}

func (w *walkLog) reach(goal string) { w.reached[goal]++ }

func (w *walkLog) chance(p float64) bool { return w.rand.Float64() < p }

func (w *walkLog) below(n int) int { return w.rand.IntN(n) }

func pick[T any](w interface{ below(int) int }, options ...T) T {
	return options[w.below(len(options))]
}
