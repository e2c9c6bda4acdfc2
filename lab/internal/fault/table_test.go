package fault

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// effects has a row for each fault: how it leaves the fake lab, when it is given to
// the host a, and with b if it takes two.
var effects = map[string]broken{
	BMCKill:       {"BMC of a": "dead"},
	BMCBlackhole:  {"traffic of a": Traffic{Drop: true}},
	BMCSlow:       {"traffic of a": Traffic{Delay: 5 * time.Second}},
	BMCErrors:     {"traffic of a": Traffic{Status: 500}},
	BMCPassword:   {"Secret of a": "stale"},
	BMCCert:       {"traffic of a": Traffic{ForeignCertificate: true}},
	BMCRedirect:   {"traffic of a": Traffic{Redirect: true}},
	BMCSwapped:    {"address of a": "b", "address of b": "a", "last probe of a": "stale", "last probe of b": "stale"},
	WrongAddress:  {"connection of a": "b"},
	HostTwin:      {"PhysicalHost a-twin": "alias of a"},
	HostDeleted:   {"PhysicalHost a": "deleted"},
	HostRestored:  {"PhysicalHost a": "restored"},
	DataDisk:      {"data disk of a": "present"},
	EraseStall:    {"erase of a": "stalled"},
	PowerCut:      {"power of a": "off"},
	OSHang:        {"OS of a": "hung"},
	DiskFailed:    {"disk of a": "failed"},
	Partition:     {"traffic of a": Traffic{Drop: true}, "network of a": "cut off"},
	LinkDown:      {"link of a": "down"},
	LinkSlow:      {"switch port of a": "slow"},
	ImageCorrupt:  {"image of a": "corrupt"},
	ImageCut:      {"downloads of a": "cut"},
	DHCPDown:      {"DHCP": "down"},
	ManagerKill:   {"manager": "killed"},
	APIServerDown: {"API server": "down"},
}

func TestEachFaultHasItsEffectAndHealingUndoesIt(t *testing.T) {
	require.ElementsMatch(t, Names(), slices.Collect(maps.Keys(effects)), "each fault needs a row in effects")
	for _, kind := range Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			f, lab := Fault{Kind: kind.Name}, newFakeLab(t)
			if !kind.WholeLab {
				f.Host = "a"
			}
			if kind.Pair {
				f.With = "b"
			}
			require.NoError(t, lab.Inject(t.Context(), f))
			require.NotEmpty(t, lab.broken)
			assert.Equal(t, effects[kind.Name], lab.broken)

			require.NoError(t, lab.Heal(t.Context(), Fault{}))
			assert.Empty(t, lab.Active())
			if !kind.Once {
				assert.Empty(t, lab.broken)
			}
		})
	}
}

func TestHealingOneFaultOfABMCKeepsItsOthers(t *testing.T) {
	lab := newFakeLab(t, Fault{Kind: BMCErrors, Host: "a"}, Fault{Kind: BMCCert, Host: "a"}, Fault{Kind: BMCRedirect, Host: "b"})
	assert.Equal(t, Traffic{Status: 500, ForeignCertificate: true}, lab.broken["traffic of a"])
	require.NoError(t, lab.Heal(t.Context(), Fault{Kind: BMCErrors}))
	assert.Equal(t, broken{"traffic of a": Traffic{ForeignCertificate: true}, "traffic of b": Traffic{Redirect: true}}, lab.broken)
}

func TestOnlyDroppingNeedsNoProxy(t *testing.T) {
	assert.False(t, Traffic{}.NeedsProxy())
	assert.False(t, Traffic{Drop: true}.NeedsProxy())
	assert.True(t, Traffic{Drop: true, Delay: 1}.NeedsProxy())
}

func TestAnIncompleteEntryPanics(t *testing.T) {
	act, adjust := func(context.Context, Target) error { return nil }, func(*Traffic) {}
	for want, kind := range map[string]Kind{
		`"bmc-kill" needs a name of its own`:                              {Name: BMCKill, Effect: "e", traffic: adjust},
		`"x" needs a line in Effect`:                                      {Name: "x", traffic: adjust},
		`"x" needs inject, or only traffic`:                               {Name: "x", Effect: "e"},
		`"x" needs either heal or Once`:                                   {Name: "x", Effect: "e", inject: act},
		`"y" needs either heal or Once`:                                   {Name: "y", Effect: "e", inject: act, heal: act, Once: true},
		`"x" has traffic, so it takes one host, and does not happen once`: {Name: "x", Effect: "e", traffic: adjust, WholeLab: true},
		`"x" needs both explains and hint, or neither`:                    {Name: "x", Effect: "e", traffic: adjust, hint: "h"},
	} {
		assert.PanicsWithValue(t, "the fault "+want, func() { mustBeComplete(append(slices.Clone(Kinds), kind)) })
	}
}
