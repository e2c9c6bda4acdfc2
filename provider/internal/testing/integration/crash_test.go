package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/workqueue"

	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
)

// crashWorkers is how many cycles run at a time. A cycle spends much of its time
// waiting, so the one test for each core that t.Parallel allows would be too few.
const crashWorkers = 8

// crashMode is a way for the caches to behave, and the crashes that go with it.
type crashMode struct {
	name string
	// lag is the order of crashtest.NewLag, or nil.
	lag []string
	// applied lists whether the fatal write takes effect. To die before one write
	// is nearly to die after the last, so the two kinds of lag take one side each.
	applied []bool
}

var crashModes = []crashMode{
	{"fresh caches", nil, []bool{false, true}},
	{"hosts lag", []string{"beskar7machines", "secrets", "physicalhosts"}, []bool{true}},
	{"machines lag", []string{"physicalhosts", "secrets", "beskar7machines"}, []bool{false}},
}

func TestCrashAtEveryWrite(t *testing.T) {
	t.Run("a whole cycle", func(t *testing.T) {
		sweep(t, runCrashCycle, crashModes, "bmc:", "physicalhosts:status.", "physicalhosts:spec.", "beskar7machines:", "secrets:", "configmaps:",
			"physicalhosts:metadata.annotations.installs", "secrets:data.erase-progress")
	})
	afterEach := []crashMode{{"fresh caches", nil, []bool{true}}}
	t.Run("an erase", func(t *testing.T) {
		// Only the host controller makes a free host's run, so the machines' cache does not matter.
		sweep(t, runErase, slices.Concat(afterEach, []crashMode{{"hosts lag", crashModes[1].lag, []bool{false}}}),
			"bmc:", "physicalhosts:metadata.annotations.job", "physicalhosts:status.state=Cleaning", "secrets:data.erase-progress")
	})
	t.Run("an inspection", func(t *testing.T) {
		sweep(t, runInspection, afterEach, "bmc:", "physicalhosts:metadata.annotations.job", "secrets:", "configmaps:")
	})
	t.Run("a boot from virtual media", func(t *testing.T) {
		sweep(t, runFromMedium, afterEach, "bmc:", "physicalhosts:metadata.annotations.medium", "secrets:data.boot-medium")
	})
	t.Run("an owed power-off", func(t *testing.T) {
		sweep(t, runOwedPowerOff, afterEach, "physicalhosts:spec.consumerRef", "physicalhosts:metadata.annotations.released", "bmc:")
	})
	t.Run("a reboot", func(t *testing.T) {
		sweep(t, runReboot, []crashMode{{"hosts lag", crashModes[1].lag, []bool{false, true}}}, "bmc:", "physicalhosts:status.reboot.sentAt")
	})
	t.Run("a new pin", func(t *testing.T) {
		sweep(t, runNewPin, afterEach, "physicalhosts:metadata.annotations.pinned-identity", "beskar7machines:metadata.annotations.pinned-identity")
	})
}

// sweep learns the writes of a cycle from a run with no crash, which must have these
// kinds of effect, and then kills the manager at each in turn, in a cycle of its own.
func sweep(t *testing.T, cycle func(*testing.T, []string, crashtest.Point) *crashtest.Injector, modes []crashMode, kinds ...string) {
	// These are no subtests, so that -run can pick out a single crash.
	clean := make([][]crashtest.Write, len(modes))
	for i, mode := range modes {
		clean[i] = cycle(t, mode.lag, crashtest.Point{}).Writes()
		for _, kind := range kinds {
			require.True(t, hasEffect(clean[i], func(effect string) bool { return strings.HasPrefix(effect, kind) }), "no write to %s was seen", kind)
		}
	}
	require.False(t, t.Failed(), "the cycle fails even with no crash")

	var cases []func()
	var crashes, avoided atomic.Int64
	for i, mode := range modes {
		for _, write := range clean[i] {
			for _, applied := range mode.applied {
				point := crashtest.Point{Effect: write.Effects[0], Applied: applied}
				cases = append(cases, func() {
					t.Run(fmt.Sprint(mode.name, ", ", point), func(t *testing.T) {
						if cycle(t, mode.lag, point).Crashed() {
							crashes.Add(1)
							return
						}
						avoided.Add(1)
						assert.False(t, inevitable(write, clean), "the cycle never came to this write")
						t.Log("This run did not make the write, which depends on a race")
					})
				})
			}
		}
	}

	workqueue.ParallelizeUntil(t.Context(), crashWorkers, len(cases), func(i int) { cases[i]() })
	t.Logf("%d writes in a cycle, %d crashes, %d runs that missed their write", len(clean[0]), crashes.Load(), avoided.Load())
	assert.LessOrEqual(t, avoided.Load(), 1+crashes.Load()/20, "too many crashes did not happen")
}

// inevitable reports whether every run must make a write, however its races end.
func inevitable(write crashtest.Write, runs [][]crashtest.Write) bool {
	return !write.Report && !slices.ContainsFunc(runs, func(run []crashtest.Write) bool {
		return !hasEffect(run, func(effect string) bool { return effect == write.Effects[0] })
	})
}

func hasEffect(writes []crashtest.Write, match func(string) bool) bool {
	return slices.ContainsFunc(writes, func(w crashtest.Write) bool { return slices.ContainsFunc(w.Effects, match) })
}
