package runner

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/inventory"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

func TestWhatKeepsAMoveFromStarting(t *testing.T) {
	for want, arrange := range map[string]func(*fakeLab, *Lab){
		"the lab has one cluster; start it again with: b7lab down && b7lab up --clusters 2": func(_ *fakeLab, l *Lab) { l.client.Target = nil },
		"host-1 is held by target, and scenarios start on mgmt":                             func(f *fakeLab, _ *Lab) { f.hosts["host-1"].Cluster = lab.TargetCluster },
		"the Cluster web on mgmt would be moved too":                                        func(f *fakeLab, _ *Lab) { f.create(&clusterv1.Cluster{ObjectMeta: named("web")}) },
		// It is a tiny machine's, with no Node.
		"the Cluster example on mgmt would be moved too": func(f *fakeLab, _ *Lab) { f.create(&clusterv1.Cluster{ObjectMeta: named("example")}) },
		"it needs a host for the cluster and a free one beside it": func(f *fakeLab, _ *Lab) {
			f.create(&infrav1.PhysicalHost{ObjectMeta: named("host-0"), Status: infrav1.PhysicalHostStatus{State: infrav1.StateAvailable}})
		},
	} {
		simulate(t, want, func(t *testing.T, f *fakeLab) {
			l := f.open()
			l.client.Target = newFake(t).cluster
			arrange(f, l)
			result := l.Run(f.ctx, []scenario.Scenario{scenario.MoveRehearsal()}, 1, func(progress.Event) {})[0]
			requireFailed(t, result, "it cannot start: "+want)
			assert.Empty(t, result.Steps)
		})
	}
}

func TestCheckArrived(t *testing.T) {
	holding := func(cluster string, connection metav1.Condition, secrets map[string]string) inventory.Inventory {
		return inventory.Inventory{Cluster: cluster, Secrets: secrets, Hosts: map[string]inventory.Host{"host-0": {Secrets: []string{"bmc"}, Connection: connection}}}
	}
	connected, secrets := metav1.Condition{Status: metav1.ConditionTrue}, map[string]string{"bmc": "data"}
	missing := metav1.Condition{Reason: infrav1.MissingCredentialsReason, Message: "create the Secret bmc"}
	before := holding("mgmt", connected, secrets)

	require.NoError(t, checkArrived(holding("target", connected, secrets), before, nil, "host-0", ""))
	require.EqualError(t, checkArrived(holding("target", connected, secrets), before, []string{"secret/bmc"}, "host-0", ""), "mgmt still has secret/bmc")
	require.ErrorContains(t, checkArrived(holding("target", missing, secrets), before, nil, "host-0", ""), "has not reached the BMC")
	require.NoError(t, checkArrived(holding("target", missing, nil), before, []string{"secret/bmc"}, "host-0", "bmc"))
	missing.Message = "something is missing"
	require.ErrorContains(t, checkArrived(holding("target", missing, nil), before, nil, "host-0", "bmc"), "says MissingCredentials, and names bmc")
}

func TestDisturbances(t *testing.T) {
	harmless := []journal.Event{
		{Kind: journal.BMC, Host: "host-0", Value: "GET"}, {Kind: journal.Power, Host: "host-1"}, console("host-0", "login:"),
	}
	_, err := disturbances(harmless, "host-0")
	require.NoError(t, err)
	for _, test := range []struct {
		row   string
		event journal.Event
	}{
		{"host-0 resets", journal.Event{Kind: journal.Power, Value: journal.Reboot}},
		{"host-0 BMC writes", journal.Event{Kind: journal.BMC, Value: "PATCH"}},
		{"host-0 downloads", journal.Event{Kind: journal.Download, Value: journal.Started}},
		{"host-0 downloads", journal.Event{Kind: journal.Netboot}},
	} {
		test.event.Host, test.event.Text = "host-0", "harm"
		rows, err := disturbances(append(harmless, test.event), "host-0")
		require.EqualError(t, err, "the lab has seen: harm")
		assert.Contains(t, rows, inventory.Row{Name: test.row, Value: "1"})
	}
}

func TestNodeWatchRemembersTheFirstError(t *testing.T) {
	node := func(bootID string, ready corev1.ConditionStatus) corev1.Node {
		return corev1.Node{Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{BootID: bootID}, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
		}}
	}
	well := func(context.Context) (corev1.Node, error) { return node("a", corev1.ConditionTrue), nil }
	for want, once := range map[string]func(context.Context) (corev1.Node, error){
		"its API server did not answer: out of order": func(context.Context) (corev1.Node, error) { return corev1.Node{}, errBroken },
		"its boot ID has changed from a to b":         func(context.Context) (corev1.Node, error) { return node("b", corev1.ConditionTrue), nil },
		"its Node was not Ready":                      func(context.Context) (corev1.Node, error) { return node("a", corev1.ConditionUnknown), nil },
	} {
		w := &nodeWatch{get: well, bootID: "a"}
		rows, err := w.rows(t.Context())
		require.NoError(t, err)
		assert.Contains(t, rows, inventory.Row{Name: "API server answers", Value: "1 of 1"})
		w.get = once
		w.poll(t.Context())
		w.get = well
		_, err = w.rows(t.Context())
		assert.EqualError(t, err, want)
	}
}
