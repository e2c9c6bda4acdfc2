package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

func fleet(size int, simulated bool) Fleet {
	f := Fleet{Simulated: simulated}
	for i := range size {
		f.Hosts = append(f.Hosts, fmt.Sprint("sim-", i))
	}
	return f
}

func lines(seed uint64, fleet Fleet, steps int) (all []string) {
	plan := New(seed, 0, fleet)
	for range steps {
		all = append(all, plan.Next())
	}
	return append(all, plan.Ending()...)
}

// steps also checks that each runs as it would from the file.
func steps(t *testing.T, seed uint64, fleet Fleet, count int) (all []step.Step) {
	path := filepath.Join(t.TempDir(), "chaos.yaml")
	round := &Round{Plan: New(seed, 0, fleet), Head: scenario.Scenario{Name: "chaos", Description: `It has "quotes": and a colon.`}}
	for _, line := range lines(seed, fleet, count) {
		added, err := round.add(line)
		require.NoError(t, err, line)
		all = append(all, added)
	}
	require.NoError(t, os.WriteFile(path, round.File(), 0o600))
	saved, err := scenario.Load(path, fleet.Hosts)
	require.NoError(t, err)
	require.Equal(t, all, saved.Steps)
	return all
}

func TestASeedDecidesTheStepsAndTheDurationOnlyTheirNumber(t *testing.T) {
	hosts := fleet(50, true)
	assert.Equal(t, lines(1, hosts, 500)[:300], lines(1, hosts, 300)[:300])
	assert.NotEqual(t, lines(1, hosts, 300), lines(2, hosts, 300))
}

func TestWhereverItEndsAllIsHealedAndNoMachineIsMadeTwice(t *testing.T) {
	for seed := range uint64(24) {
		hosts := fleet([]int{1, 3, 40}[seed%3], seed%2 == 0)
		var open []any
		begin := func(what any) {
			require.NotContains(t, open, what, "seed %d", seed)
			open = append(open, what)
		}
		end := func(what any) {
			require.Contains(t, open, what, "seed %d", seed)
			open = slices.DeleteFunc(open, func(other any) bool { return other == what })
		}
		for _, s := range steps(t, seed, hosts, 1+40*int(seed)) {
			switch scope := s.Scope(); s.Kind {
			case "fault":
				name := s.Action.(step.Fault).Kind
				if kind, _ := fault.Find(name); !kind.Once {
					begin(step.Heal{Kind: name, Host: scope.Host})
				}
			case "hold":
				begin(step.Resume{Host: scope.Host})
			case "heal", "resume":
				end(s.Action)
			case "provision":
				require.NotContains(t, open, step.Heal{Kind: fault.APIServerDown}, "seed %d", seed)
				if !s.Action.(step.Provision).NoBootstrap { // Then it is provisioned again.
					begin(scope.Machine)
				}
			case "wait", "expect":
				require.NotContains(t, open, step.Heal{Kind: fault.DHCPDown}, "seed %d: this wait would hold up the heal", seed)
			case "release":
				end(scope.Machine)
			}
		}
		for _, left := range open {
			assert.IsType(t, "a machine", left, "seed %d", seed)
		}
	}
}

func TestTenMinutesBringEveryFault(t *testing.T) {
	text := strings.Join(lines(1, fleet(200, true), 2500), "\n")
	assert.Contains(t, text, "method: VirtualMedia")
	kinds := fault.WithRole(fault.OwnSequence, fault.FailsBMC, fault.StallsBMC)
	require.NotEmpty(t, kinds)
	for _, kind := range kinds {
		assert.True(t, strings.Contains(text, "fault: {kind: "+kind), "chaos never brings %s; set Chaos in its entry, or write a sequence for it", kind)
	}
}

func TestVMsHaveOneSequenceAtATime(t *testing.T) {
	plan := New(1, 0, fleet(3, false))
	for range 200 {
		plan.Next()
		require.LessOrEqual(t, len(plan.running), 1)
	}
}

func TestTheLongestRoundFitsIntoAFile(t *testing.T) {
	assert.Greater(t, len(steps(t, 1, fleet(network.MaxSim, true), RoundSteps)), RoundSteps)
}
