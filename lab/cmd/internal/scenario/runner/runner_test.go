package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
)

// starts returns the second at which each scenario began, if each takes one.
func starts(t *testing.T, parallel int, steps ...string) (seconds []int) {
	var scenarios []scenario.Scenario
	for _, line := range steps {
		scenarios = append(scenarios, load(t, "mine", line))
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		for _, result := range schedule(t.Context(), scenarios, parallel, func(scenario.Scenario) report.Scenario {
			return report.Scenario{Began: (<-time.After(time.Second)).Add(-time.Second)}
		}) {
			seconds = append(seconds, int(result.Began.Sub(began)/time.Second))
		}
	})
	return seconds
}

func TestWhichScenariosOverlap(t *testing.T) {
	const first = "provision: {machine: web, host: host-0}"
	for second, start := range map[string]int{
		"provision: {machine: db, host: host-1}":  0,
		"fault: {kind: bmc-kill, host: host-1}":   0,
		"expect: {machine: db, gone: true}":       0,
		"provision: {machine: db, host: host-0}":  1,
		"provision: {machine: web, host: host-1}": 1,
		"provision: {machine: db}":                1,
		"release: {machine: db}":                  1,
		"fault: {kind: manager-kill}":             1,
		"expect: {decoyRequests: 0}":              1,
		"manager: {}":                             1,
		"exec: {shell: make}":                     1,
		applyMap("data: {}"):                      1,
	} {
		assert.Equal(t, []int{0, start}, starts(t, 3, first, second), second)
		assert.Equal(t, []int{0, start}, starts(t, 3, second, first), second)
	}
}

func TestTheLimitOnOverlap(t *testing.T) {
	steps := []string{"netboot: {host: host-0}", "netboot: {host: host-0}", "netboot: {host: host-1}", "netboot: {host: host-2}"}
	for parallel, want := range map[int][]int{1: {0, 1, 2, 3}, 2: {0, 1, 0, 1}, 3: {0, 1, 0, 0}} {
		assert.Equal(t, want, starts(t, parallel, steps...), parallel)
	}
}

func TestOverlappingScenarios(t *testing.T) {
	simulate(t, "keep to their own", func(t *testing.T, f *fakeLab) {
		results := f.runAll(2,
			load(t, "short", "provision: {machine: web, host: host-0}", "fault: {kind: bmc-kill, host: host-0}", "wait: {host: host-0, boots: 9, within: 1s}"),
			load(t, "long", "provision: {machine: db, host: host-1}", "hold: {host: host-1, percent: 1}", "netboot: {host: host-1}",
				"expect: {machine: db, gone: false}"))
		requireFailed(t, results[0], "boots: 9")
		requirePassed(t, results[1])
		assert.Equal(t, results[0].Began, results[1].Began)
		for _, event := range results[1].Events {
			assert.Equal(t, "host-1", event.Host)
		}
		assert.Contains(t, f.shown, "done [long] netboot: {host: host-1}")
		f.assertClean()
	})
}
