package runner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

func (f *fakeLab) chaos() ([]report.Scenario, []byte, error) {
	l := f.open()
	return l.Chaos(f.ctx, Chaos{Seed: 1, Duration: time.Hour, File: "chaos.yaml"}, func(progress.Event) {})
}

func TestChaos(t *testing.T) {
	simulate(t, "stops at the first failure, whose line is the file's last", func(t *testing.T, f *fakeLab) {
		// The fake's provider never reports a phase.
		rounds, file, err := f.chaos()
		require.NoError(t, err)
		require.Len(t, rounds, 1)
		lines := strings.Split(strings.TrimSpace(string(file)), "\n")
		requireFailed(t, rounds[0], fmt.Sprintf("chaos.yaml:%d: %.40s", len(lines), strings.TrimPrefix(lines[len(lines)-1], "  - ")))
		f.assertClean()
	})
	simulate(t, "takes only free hosts, and no VM beside a simulated one", func(t *testing.T, f *fakeLab) {
		f.hosts["host-1"].Simulated, f.hosts["host-2"].Simulated = true, true
		f.addUsersMachine("mine", "host-1")
		_, file, err := f.chaos()
		require.NoError(t, err)
		assert.Contains(t, string(file), "host: host-2")
		assert.NotRegexp(t, "host-[01]", string(file))

		f.addUsersMachine("another", "host-2")
		_, _, err = f.chaos()
		assert.ErrorContains(t, err, "chaos needs a host")
	})
}

func TestOfManyHostsOnlyThoseThatFailedAreShown(t *testing.T) {
	var history []journal.Event
	for i := range 3 * shownHosts {
		history = append(history, journal.Event{Kind: journal.State, Host: fmt.Sprint("sim-", i), Machine: "web"})
	}
	r := &run{env: &step.Env{}, scenario: load(t, "mine", "provision: {machine: web, host: host-2}", "wait: {machine: web, gone: true}")}
	assert.Len(t, r.hosts(history), shownHosts)
	r.failedHosts = r.hostsOf(r.scenario.Steps[1])
	assert.Equal(t, []string{"host-2", "sim-29"}, r.hosts(append(history, violation("sim-29", "harm"))))
}
