package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
)

func TestStatusTable(t *testing.T) {
	assert.Equal(t, `HOST     STATE   CONSUMER   POWER   BMC    BOOTS   ERASES   INSPECTS   FAULTS
host-0   Ready   demo       On      up     2       3        1          -
host-1   -       -          Off     down   0       0        0          link-down
`, statusTable(lab.Status{Hosts: []lab.Host{
		{Name: "host-0", State: "Ready", Consumer: "demo", Power: "On", BMCHealthy: true, Boots: 2, Erases: 3, FreeInspections: 1},
		{Name: "host-1", Power: "Off", Faults: []string{"link-down"}},
	}}, false))
}

func TestStatusBelowTheTable(t *testing.T) {
	for want, status := range map[string]lab.Status{
		"\nFaults of the whole lab: dhcp-down, manager --x\n":                                {Faults: []string{"dhcp-down", "manager --x"}},
		"\nInvariants broken since the lab started: 1. The last:\n  a\n":                     {Violations: []string{"a"}},
		"\nInvariants broken since the lab started: 6. The last:\n  b\n  c\n  d\n  e\n  f\n": {Violations: strings.Fields("a b c d e f")},
	} {
		_, below, _ := strings.Cut(statusTable(status, false), "\n")
		assert.Equal(t, want, below)
	}
}

func TestStatusNamesTheClusterOnlyIfThereAreTwo(t *testing.T) {
	for _, clusters := range [][]string{{"mgmt"}, {"mgmt", "target"}} {
		table := statusTable(lab.Status{Clusters: clusters, Hosts: []lab.Host{{Name: "host-0", Cluster: "mgmt"}}}, false)
		assert.Equal(t, len(clusters) == 2, strings.Contains(table, "CLUSTER\n") && strings.HasSuffix(table, " mgmt\n"), table)
	}
}

func TestStatusSaysOnceWhyTheyWait(t *testing.T) {
	table := statusTable(lab.Status{
		Hosts:    []lab.Host{{Name: "host-0", Waiting: "DHCP is down"}, {Name: "host-1"}, {Name: "host-2", Waiting: "DHCP is down"}},
		Unplaced: []lab.UnplacedMachine{{Name: "m", Waiting: "no host is free"}},
	}, false)
	_, below, _ := strings.Cut(table, "\n\n")
	assert.Equal(t, "host-0, host-2: DHCP is down\nmachine m: no host is free\n", below)
}

func TestWatchShowsOnlyChangesUntilTheLabEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results, shown := []string{"a", "a", "b", "b", "a"}, ""
		err := watchChanges(t.Context(), func(context.Context) (text string, err error) {
			if len(results) == 0 {
				return "", lab.ErrNotRunning
			}
			text, results = results[0], results[1:]
			return text, nil
		}, func(text string) error { shown += text; return nil })
		require.ErrorIs(t, err, lab.ErrNotRunning)
		assert.Equal(t, "aba", shown)
	})
}

func TestStatusMarksSimulatedHostsAndSumsUpMany(t *testing.T) {
	show := func(sims int, all bool) string {
		status := lab.Status{Hosts: []lab.Host{{Name: "host-0", State: "Available", Power: "Off"}}}
		for i := range sims {
			host := lab.Host{Name: fmt.Sprint("sim-", i), Simulated: true, State: "Ready", Power: "On", Waiting: fmt.Sprint("reason ", i)}
			if i%100 == 7 {
				host.State, host.Power, host.Faults = "Error", "Off", []string{"bmc-kill"}
			}
			status.Hosts = append(status.Hosts, host)
		}
		return statusTable(status, all)
	}
	assert.Regexp(t, `KIND\nhost-0 .* VM\nsim-0 .* simulated\nsim-1 .* simulated\n\nsim-0: `, show(2, false))

	brief := show(200, false)
	assert.Regexp(t, `VM\nsim-7 .*bmc-kill +simulated\nsim-107 .*\n\n200 simulated hosts: 198 Ready, 2 Error; 198 on, 2 with faults. --all`, brief)
	assert.Contains(t, brief, "sim-9: reason 9\n... and 190 more reasons\n")
	assert.Equal(t, 2*200, strings.Count(show(200, true), "\nsim-"))
}
