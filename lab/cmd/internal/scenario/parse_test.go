package scenario

import (
	"io/fs"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

var threeHosts = []string{"host-0", "host-1", "host-2"}

func parseText(text string) (Scenario, error) {
	return parse([]byte(text), origin{source: "s.yaml", hosts: threeHosts, read: func(string) ([]byte, error) { return nil, fs.ErrNotExist }})
}

// steps returns a scenario whose first step is on line 2.
func steps(lines ...string) string { return "steps:\n- " + strings.Join(lines, "\n- ") + "\n" }

func utf16(t *testing.T, text string) string {
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

var everyStep = []struct {
	text   string
	action any
}{
	{"provision: {machine: m1}", Provision{Machine: "m1"}},
	{
		"provision: {machine: m2, host: host-1, bootstrap: false, minCPUCores: 2, minMemoryGB: 3, minDiskGB: 4}",
		Provision{Machine: "m2", Host: "host-1", NoBootstrap: true, MinCPUCores: 2, MinMemoryGB: 3, MinDiskGB: 4},
	},
	{"provision: {machine: m2, bootstrap: yes}", Provision{Machine: "m2"}},
	{"release: {machine: m1, force: true}", Release{"m1", true}},
	{"release: {machine: example}", Release{Machine: "example"}},
	{"hold: {host: host-0, percent: 50%}", Hold{"host-0", 50}},
	{"resume: {host: host-0}", Resume{"host-0"}},
	{"fault: {kind: BMC-Kill, host: host-0}", Fault{Kind: "bmc-kill", Host: "host-0"}},
	{"fault: {kind: bmc-swapped, host: host-0, with: host-1}", Fault{"bmc-swapped", "host-0", "host-1"}},
	{"heal: {host: host-1}", Heal{Host: "host-1"}},
	{"fault: {kind: dhcp-down}", Fault{Kind: "dhcp-down"}},
	{"heal: {kind: bmc-kill, host: host-0}", Heal{"bmc-kill", "host-0"}},
	{"heal: {}", Heal{}},
	{"netboot: {host: host-0}", Netboot{"host-0"}},
	{"checksum: {host: host-0}", Checksum{"host-0"}},
	{"manager: {inspectionTimeout: 1m 30s, deploymentTimeout: 2m, bmcPollInterval: 3 s}", Manager{90 * time.Second, 2 * time.Minute, 3 * time.Second}},
	{"manager: {}", Manager{}},
	{`exec: {command: [sleep, 010, ""], within: 5s}`, Exec{[]string{"sleep", "010", ""}, 5 * time.Second}},
	{"exec: {shell: a | b}", Exec{[]string{"sh", "-c", "a | b"}, DefaultWithin}},
	{
		"wait: {host: host-0, state: inuse, power: off, held: yes, boots: 2, disk: Changed, os: m1, within: 24h}",
		Check{Within: 24 * time.Hour, Host: "host-0", Wants: []Want{{State, "InUse"}, {Power, "Off"}, {Held, "true"}, {Boots, "2"}, {Disk, Changed}, {OS, "m1"}}},
	},
	{
		"expect: {host: host-0, message: no disk, console: 0x10, netbooted: no}",
		Check{Host: "host-0", Wants: []Want{{Message, "no disk"}, {Console, "0x10"}, {Netbooted, "false"}}},
	},
	{
		"wait: {machine: m1, phase: failed, condition: ready, status: false, reason: inspectiontimedout}",
		Check{Within: DefaultWithin, Machine: "m1", Wants: []Want{{Phase, "Failed"}, {Condition, "Ready"}, {Status, "False"}, {Reason, "InspectionTimedOut"}}},
	},
	{"expect: {machine: m1, gone: true}", Check{Machine: "m1", Wants: []Want{{Gone, "true"}}}},
	{"expect: {decoyRequests: 0}", Check{Wants: []Want{{DecoyRequests, "0"}}}},
}

func TestEveryStep(t *testing.T) {
	var lines []string
	var want []Step
	for i, step := range everyStep {
		lines = append(lines, step.text)
		want = append(want, Step{Line: i + 2, Text: step.text, Action: step.action})
	}
	scenario, err := parseText(steps(lines...))
	require.NoError(t, err)
	assert.Equal(t, want, scenario.Steps)
	assert.Equal(t, []string{"host-0", "host-1"}, scenario.Hosts())
	assert.Equal(t, []string{"example", "m1", "m2"}, scenario.Machines())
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
		for _, step := range scenario.Steps {
			actions = append(actions, step.Action)
		}
		assert.Equal(t, "a", scenario.Name, name)
		assert.Equal(t, []any{Hold{"host-0", 50}, Check{DefaultWithin, "host-0", "", []Want{{Held, "true"}}}, Heal{}}, actions, name)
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
	for _, step := range everyStep {
		f.Add(steps(step.text))
	}
	for text := range mistakes {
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
		require.Subset(t, threeHosts, scenario.Hosts())
		for _, step := range scenario.Steps {
			require.NotNil(t, step.Action)
			require.NotContains(t, step.Text, "\n")
			require.LessOrEqual(t, utf8.RuneCountInString(step.Text), maxText)
		}
	})
}
