package scenario

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
)

var threeHosts = []string{"host-0", "host-1", "host-2"}

func parseText(text string) (Scenario, error) {
	return parse([]byte(text), "s.yaml", &step.Parser{Hosts: threeHosts, ReadFile: func(string) ([]byte, error) { return nil, fs.ErrNotExist }})
}

// steps returns a scenario whose first step is on line 2.
func steps(lines ...string) string { return "steps:\n- " + strings.Join(lines, "\n- ") + "\n" }

func utf16(t *testing.T, text string) string {
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

// wants takes facts and their values in turn.
func wants(pairs ...string) (all []step.Want) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, step.Want{Key: pair[0], Value: pair[1]})
	}
	return all
}

var everyStep = []struct {
	text   string
	action step.Action
}{
	{"provision: {machine: m1}", step.Provision{Machine: "m1"}},
	{
		"provision: {machine: m2, host: host-1, bootstrap: false, minCPUCores: 2, minMemoryGB: 3, minDiskGB: 4}",
		step.Provision{Machine: "m2", Host: "host-1", NoBootstrap: true, MinCPUCores: 2, MinMemoryGB: 3, MinDiskGB: 4},
	},
	{"provision: {machine: m2, bootstrap: yes}", step.Provision{Machine: "m2"}},
	{"release: {machine: m1, force: true}", step.Release{Machine: "m1", Force: true}},
	{"release: {machine: example}", step.Release{Machine: "example"}},
	{"hold: {host: host-0, percent: 50%}", step.Hold{Host: "host-0", Percent: 50}},
	{"resume: {host: host-0}", step.Resume{Host: "host-0"}},
	{"fault: {kind: BMC-Kill, host: host-0}", step.Fault{Kind: "bmc-kill", Host: "host-0"}},
	{"fault: {kind: bmc-swapped, host: host-0, with: host-1}", step.Fault{Kind: "bmc-swapped", Host: "host-0", With: "host-1"}},
	{"heal: {host: host-1}", step.Heal{Host: "host-1"}},
	{"fault: {kind: dhcp-down}", step.Fault{Kind: "dhcp-down"}},
	{"heal: {kind: bmc-kill, host: host-0}", step.Heal{Kind: "bmc-kill", Host: "host-0"}},
	{"heal: {}", step.Heal{}},
	{"netboot: {host: host-0}", step.Netboot{Host: "host-0"}},
	{"checksum: {host: host-0}", step.Checksum{Host: "host-0"}},
	{
		"manager: {inspectionTimeout: 1m 30s, deploymentTimeout: 2m, bmcPollInterval: 3 s}",
		step.Manager{InspectionTimeout: 90 * time.Second, DeploymentTimeout: 2 * time.Minute, BMCPollInterval: 3 * time.Second},
	},
	{"manager: {}", step.Manager{}},
	{`exec: {command: [sleep, 010, ""], within: 5s}`, step.Exec{Args: []string{"sleep", "010", ""}, Within: 5 * time.Second}},
	{"exec: {shell: a | b}", step.Exec{Args: []string{"sh", "-c", "a | b"}, Within: step.DefaultWithin}},
	{
		"wait: {host: host-0, state: inuse, power: off, held: yes, boots: 2, disk: Changed, os: m1, within: 24h}",
		step.Check{Within: 24 * time.Hour, Host: "host-0", Wants: wants("state", "InUse", "power", "Off", "held", "true", "boots", "2", "disk", "changed", "os", "m1")},
	},
	{
		"expect: {host: host-0, message: no disk, console: 0x10, netbooted: no}",
		step.Check{Host: "host-0", Wants: wants("message", "no disk", "console", "0x10", "netbooted", "false")},
	},
	{
		"wait: {machine: m1, phase: failed, condition: ready, status: false, reason: inspectiontimedout}",
		step.Check{Within: step.DefaultWithin, Machine: "m1", Wants: wants("phase", "Failed", "condition", "Ready", "status", "False", "reason", "InspectionTimedOut")},
	},
	{"expect: {machine: m1, gone: true}", step.Check{Machine: "m1", Wants: wants("gone", "true")}},
	{"expect: {decoyRequests: 0}", step.Check{Wants: wants("decoyRequests", "0")}},
}

func TestEveryStep(t *testing.T) {
	var lines []string
	var want []step.Step
	for i, c := range everyStep {
		lines = append(lines, c.text)
		kind, _, _ := strings.Cut(c.text, ":")
		want = append(want, step.Step{Line: i + 2, Kind: kind, Text: c.text, Action: c.action})
	}
	scenario, err := parseText(steps(lines...))
	require.NoError(t, err)
	assert.Equal(t, want, scenario.Steps)
	assert.Equal(t, sets.New("host-0", "host-1"), scenario.Hosts())
	assert.Equal(t, sets.New("example", "m1", "m2"), scenario.Machines())
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const clean = "name: a\nsteps:\n  - hold: {host: host-0, percent: 50}\n  - wait: {host: host-0, held: true}\n  - heal: {}\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"CRLF":    crlf,
		"BOM":     "\ufeff" + clean,
		"UTF-16":  utf16(t, crlf),
		"markers": "---\n" + clean + "---\n",
		"spaces":  "\n" + strings.ReplaceAll(clean, "\n", " \t\n  \n"),
		"quotes":  strings.NewReplacer("50", `"50"`, "true", "'Yes'", "host-0", `" host-0 "`).Replace(clean),
		"JSON":    `{"name":"a","steps":[{"hold":{"host":"host-0","percent":50}},{"wait":{"host":"host-0","held":true}},{"heal":null}]}`,
		"anchors": "name: a\nsteps:\n- hold: {<<: &h {host: host-0}, percent: 50}\n- wait: {<<: *h, held: true}\n- heal:",
	} {
		scenario, err := parseText(text)
		require.NoError(t, err, name)
		var actions []any
		for _, s := range scenario.Steps {
			actions = append(actions, s.Action)
		}
		assert.Equal(t, "a", scenario.Name, name)
		assert.Equal(t, []any{step.Hold{Host: "host-0", Percent: 50}, step.Check{Within: step.DefaultWithin, Host: "host-0", Wants: wants("held", "true")}, step.Heal{}}, actions, name)
	}
}

func TestTextIsOneShortLine(t *testing.T) {
	scenario, err := parseText(steps(
		"wait: # why\n    host: host-0 # which\n    state: Ready", "heal:", "exec:\n    shell: |\n      a\n      b", "exec: {shell: "+strings.Repeat("é", 200)+"}",
	))
	require.NoError(t, err)
	assert.Equal(t, "wait: {host: host-0, state: Ready}", scenario.Steps[0].Text)
	assert.Equal(t, "heal: {}", scenario.Steps[1].Text)
	assert.Equal(t, `exec: {shell: "a\nb\n"}`, scenario.Steps[2].Text)
	assert.Equal(t, "exec: {shell: "+strings.Repeat("é", 105)+"…", scenario.Steps[3].Text)
}

func FuzzParse(f *testing.F) {
	for _, c := range everyStep {
		f.Add(steps(c.text))
	}
	for text := range invalidFiles {
		f.Add(text)
	}
	f.Add(steps("apply: {manifest: &o {apiVersion: v1, kind: A, metadata: {name: a}}}", "apply: {manifest: [*o, {<<: *o}]}"))
	f.Fuzz(func(t *testing.T, text string) {
		scenario, err := parseText(text)
		if err != nil {
			require.Regexp(t, `^s\.yaml:[1-9]\d*: `, err.Error())
			return
		}
		require.NotEmpty(t, scenario.Steps)
		require.Subset(t, threeHosts, sets.List(scenario.Hosts()))
		for _, s := range scenario.Steps {
			require.NotNil(t, s.Action)
			require.NotContains(t, s.Text, "\n")
			require.LessOrEqual(t, utf8.RuneCountInString(s.Text), 120)
		}
	})
}
