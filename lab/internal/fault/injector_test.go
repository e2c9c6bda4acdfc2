package fault

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadRequestChangesNothing(t *testing.T) {
	lab := newFakeLab(t)
	require.ErrorContains(t, lab.Inject(t.Context(), Fault{Kind: "bmc-kil", Host: "a"}), BMCKill)
	require.ErrorContains(t, lab.Inject(t.Context(), Fault{Kind: BMCKill, Host: ""}), "needs a host")
	require.ErrorContains(t, lab.Inject(t.Context(), Fault{Kind: DHCPDown, Host: "a"}), "leave out the host")
	require.ErrorContains(t, lab.Heal(t.Context(), Fault{Kind: "bmc-kil"}), BMCKill)
	assert.Empty(t, lab.calls)
}

func TestOnlyAFaultThatHappensOnceIsRepeated(t *testing.T) {
	lab := newFakeLab(t)
	for _, f := range []Fault{{Kind: BMCKill, Host: "a"}, {Kind: PowerCut, Host: "a"}} {
		var clients sync.WaitGroup
		for range 2 {
			clients.Go(func() { assert.NoError(t, lab.Inject(t.Context(), f)) })
		}
		clients.Wait()
	}
	assert.Equal(t, []string{"break BMC of a", "break power of a", "break power of a"}, lab.calls)
	assert.Equal(t, []string{"fault bmc-kill a", "fault power-cut a", "fault power-cut a"}, lab.recorded)
	assert.Equal(t, []string{BMCKill}, lab.On("a"))
	assert.Empty(t, lab.On(""))
}

func TestAFaultThatFails(t *testing.T) {
	for name, test := range map[string]struct {
		kind                    string
		stuck, active, recorded []string
		calls                   int
	}{
		"is undone":               {LinkDown, []string{"break link of a"}, []string{}, nil, 2},
		"or stays, on the record": {LinkDown, []string{"break link of a", "fix link of a"}, []string{LinkDown}, []string{"fault link-down a"}, 2},
		"has nothing to undo":     {PowerCut, []string{"break power of a"}, []string{}, nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			lab := newFakeLab(t)
			lab.stuck = test.stuck
			require.ErrorIs(t, lab.Inject(t.Context(), Fault{Kind: test.kind, Host: "a"}), errStuck)
			assert.Len(t, lab.calls, test.calls)
			assert.Equal(t, test.active, lab.On("a"))
			assert.Equal(t, test.recorded, lab.recorded)
		})
	}
}

func TestAFaultThatNeedsTheAPIServerFailsOnceAndIsNotActive(t *testing.T) {
	lab := newFakeLab(t, Fault{Kind: APIServerDown})
	require.EqualError(t, lab.Inject(t.Context(), Fault{Kind: HostDeleted, Host: "a"}), "host-deleted: "+ErrAPIServerDown.Error())
	assert.Empty(t, lab.On("a"))
	assert.Empty(t, lab.recorded)
}

func TestHealEndsWhatFits(t *testing.T) {
	for pattern, want := range map[Fault][]string{
		{}:                          {"heal apiserver-down ", "heal bmc-kill a", "heal link-down a", "heal bmc-kill b"},
		{Host: "a"}:                 {"heal bmc-kill a", "heal link-down a"},
		{Kind: BMCKill}:             {"heal bmc-kill a", "heal bmc-kill b"},
		{Kind: BMCKill, Host: "b"}:  {"heal bmc-kill b"},
		{Kind: LinkDown, Host: "b"}: nil,
	} {
		lab := newFakeLab(t, Fault{Kind: BMCKill, Host: "a"}, Fault{Kind: LinkDown, Host: "a"}, Fault{Kind: BMCKill, Host: "b"}, Fault{Kind: APIServerDown})
		require.NoError(t, lab.Heal(t.Context(), pattern))
		assert.Equal(t, want, lab.recorded, pattern)
		assert.Len(t, lab.calls, len(want), pattern)
		assert.Len(t, lab.Active(), 4-len(want), pattern)
	}
}

func TestHealGoesOnAfterAFailure(t *testing.T) {
	lab := newFakeLab(t, Fault{Kind: BMCKill, Host: "a"}, Fault{Kind: LinkDown, Host: "a"})
	lab.stuck = []string{"fix BMC of a"}
	require.EqualError(t, lab.Heal(t.Context(), Fault{}), "healing bmc-kill: stuck")
	assert.Equal(t, []Fault{{Kind: BMCKill, Host: "a"}}, lab.Active())
	assert.Equal(t, []string{"heal link-down a"}, lab.recorded)
}

func TestAFaultOfTwoHosts(t *testing.T) {
	lab := newFakeLab(t, Fault{WrongAddress, "c", "a"})
	require.ErrorContains(t, lab.Inject(t.Context(), Fault{Kind: BMCSwapped, Host: "a"}), "two different hosts")
	require.ErrorContains(t, lab.Inject(t.Context(), Fault{BMCSwapped, "a", "a"}), "two different hosts")
	require.ErrorContains(t, lab.Inject(t.Context(), Fault{BMCKill, "a", "b"}), "leave out b")
	require.NoError(t, lab.Inject(t.Context(), Fault{BMCSwapped, "a", "b"}))
	require.EqualError(t, lab.Inject(t.Context(), Fault{BMCSwapped, "c", "b"}), "b has bmc-swapped with a already; heal that first")
	assert.Equal(t, [][]string{{BMCSwapped}, {BMCSwapped}, {WrongAddress}}, [][]string{lab.On("a"), lab.On("b"), lab.On("c")})

	require.NoError(t, lab.Heal(t.Context(), Fault{Host: "b"}))
	assert.Equal(t, []Fault{{WrongAddress, "c", "a"}}, lab.Active())
	assert.Equal(t, []string{"fault bmc-swapped a", "fault bmc-swapped b", "heal bmc-swapped a", "heal bmc-swapped b"}, lab.recorded)
}
