package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/journal"
)

var errStuck = errors.New("stuck")

// bench is a board whose switches only note what they are asked, as in "bmc-kill a true".
type bench struct {
	Board
	stuck, switched, recorded []string
}

func newBench(t *testing.T, faults ...Fault) *bench {
	b := &bench{}
	b.Record = func(event journal.Event) {
		b.recorded = append(b.recorded, fmt.Sprint(event.Kind, " ", event.Value, " ", event.Host))
	}
	b.Switch = func(_ context.Context, f Fault, on bool) error {
		kind, _ := Find(f.Kind)
		assert.Equal(t, on && !kind.Once, b.Has(f), "Has tells the new state")
		call := fmt.Sprint(f.Kind, " ", f.Host, " ", on)
		if b.switched = append(b.switched, call); slices.Contains(b.stuck, call) {
			return errStuck
		}
		return nil
	}
	for _, f := range faults {
		require.NoError(t, b.Inject(t.Context(), f))
	}
	b.switched, b.recorded = nil, nil
	return b
}

func TestAMistakeSwitchesNothing(t *testing.T) {
	b := newBench(t)
	require.ErrorContains(t, b.Inject(t.Context(), Fault{"bmc-kil", "a"}), BMCKill)
	require.ErrorContains(t, b.Inject(t.Context(), Fault{BMCKill, ""}), "needs a host")
	require.ErrorContains(t, b.Inject(t.Context(), Fault{DHCPDown, "a"}), "leave out the host")
	require.ErrorContains(t, b.Heal(t.Context(), Fault{Kind: "bmc-kil"}), BMCKill)
	assert.Empty(t, b.switched)
}

func TestOnlyAFaultThatHappensOnceIsRepeated(t *testing.T) {
	b := newBench(t)
	for _, f := range []Fault{{BMCKill, "a"}, {PowerCut, "a"}} {
		var clients sync.WaitGroup
		for range 2 {
			clients.Go(func() { assert.NoError(t, b.Inject(t.Context(), f)) })
		}
		clients.Wait()
	}
	assert.Equal(t, []string{"bmc-kill a true", "power-cut a true", "power-cut a true"}, b.switched)
	assert.Equal(t, []string{"fault bmc-kill a", "fault power-cut a", "fault power-cut a"}, b.recorded)
	assert.Equal(t, []string{BMCKill}, b.On("a"))
	assert.Empty(t, b.On(""))
}

func TestAFaultThatFails(t *testing.T) {
	for name, test := range map[string]struct {
		kind                    string
		stuck, active, recorded []string
		switches                int
	}{
		"is undone":               {BMCKill, []string{"bmc-kill a true"}, []string{}, nil, 2},
		"or stays, on the record": {BMCKill, []string{"bmc-kill a true", "bmc-kill a false"}, []string{BMCKill}, []string{"fault bmc-kill a"}, 2},
		"has nothing to undo":     {PowerCut, []string{"power-cut a true"}, []string{}, nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.stuck = test.stuck
			require.ErrorIs(t, b.Inject(t.Context(), Fault{test.kind, "a"}), errStuck)
			assert.Len(t, b.switched, test.switches)
			assert.Equal(t, test.active, b.On("a"))
			assert.Equal(t, test.recorded, b.recorded)
		})
	}
}

func TestHealEndsWhatFits(t *testing.T) {
	for pattern, want := range map[Fault][]string{
		{}:              {"heal apiserver-down ", "heal bmc-kill a", "heal link-down a", "heal bmc-kill b"},
		{Host: "a"}:     {"heal bmc-kill a", "heal link-down a"},
		{Kind: BMCKill}: {"heal bmc-kill a", "heal bmc-kill b"},
		{BMCKill, "b"}:  {"heal bmc-kill b"},
		{LinkDown, "b"}: nil,
	} {
		b := newBench(t, Fault{BMCKill, "a"}, Fault{LinkDown, "a"}, Fault{BMCKill, "b"}, Fault{Kind: APIServerDown})
		require.NoError(t, b.Heal(t.Context(), pattern))
		assert.Equal(t, want, b.recorded, pattern)
		assert.Len(t, b.switched, len(want), pattern)
		assert.Len(t, b.Active(), 4-len(want), pattern)
	}
}

func TestHealGoesOnAfterAFailure(t *testing.T) {
	b := newBench(t, Fault{BMCKill, "a"}, Fault{LinkDown, "a"})
	b.stuck = []string{"bmc-kill a false"}
	require.EqualError(t, b.Heal(t.Context(), Fault{}), "healing bmc-kill: stuck")
	assert.Equal(t, []Fault{{BMCKill, "a"}}, b.Active())
	assert.Equal(t, []string{"heal link-down a"}, b.recorded)
}
