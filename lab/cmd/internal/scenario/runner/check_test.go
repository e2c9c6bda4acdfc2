package runner

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// manyEvents is what happens to a host in a scenario, and has happened to it before.
func manyEvents(host string) []journal.Event {
	event := func(kind journal.Kind, value string) journal.Event {
		return journal.Event{Kind: kind, Host: host, Value: value}
	}
	return []journal.Event{
		{Kind: journal.Power, Host: host, Value: journal.On, Job: true},
		{Kind: journal.Power, Host: host, Value: journal.On, Job: true},
		console(host, "inspector: loading drivers"), event(journal.Run, journal.Inspecting),
		event(journal.Power, journal.Reboot), console(host, "inspector: loading drivers"), event(journal.Run, journal.Erasing),
		event(journal.Power, journal.Reboot), event(journal.MediaBoot, ""), event(journal.Run, journal.Erasing),
		event(journal.Power, journal.On), event(journal.Netboot, ""),
		console(host, "inspector: loading drivers"), console(host, "inspector: got the bootstrap data"),
		event(journal.Download, journal.Started), event(journal.Download, journal.Cut), event(journal.Download, journal.Resumed),
		event(journal.Power, journal.Off), event(journal.Power, journal.Reboot),
		console(host, "hello, world"), console(host, "goodbye"),
		{Kind: journal.Decoy},
	}
}

func TestFacts(t *testing.T) {
	// Each step maps to what is actual, or to "" if it holds.
	cases := map[string]string{
		"host: host-0, state: Error":     "",
		"host: host-0, state: Ready":     "state: Error",
		"host: host-1, state: Ready":     "state: (unknown)\nbecause host-1 does not exist",
		"host: host-0, power: On":        "",
		"host: host-1, power: On":        "power: Off",
		"host: host-0, held: true":       "",
		"host: host-0, held: false":      "held: true",
		"host: host-0, boots: 2":         "",
		"host: host-1, boots: 2":         "boots: 0",
		"host: host-0, inspections: 1":   "",
		"host: host-1, inspections: 1":   "inspections: 0",
		"host: host-0, mediaBoots: 1":    "",
		"host: host-1, mediaBoots: 1":    "mediaBoots: 0",
		"host: host-0, downloads: 2":     "",
		"host: host-1, downloads: 2":     "downloads: 0",
		"host: host-0, resumed: true":    "",
		"host: host-1, resumed: true":    "resumed: false",
		"host: host-1, netbooted: true":  "",
		"host: host-0, netbooted: true":  "netbooted: false",
		"host: host-0, console: world":   "",
		"host: host-0, console: drivers": `console: "goodbye"`,
		"host: host-0, disk: changed":    "",
		"host: host-0, disk: unchanged":  "disk: changed",
		"host: host-1, disk: unchanged":  "",
		"host: host-1, disk: changed":    "disk: unchanged",
		"host: host-0, disk: bootable":   "",
		"host: host-0, disk: unbootable": "disk: bootable",
		"host: host-1, disk: unbootable": "",
		"host: host-1, disk: bootable":   "disk: unbootable",
		"host: host-0, message: timed":   "",
		"host: host-0, message: refused": `message: "it timed out"`,

		"host: host-0, freeBoots: 4, erases: 2, freeInspections: 1": "",
		"host: host-1, freeBoots: 4, erases: 2, freeInspections: 1": "freeBoots: 0, erases: 0, freeInspections: 0",

		"host: host-0, medium: true":       "",
		"host: host-1, medium: true":       "medium: false",
		"host: host-0, eraseStalled: true": "",
		"host: host-1, eraseStalled: true": "eraseStalled: false",
		"host: host-0, disk: nonblank":     "",
		"host: host-0, disk: blank":        "disk: nonblank",
		"host: host-1, disk: blank":        "",
		"host: host-1, disk: nonblank":     "disk: blank",

		"host: host-0, bootstrapServed: true":    "",
		"host: host-1, bootstrapServed: true":    "bootstrapServed: false",
		"host: host-0, boots: 1, state: Error":   "boots: 2, state: Error",
		"host: host-0, power: On, disk: changed": "",

		"host: host-0, condition: RedfishConnectionReady, status: False, reason: BMCUnreachable, message: refused": "",

		"host: host-0, condition: RedfishConnectionReady, status: True":             "condition: RedfishConnectionReady, status: False",
		"host: host-0, condition: RedfishConnectionReady, reason: RedfishConnected": "condition: RedfishConnectionReady, reason: BMCUnreachable",
		"host: host-0, condition: RedfishConnectionReady, message: timed":           `condition: RedfishConnectionReady, message: "connection refused"`,
		"host: host-0, condition: HostAvailable, message: timed":                    `condition: (none), message: ""`,

		"machine: web, phase: Failed":                   "",
		"machine: web, phase: Provisioned":              "phase: Failed",
		"machine: web, condition: Ready, status: False": "",
		"machine: web, condition: Ready, status: True":  "condition: Ready, status: False",
		"machine: web, gone: false":                     "",
		"machine: web, gone: true":                      "gone: false",
		"machine: owner, gone: true":                    "gone: false",
		"machine: absent, gone: true":                   "",
		"host: host-0, maintenance: false":              "",
		"host: host-0, maintenance: true":               "maintenance: false",
		"decoyRequests: 1":                              "",
		"decoyRequests: 0":                              "decoyRequests: 1",
	}
	// TestWhichOSIsUp has the cases of os.
	tested := " os: " + strings.Join(slices.AppendSeq(slices.Collect(maps.Keys(cases)), maps.Keys(clusterFactCases)), " ")
	for _, fact := range step.Facts {
		assert.True(t, strings.Contains(tested, " "+fact.Name+": "), "add a case for %s", fact.Name)
	}
	for facts, actual := range cases {
		simulate(t, facts, func(t *testing.T, f *fakeLab) {
			host, machine := &infrav1.PhysicalHost{ObjectMeta: named("host-0")}, &infrav1.Beskar7Machine{ObjectMeta: named("web")}
			host.Status.State, host.Status.ErrorMessage = infrav1.StateError, "it timed out"
			host.Status.Conditions = []metav1.Condition{{Type: "RedfishConnectionReady", Status: "False", Reason: "BMCUnreachable", Message: "connection refused"}}
			machine.Status.Phase, machine.Status.Conditions = infrav1.PhaseFailed, []metav1.Condition{{Type: "Ready", Status: "False"}}
			f.create(host, machine, &clusterv1.Machine{ObjectMeta: named("owner")})
			f.record(append(manyEvents("host-0"), manyEvents("host-1")...)...)
			f.record(journal.Event{Kind: journal.Netboot, Host: "host-1"})
			f.servers["host-0"], f.servers["host-1"] = control.ServerState{Checksum: "old"}, control.ServerState{Checksum: "same", Blank: true}
			f.when("hold", func() {
				f.record(manyEvents("host-0")...)
				f.hosts["host-0"].Power, f.servers["host-0"] = journal.On, control.ServerState{Held: true, Medium: true, EraseStalled: true, Checksum: "new", Bootable: true}
			})

			result := f.run("checksum: {host: host-0}", "checksum: {host: host-1}", "hold: {host: host-0, percent: 5}", "expect: {"+facts+"}")
			if actual == "" {
				requirePassed(t, result)
			} else {
				requireFailed(t, result, "\nactual:   "+actual+"\n")
			}
		})
	}
}

func TestWhichOSIsUp(t *testing.T) {
	id := func(host string) string { return tiny.ProviderIDPrefix + wire.ProviderID("default", host) }
	for actual, lines := range map[string][]string{
		"(none is up)":                          {id("host-0")},
		"(one with another host's provider ID)": {id("host-1"), tiny.ReadyLine},
		"(one with other user-data)":            {id("host-0"), tiny.UserDataPrefix + "# web", tiny.ReadyLine},
	} {
		simulate(t, actual, func(t *testing.T, f *fakeLab) {
			f.when("done expect", func() {
				f.power("host-0", journal.On)
				for _, line := range lines {
					f.record(console("host-0", line))
				}
			})
			result := f.run("provision: {machine: web, host: host-0}", "expect: {host: host-0, os: web}", "expect: {host: host-0, os: web}")
			requireFailed(t, result, "actual:   os: "+actual)
			assert.Equal(t, "passed passed failed passed", outcomes(result))
		})
	}
	simulate(t, "another machine's", func(t *testing.T, f *fakeLab) {
		result := f.run("provision: {machine: web, host: host-0}", "provision: {machine: db, host: host-1}", "expect: {host: host-1, os: web}")
		requireFailed(t, result, "actual:   os: db")
	})
}

func TestWaits(t *testing.T) {
	const wait = "wait: {host: host-0, power: On, within: 10s}"
	simulate(t, "until it holds", func(t *testing.T, f *fakeLab) {
		f.after(3*time.Second, func() { f.power("host-0", journal.On) })
		result := f.run(wait)
		requirePassed(t, result)
		assert.InDelta(t, 3*time.Second, result.Steps[0].Took, float64(labclient.PollInterval))
	})
	simulate(t, "until the limit", func(t *testing.T, f *fakeLab) {
		result := f.run(wait)
		requireFailed(t, result, "expected: power: On\nactual:   power: Off\nafter a wait of 10s")
		assert.Equal(t, 10*time.Second, result.Steps[0].Took)
	})
	simulate(t, "not for a lab that has ended", func(t *testing.T, f *fakeLab) {
		f.refuse("look", control.ErrNoAnswer)
		result := f.run(wait)
		requireFailed(t, result, "the lab ended")
		assert.Zero(t, result.Took)
	})
	simulate(t, "past a page of events", func(t *testing.T, f *fakeLab) {
		f.record(make([]journal.Event, 2*control.EventPage)...)
		f.record(violation("host-0", "long ago"))
		requirePassed(t, f.run(pass))
	})
}

func TestWithTheAPIServerDown(t *testing.T) {
	simulate(t, "only the lab's own facts hold", func(t *testing.T, f *fakeLab) {
		f.intercept.Get = func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
			return errBroken
		}
		requirePassed(t, f.run("expect: {host: host-0, power: Off, boots: 0}"))
		for _, gone := range []string{"true", "false"} {
			requireFailed(t, f.run("expect: {machine: web, gone: "+gone+"}"), "gone: (unknown)\nbecause: out of order")
		}
	})
}
