package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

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
