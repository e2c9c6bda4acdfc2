package tilt

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func stoppedLoop(t *testing.T) *Loop {
	l, err := lab.New(lab.Options{Name: "mine"})
	require.NoError(t, err)
	loop := &Loop{lab: l, paths: state.Paths{Dir: t.TempDir()}, spec: state.Spec{Hosts: state.DefaultHosts(2), Clusters: 1}, log: t.Output()}
	require.NoError(t, os.Mkdir(loop.paths.Dev(), 0o755))
	return loop
}

func TestThePlanFollowsTheLabAndWarnsOfAnotherSize(t *testing.T) {
	loop := stoppedLoop(t)
	plan, err := loop.Plan(Settings{Lab: lab.Config{Hosts: 2}})
	require.NoError(t, err)
	assert.Equal(t, []string{"host-0", "host-1"}, plan.Hosts)
	assert.Contains(t, plan.Scenarios, "cycle")
	assert.NotContains(t, plan.Scenarios, "move")
	assert.Empty(t, append(plan.Warnings, plan.Forwards...))

	loop.spec.Clusters = 2
	plan, err = loop.Plan(Settings{Lab: lab.Config{Hosts: 5}, DelvePort: 40000})
	require.NoError(t, err)
	assert.Contains(t, plan.Scenarios, "move")
	assert.Equal(t, []string{"127.0.0.1:40000:2345"}, plan.Forwards)
	require.Len(t, plan.Warnings, 1)
	assert.Contains(t, plan.Warnings[0], "b7lab --name mine down && make tilt")
}

func TestAnInspectorThatDoesNotCompileLeavesTheOldOne(t *testing.T) {
	loop := stoppedLoop(t)
	older, old := filepath.Join(loop.paths.Dev(), "ramdisk-1"), filepath.Join(loop.paths.Dev(), "ramdisk-2")
	for _, dir := range []string{older, old} {
		require.NoError(t, os.Mkdir(dir, 0o755))
		require.NoError(t, loop.serveInspector(dir))
	}
	t.Chdir(t.TempDir()) // It has no source at all.
	require.ErrorContains(t, loop.Inspector(t.Context()), "hosts still boot the old inspector")

	served, err := os.Readlink(loop.paths.Inspector())
	require.NoError(t, err)
	assert.Equal(t, old, served)
	packed, err := filepath.Glob(filepath.Join(loop.paths.Dev(), "ramdisk-*"))
	require.NoError(t, err)
	assert.Equal(t, []string{old}, packed)
}

func TestFlagsAreCheckedWithoutACluster(t *testing.T) {
	t.Setenv("KUBECONFIG", "/the/labs")
	program := filepath.Join(t.TempDir(), "manager")
	require.NoError(t, os.Symlink("/bin/sh", program))
	err := checkFlags(t.Context(), program, []string{"-c", `echo "$KUBECONFIG $0 $1" >&2; exit 1`})
	assert.ErrorContains(t, err, "/dev/null --help --help\nthe new manager does not start")
}

func TestAHostsStreamHasItsConsoleAndItsOwnEvents(t *testing.T) {
	assert.Equal(t, "tiny: ready\n", formatEvent("host-0", journal.Event{Host: "host-0", Kind: journal.Console, Text: "tiny: ready"}))
	assert.Contains(t, formatEvent("host-0", journal.Event{Host: "host-0", Kind: journal.Power, Text: "powered on"}), "» powered on")
	assert.Empty(t, formatEvent("host-0", journal.Event{Host: "host-1", Kind: journal.Console, Text: "tiny: ready"}))
	assert.Empty(t, formatEvent("host-0", journal.Event{Host: "host-0", Kind: journal.BMC, Text: "GET /"}))
}

func TestReleaseDeletesNoClusterButItsOwn(t *testing.T) {
	kinds := runtime.NewScheme()
	require.NoError(t, scheme.AddToScheme(kinds))
	require.NoError(t, clusterv1.AddToScheme(kinds))
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }
	machine := func(name, infrastructure string) *clusterv1.Machine {
		return &clusterv1.Machine{ObjectMeta: named(name), Spec: clusterv1.MachineSpec{
			ClusterName: "users", InfrastructureRef: clusterv1.ContractVersionedObjectReference{Kind: "Beskar7Machine", Name: infrastructure},
		}}
	}
	own := &clusterv1.Cluster{ObjectMeta: named("on-host-1")}
	own.Labels = map[string]string{provisionedFor: "host-1"}
	c := fake.NewClientBuilder().WithScheme(kinds).WithObjects(machine("node", "node-infra"), machine("other", "other-infra"),
		&clusterv1.Cluster{ObjectMeta: named("users")}, &clusterv1.Cluster{ObjectMeta: named("on-host-2")}, own).Build()
	toDelete := func(host lab.Host) (names []string) {
		objects, err := objectsToDelete(t.Context(), c, host)
		require.NoError(t, err)
		for _, object := range objects {
			names = append(names, object.GetName())
		}
		return names
	}
	assert.Equal(t, []string{"node"}, toDelete(lab.Host{Name: "host-0", Consumer: "node-infra"}))
	assert.Equal(t, []string{"on-host-1"}, toDelete(lab.Host{Name: "host-1"}), "its machine may still be waiting for it")
	assert.Empty(t, toDelete(lab.Host{Name: "host-2"}), "that Cluster is the user's")
}
