package scenario

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const m1, site = "provision: {machine: m1}", "cluster: {name: site}"

// invalidFiles have one problem each.
var invalidFiles = map[string]string{
	"name: a\n":                        "1: the file has no steps",
	"name: a\nsteps: []\n":             "2: steps is empty; add a step",
	"name: a\nstpes: []\n":             `2: unknown key "stpes"; did you mean "steps"?`,
	"steps:\n  heal: {}\n":             "1: steps is not a list",
	"- heal: {}\n":                     "1: the file is not a map",
	"name: My Test\n" + steps(m1):      `1: name cannot be "My Test"; use at most 63 lowercase letters, digits and inner hyphens, such as "my-test"`,
	steps(m1, "wiat: {}"):              `3: unknown step "wiat"; did you mean "wait"?`,
	steps("sleep: 5s"):                 `(the nearest is "`,
	steps("heal"):                      "2: this step is only text; write it as heal: {...}",
	steps("{}"):                        "2: this step is empty",
	steps("heal: {}\n  " + m1):         `3: provision is a second key in one step; start a new step with "- provision:"`,
	steps("netboot:\n  host: a"):       `3: "host" is a second key in one step; indent it further`,
	steps("netboot: host-0"):           "2: netboot is not a map; write it as {key: value}, with keys from: host",
	steps("netboot: {host:host-0}"):    `2: "host:" is joined to its value`,
	steps("netboot: {hots: host-0}"):   `2: unknown key "hots"; did you mean "host"?`,
	steps("netboot: {host: }"):         "2: host has no value",
	steps("netboot: {host: [a]}"):      "2: host is a list or a map",
	steps("netboot:\n    host: host1"): `3: unknown host "host1"; did you mean "host-1"?`,

	steps("provision: {machine: m, spec: {targetDsik: a}}"):                              `2: unknown key "targetDsik"; did you mean "targetDisk"?`,
	steps("provision: {machine: m, spec: {hardwareRequirements: {cores: 1}}}"):           `2: spec is not that of a Beskar7Machine (unknown field "cores")`,
	steps("cluster: {name: site, controlPlanes: 2}"):                                     "2: controlPlanes cannot be 2; etcd needs an odd number",
	steps("cluster: {name: mgmt}"):                                                       "2: there is a cluster named mgmt already",
	steps("scale: {cluster: site, workers: 1}"):                                          `2: unknown cluster "site"; add an earlier step`,
	steps(site, "scale: {cluster: site}"):                                                "3: scale has neither controlPlanes nor workers",
	steps(site, "upgrade: {cluster: stie}"):                                              `3: unknown cluster "stie"; did you mean "site"?`,
	steps(site, "wait: {cluster: site, data: kept}"):                                     "3: data needs a workload",
	steps(site, "wait: {cluster: site, power: On}"):                                      "3: power is about a host",
	steps(site, "move: {to: site}"):                                                      "3: no cluster can be moved to",
	steps(site, "init: {cluster: site}", "move: {to: mgmt}"):                             "4: mgmt holds everything at this point",
	steps(site, "pick: {as: sim-1, cluster: site, role: worker}"):                        "3: sim-1 looks like one of the lab's own names",
	steps(site, "pick: {as: sick, cluster: site, role: worker}", "netboot: {host: sik}"): `4: unknown host "sik"; did you mean "sick"?`,

	steps("provision: {machine: M_1}"):                                     `2: machine cannot be "M_1"`,
	steps("provision: {machine: m, minDiskGB: 0}"):                         "2: minDiskGB cannot be 0; use at least 1",
	steps("provision: {machine: m, bootstrap: never}"):                     `2: bootstrap cannot be "never"; write true or false`,
	steps("release: {machine: m2}", m1):                                    `2: unknown machine "m2"; did you mean "m1"?`,
	steps("release: {machine: a b}"):                                       `2: machine cannot be "a b"`,
	steps("hold: {host: host-0}"):                                          "2: hold has no percent",
	steps("hold: {host: host-0, percent: 101}"):                            "2: percent cannot be 101; use at most 100",
	steps("hold: {host: host-0, percent: 0.5}"):                            `2: percent cannot be "0.5"; write a whole number`,
	steps("resume: {host: host-0}"):                                        "2: no earlier step holds host-0",
	steps("fault: {kind: bmc-kil, host: host-0}"):                          `2: unknown fault "bmc-kil"; did you mean "bmc-kill"?`,
	steps("fault: {kind: bmc-swapped, host: host-0}"):                      "2: fault has no with",
	steps("fault: {kind: bmc-swapped, host: host-0, with: host-0}"):        "2: bmc-swapped needs two different hosts",
	steps("fault: {kind: bmc-kill, host: host-0, with: host-1}"):           "2: bmc-kill takes no second host; remove with",
	steps("fault: {kind: bmc-kill}"):                                       "2: fault has no host",
	steps("fault: {kind: dhcp-down, host: host-0}"):                        "2: dhcp-down is a fault of the whole lab; remove host",
	steps("fault: {kind: bmc-kill, host: host-0}", "heal: {host: host-1}"): "3: no earlier fault step fits",
	steps("fault: {kind: bmc-kill, host: h}", "heal: {host: host-1}"):      `2: unknown host "h"`,
	steps("heal: {kind: power-cut}"):                                       "2: power-cut happens once",
	steps("manager: {bmcPollInterval: 0s}"):                                "2: bmcPollInterval cannot be 0s; write a positive duration",
	steps("manager: {bmcPollInterval: soon}"):                              `2: bmcPollInterval cannot be "soon"; write a duration`,
	steps("exec: {command: ls -l}"):                                        "or use shell",
	steps("exec: {command: []}"):                                           "2: command is empty",
	steps("exec: {command: [a], shell: b}"):                                "2: exec has both command and shell",
	steps("exec: {within: 1s}"):                                            "2: exec has neither command nor shell",
	steps(`exec: {shell: "tr '\0' x"}`):                                    "2: shell holds a NUL character",
	steps("hold: {host: h, percent: 1}", "resume: {host: host-0}"):         `2: unknown host "h"`,

	steps("wait: {decoyRequests: 0, within: 60}"):                  "2: within has no unit; write 60s",
	steps("wait: {decoyRequests: 0, within: 25h}"):                 "2: within cannot be 25h; use at most 24h",
	steps("expect: {decoyRequests: 0, within: 1s}"):                "2: expect looks only once",
	steps("wait: {host: host-0}"):                                  "2: wait checks nothing; add one of: state,",
	steps("wait:"):                                                 "2: wait checks nothing; add a host or a machine",
	steps("wait: {state: Ready}"):                                  "2: state is about a host",
	steps("wait: {message: x}"):                                    "2: message is about a host or a machine",
	steps("wait: {hsot: host-0, state: Ready}"):                    `2: unknown key "hsot"; did you mean "host"?`,
	steps("wait: {host: host-0, machine: m, state: Ready}"):        "2: wait has both host and machine",
	steps("wait: {host: host-0, phase: Failed}"):                   "2: phase is about a machine",
	steps("wait: {host: host-0, decoyRequests: 1}"):                "2: decoyRequests is about the lab",
	steps("wait: {host: host-0, state: Raedy}"):                    `2: unknown state "Raedy"; did you mean "Ready"?`,
	steps("wait: {host: host-0, boots: -1}"):                       "2: boots cannot be -1; use at least 0",
	steps("wait: {host: host-0, held: true}"):                      "2: no earlier step holds host-0",
	steps("wait: {host: host-0, disk: unchanged}"):                 "add an earlier step checksum: {host: host-0}",
	steps(`wait: {host: host-0, console: ""}`):                     "2: console has no value",
	steps(`wait: {host: host-0, console: "a\nb"}`):                 "2: console is a part of one line",
	steps("wait: {host: host-0, os: m1}", m1):                      `2: unknown machine "m1"; os names one that an earlier step provisions`,
	steps(m1, "wait: {host: host-0, os: n1}"):                      `3: unknown machine "n1"; did you mean "m1"?`,
	steps("wait: {host: host-0, condition: HostAvailable}"):        "2: condition alone checks nothing",
	steps("wait: {host: host-0, condition: Paused, status: true}"): `2: unknown condition of a host "Paused"`,
	steps("wait: {host: host-0, status: true}"):                    "2: status needs a condition",
	steps("wait: {machine: m, message: x}"):                        "2: message needs a condition",
	steps("wait: {machine: m, phase: Faild}"):                      `2: unknown phase "Faild"; did you mean "Failed"?`,
	steps("wait: {machine: m, gone: true, phase: Failed}"):         "2: a machine that is gone has no other facts",
	steps("wait: {machine: m, condition: Ready, reason: Pasued}"):  `2: unknown reason "Pasued"; did you mean "Paused"?`,
}

func TestEachInvalidFileHasOneProblem(t *testing.T) {
	for text, want := range invalidFiles {
		_, err := parseText(text)
		if assert.ErrorContains(t, err, want, text) {
			assert.Regexp(t, `^s\.yaml:\d+: .+; .+$`, err.Error(), text)
		}
	}
}

func TestAFileIsCheckedWhole(t *testing.T) {
	_, err := parseText(steps("release: {machine: m2}", m1, "wait: {host: host0, state: Redy}", "hael:"))
	require.Error(t, err)
	assert.Equal(t, []string{
		`s.yaml:2: unknown machine "m2"; did you mean "m1"?`,
		`s.yaml:4: unknown host "host0"; did you mean "host-0"?`,
		`s.yaml:4: unknown state "Redy"; did you mean "Ready"?`,
		`s.yaml:5: unknown step "hael"; did you mean "heal"?`,
	}, strings.Split(err.Error(), "\n"))
}

func TestAMachineMayBeTheUsersOwn(t *testing.T) {
	for _, text := range []string{
		steps(m1, "release: {machine: example}"),
		steps(m1, "release: {machine: m2}", "exec: {shell: ./create m2}"),
		steps(m1, "apply: {manifest: {apiVersion: v1, kind: A, metadata: {name: m2}}}", "release: {machine: m2}"),
	} {
		_, err := parseText(text)
		assert.NoError(t, err, text)
	}
}
