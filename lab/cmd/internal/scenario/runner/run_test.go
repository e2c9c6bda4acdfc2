package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// everyChange leaves something to undo at most stages of the clean-up.
var everyChange = []string{
	"manager: {inspectionTimeout: 5s, deploymentTimeout: 1m, bmcPollInterval: 2s}",
	"hold: {host: host-0, percent: 50}",
	"provision: {machine: web, host: host-0}",
	"fault: {kind: bmc-kill, host: host-0}",
	"fault: {kind: dhcp-down}",
}

func TestAWrongExpectation(t *testing.T) {
	simulate(t, "is shown with the host's last events", func(t *testing.T, f *fakeLab) {
		f.claim("host-0", "", "Available")
		f.record(console("host-0", "an old line"))
		f.after(time.Second, func() {
			f.record(console("host-1", "another host's line"),
				journal.Event{Kind: journal.BMC, Host: "host-0", Value: "GET", Status: 200, Text: "GET /redfish/v1 200"},
				journal.Event{Kind: journal.BMC, Host: "host-0", Value: "GET", Status: 401, Text: "GET /redfish/v1 401"})
		})
		<-time.After(time.Millisecond)
		assert.Equal(t, `mine.yaml:3: wait: {host: host-0, power: Off, boots: 1, within: 2s}
expected: power: Off, boots: 1
actual:   power: Off, boots: 0
after a wait of 2s
The last events of host-0:
    before  state       state Available
     1.0 s  bmc         GET /redfish/v1 401`, f.run(pass, "wait: {host: host-0, power: Off, boots: 1, within: 2s}").Failure)
	})
	simulate(t, "shows how a kernel trace began", func(t *testing.T, f *fakeLab) {
		f.when("started expect", func() {
			f.record(console("host-0", "the boot loader"))
			for i := range 3 * shownEvents {
				f.record(console("host-0", fmt.Sprintf("[   21.000000] line %d.", i)))
			}
		})
		result := f.run("expect: {host: host-0, boots: 1}")
		requireFailed(t, result, "line 0.")
		assert.Contains(t, result.Failure, fmt.Sprintf("line %d.", 3*shownEvents-1))
		assert.NotContains(t, result.Failure, fmt.Sprintf("line %d.", shownEvents))
		assert.NotContains(t, result.Failure, "the boot loader")
	})
	simulate(t, "shows only the last", func(t *testing.T, f *fakeLab) {
		f.when("started expect", func() {
			for i := range shownEvents + 1 {
				f.record(console("host-0", fmt.Sprintf("line %d.", i)))
			}
		})
		result := f.run("expect: {host: host-0, boots: 1}")
		requireFailed(t, result, "line 1.")
		assert.NotContains(t, result.Failure, "line 0.")
		assert.Len(t, result.Events, shownEvents+1)
	})
	simulate(t, "skips the rest and cleans up", func(t *testing.T, f *fakeLab) {
		result := f.run(slices.Concat(everyChange, []string{"expect: {host: host-0, boots: 7}", "fault: {kind: link-down, host: host-1}"})...)
		requireFailed(t, result, "mine.yaml:7: expect")
		assert.Equal(t, "passed passed passed passed passed failed skipped passed", outcomes(result))
		assert.Equal(t, []string{
			"set-flags --bmc-poll-interval=2s --deployment-timeout=1m0s --inspection-timeout=5s", "hold host-0", "fault bmc-kill host-0", "fault dhcp-down",
			"heal dhcp-down", "heal bmc-kill host-0", "fault power-cut host-0", "resume host-0", "set-flags",
		}, f.changes)
		f.assertClean()
	})
}

func TestAViolation(t *testing.T) {
	const message = "invariant broken: two consumers"
	violate := func(f *fakeLab) func() { return func() { f.record(violation("host-2", "two consumers")) } }
	simulate(t, "ends a wait at once", func(t *testing.T, f *fakeLab) {
		f.after(time.Second, violate(f))
		result := f.run(never)
		requireFailed(t, result, message)
		assert.LessOrEqual(t, result.Took, time.Second+labclient.PollInterval)
		assert.Equal(t, "failed passed", outcomes(result))
		assert.Equal(t, []string{"host-0", "host-2"}, result.Hosts)
	})
	simulate(t, "fails the step that it comes in", func(t *testing.T, f *fakeLab) {
		f.when("fault", violate(f))
		assert.Equal(t, "failed skipped passed", outcomes(f.run("fault: {kind: dhcp-down}", pass)))
	})
	for name, last := range map[string]string{"a pass": pass, "a failure": "expect: {host: host-0, boots: 1}", "Ctrl-C": never} {
		simulate(t, "in the clean-up after "+name, func(t *testing.T, f *fakeLab) {
			f.after(time.Second, f.interrupt)
			f.when("heal", violate(f))
			requireFailed(t, f.run("fault: {kind: dhcp-down}", last), "clean up\n"+message)
		})
	}
}

func TestCtrlC(t *testing.T) {
	const notice = "note Interrupted; cleaning up. A second Ctrl-C would leave that to kubectl and b7lab heal."
	simulate(t, "in a wait", func(t *testing.T, f *fakeLab) {
		f.after(time.Second, f.interrupt)
		results := f.runAll(3, load(t, "first", slices.Concat(everyChange, []string{never, pass})...), load(t, "second", pass))
		assert.Equal(t, report.Interrupted, results[0].Outcome)
		assert.Equal(t, "interrupted", results[0].Failure)
		assert.Equal(t, "passed passed passed passed passed interrupted skipped passed", outcomes(results[0]))
		assert.Equal(t, time.Second, results[0].Took)
		assert.Equal(t, report.Skipped, results[1].Outcome)
		assert.Contains(t, f.shown, notice)
		f.assertClean()
	})
	simulate(t, "in the clean-up", func(t *testing.T, f *fakeLab) {
		f.when("heal", f.interrupt)
		requirePassed(t, f.run(everyChange...))
		assert.Contains(t, f.shown, notice)
		f.assertClean()
	})
	simulate(t, "completes a change", func(t *testing.T, f *fakeLab) {
		f.when("fault", f.interrupt)
		f.run("fault: {kind: dhcp-down}")
		assert.Equal(t, []string{"fault dhcp-down", "heal dhcp-down"}, f.changes)
	})
	t.Run("at any moment", func(t *testing.T) {
		for moment, reached := 0, true; reached; moment++ {
			synctest.Test(t, func(t *testing.T) {
				f, left := newFake(t), moment
				f.on = func(_ context.Context, line string) error {
					if line != notice {
						if left--; left == -1 {
							f.interrupt()
						}
					}
					return nil
				}
				result := f.run(everyChange...)
				assert.NotEqual(t, report.Failed, result.Outcome, "moment %d: %s", moment, result.Failure)
				f.assertClean()
				reached = left < 0
			})
		}
	})
}

func TestALabThatHangs(t *testing.T) {
	simulate(t, "is not asked again and again", func(t *testing.T, f *fakeLab) {
		hung := false
		f.on = func(ctx context.Context, line string) error {
			if kind, _, _ := strings.Cut(line, " "); hung && !slices.Contains([]string{"started", "failed"}, kind) {
				<-ctx.Done()
			}
			hung = hung || strings.HasPrefix(line, "started wait")
			return nil
		}
		result := f.run(slices.Concat(everyChange, []string{never})...)
		requireFailed(t, result, "the lab does not answer; end it with: b7lab down")
		assert.Equal(t, time.Minute+5*time.Minute, result.Took)
	})
}

func TestWhatKeepsAScenarioFromStarting(t *testing.T) {
	for want, arrange := range map[string]func(*fakeLab){
		"the lab has dhcp-down; end that with: b7lab --name two heal": func(f *fakeLab) {
			f.faults = []fault.Fault{{Kind: fault.DHCPDown}}
		},
		"host-0 has link-down; end that with: b7lab --name two heal host-0": func(f *fakeLab) {
			f.faults = []fault.Fault{{Kind: fault.LinkDown, Host: "host-0"}}
		},
		"the machine demo holds host-0; free it with: b7lab --name two exec -- kubectl delete machine demo": func(f *fakeLab) {
			f.addUsersMachine("demo", "host-0")
		},
		"a Cluster named web exists; give the scenario's machine another name, or: b7lab --name two exec -- kubectl delete cluster web": func(f *fakeLab) {
			f.create(&clusterv1.Cluster{ObjectMeta: named("web")})
		},
		"the cluster does not say which hosts are free": func(f *fakeLab) { f.hosts["host-0"].State = stateUnknown },
		"out of order": func(f *fakeLab) { f.refuse("status", errBroken) },
	} {
		simulate(t, want, func(t *testing.T, f *fakeLab) {
			f.name = "two"
			arrange(f)
			result := f.run("fault: {kind: bmc-kill, host: host-0}", "provision: {machine: web, host: host-0}")
			requireFailed(t, result, "it cannot start: "+want)
			assert.Empty(t, result.Steps)
			assert.Empty(t, f.changes)
		})
	}
}
