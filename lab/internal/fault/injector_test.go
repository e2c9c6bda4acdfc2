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

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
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
	require.ErrorContains(t, b.Inject(t.Context(), Fault{Kind: "bmc-kil", Host: "a"}), BMCKill)
	require.ErrorContains(t, b.Inject(t.Context(), Fault{Kind: BMCKill, Host: ""}), "needs a host")
	require.ErrorContains(t, b.Inject(t.Context(), Fault{Kind: DHCPDown, Host: "a"}), "leave out the host")
	require.ErrorContains(t, b.Heal(t.Context(), Fault{Kind: "bmc-kil"}), BMCKill)
	assert.Empty(t, b.switched)
}

func TestOnlyAFaultThatHappensOnceIsRepeated(t *testing.T) {
	b := newBench(t)
	for _, f := range []Fault{{Kind: BMCKill, Host: "a"}, {Kind: PowerCut, Host: "a"}} {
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
			require.ErrorIs(t, b.Inject(t.Context(), Fault{Kind: test.kind, Host: "a"}), errStuck)
			assert.Len(t, b.switched, test.switches)
			assert.Equal(t, test.active, b.On("a"))
			assert.Equal(t, test.recorded, b.recorded)
		})
	}
}

func TestHealEndsWhatFits(t *testing.T) {
	for pattern, want := range map[Fault][]string{
		{}:                          {"heal apiserver-down ", "heal bmc-kill a", "heal link-down a", "heal bmc-kill b"},
		{Host: "a"}:                 {"heal bmc-kill a", "heal link-down a"},
		{Kind: BMCKill}:             {"heal bmc-kill a", "heal bmc-kill b"},
		{Kind: BMCKill, Host: "b"}:  {"heal bmc-kill b"},
		{Kind: LinkDown, Host: "b"}: nil,
	} {
		b := newBench(t, Fault{Kind: BMCKill, Host: "a"}, Fault{Kind: LinkDown, Host: "a"}, Fault{Kind: BMCKill, Host: "b"}, Fault{Kind: APIServerDown})
		require.NoError(t, b.Heal(t.Context(), pattern))
		assert.Equal(t, want, b.recorded, pattern)
		assert.Len(t, b.switched, len(want), pattern)
		assert.Len(t, b.Active(), 4-len(want), pattern)
	}
}

func TestHealGoesOnAfterAFailure(t *testing.T) {
	b := newBench(t, Fault{Kind: BMCKill, Host: "a"}, Fault{Kind: LinkDown, Host: "a"})
	b.stuck = []string{"bmc-kill a false"}
	require.EqualError(t, b.Heal(t.Context(), Fault{}), "healing bmc-kill: stuck")
	assert.Equal(t, []Fault{{Kind: BMCKill, Host: "a"}}, b.Active())
	assert.Equal(t, []string{"heal link-down a"}, b.recorded)
}

func TestAFaultOfTwoHosts(t *testing.T) {
	b := newBench(t, Fault{WrongAddress, "c", "a"})
	require.ErrorContains(t, b.Inject(t.Context(), Fault{Kind: BMCSwapped, Host: "a"}), "two different hosts")
	require.ErrorContains(t, b.Inject(t.Context(), Fault{BMCSwapped, "a", "a"}), "two different hosts")
	require.ErrorContains(t, b.Inject(t.Context(), Fault{BMCKill, "a", "b"}), "leave out b")
	require.NoError(t, b.Inject(t.Context(), Fault{BMCSwapped, "a", "b"}))
	require.EqualError(t, b.Inject(t.Context(), Fault{BMCSwapped, "c", "b"}), "b has bmc-swapped with a already; heal that first")
	assert.Equal(t, [][]string{{BMCSwapped}, {BMCSwapped}, {WrongAddress}}, [][]string{b.On("a"), b.On("b"), b.On("c")})

	require.NoError(t, b.Heal(t.Context(), Fault{Host: "b"}))
	assert.Equal(t, []Fault{{WrongAddress, "c", "a"}}, b.Active())
	assert.Equal(t, []string{"fault bmc-swapped a", "fault bmc-swapped b", "heal bmc-swapped a", "heal bmc-swapped b"}, b.recorded)
}
