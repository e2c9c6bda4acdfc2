package machine

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// harness runs single passes over an in-memory API. It starts from machine m, which
// holds the InUse host h; the test plays the host controller.
type harness struct {
	*fixture.Run
	t       *testing.T
	cluster *clusterv1.Cluster
	r       *reconciler
	events  *events.FakeRecorder
	// staleHosts, if set, are what the cache shows in place of the real hosts.
	staleHosts []client.Object

	// commands are those that the last pass asked for. None is run: each ends at
	// once with outcome if done is set, and otherwise never.
	commands []redfish.Command
	done     bool
	outcome  error
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	g := &harness{t: t, Run: fixture.NewRun(t, fixture.FakeClient(), "ns"), events: events.NewFakeRecorder(100)}
	g.cluster = &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: g.Owner.Spec.ClusterName}}
	require.NoError(t, g.Client.Create(t.Context(), g.cluster))
	g.r = &reconciler{
		Config: Config{BMCs: g, Scripts: bootscript.Renderer{API: "https://127.0.0.1:1", CA: func() []byte { return []byte("CA") }}, Timeouts: fixture.Timeouts},
		client: g.Client, live: g.Client, runs: g.Store(), events: g.events, backoff: newBackoff(),
	}
	return g
}

func (g *harness) Do(_ client.ObjectKey, cmd redfish.Command) (bool, error) {
	g.commands = append(g.commands, cmd)
	return g.done, g.outcome
}

func (g *harness) Abandon(client.ObjectKey) {}

// try runs one pass, as in a process that has just started, and rereads the objects.
func (g *harness) try() (ctrl.Result, error) {
	g.t.Helper()
	ctx := g.t.Context()
	cache := fake.NewClientBuilder().WithScheme(g.Client.Scheme()).WithObjects(g.staleHosts...)
	lists := []client.ObjectList{&infrav1.Beskar7MachineList{}, &infrav1.Beskar7MachineTemplateList{}, &clusterv1.ClusterList{}, &clusterv1.MachineList{}}
	if g.staleHosts == nil {
		lists = append(lists, &infrav1.PhysicalHostList{})
	}
	for _, list := range lists {
		require.NoError(g.t, g.Client.List(ctx, list))
	}
	for _, i := range slices.Concat(indexes, ownership.Indexes, placement.Indexes) {
		cache.WithIndex(i.Object, i.Name, i.Values)
	}
	g.r.cache, g.commands = cache.WithLists(lists...).Build(), nil
	g.r.Hosts, g.r.machines = patcher.New(g.r.client), patcher.New(g.r.client)

	result, err := g.r.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(g.Machine)})
	for _, obj := range []client.Object{g.Machine, g.Host} {
		require.NoError(g.t, client.IgnoreNotFound(g.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)))
	}
	return result, err
}

// pass returns the time until the next.
func (g *harness) pass() time.Duration {
	g.t.Helper()
	result, err := g.try()
	require.NoError(g.t, err)
	return result.RequeueAfter
}

// asked returns the names of the commands.
func (g *harness) asked() string {
	var names []string
	for _, cmd := range g.commands {
		names = append(names, cmd.ID[:strings.IndexAny(cmd.ID, "/@")])
	}
	return strings.Join(names, " ")
}

// expect checks the phase, and the reason that Cluster API would show. It returns the message.
func (g *harness) expect(phase infrav1.MachinePhase, reason string) string {
	g.t.Helper()
	message := conditions.GetMessage(g.Machine, clusterv1.ReadyCondition)
	assert.Equal(g.t, phase, g.Machine.Status.Phase, message)
	assert.Equal(g.t, reason, conditions.GetReason(g.Machine, clusterv1.ReadyCondition), message)
	assert.Equal(g.t, phase == infrav1.PhaseProvisioned, g.Machine.Status.Ready)
	assert.Equal(g.t, reason == clusterv1.ReadyReason, conditions.IsTrue(g.Machine, clusterv1.ReadyCondition))
	return message
}

func (g *harness) setHost(status infrav1.PhysicalHostStatus) {
	g.t.Helper()
	g.EditStatus(g.Host, func() { g.Host.Status = status })
}

func (g *harness) free() {
	g.t.Helper()
	g.Release()
	g.SetState(infrav1.StateAvailable)
}

// addHost creates a host with a BMC of its own.
func (g *harness) addHost(name string, state infrav1.HostState, configure ...func(*infrav1.PhysicalHost)) *infrav1.PhysicalHost {
	g.t.Helper()
	host := fixture.Host("ns", name)
	host.Spec.RedfishConnection.Address += "/" + name
	for _, change := range configure {
		change(host)
	}
	require.NoError(g.t, g.Client.Create(g.t.Context(), host))
	g.EditStatus(host, func() { host.Status.State = state })
	return host
}

func (g *harness) annotateMachine(key, value string) {
	g.t.Helper()
	g.Edit(g.Machine, func() { metav1.SetMetaDataAnnotation(&g.Machine.ObjectMeta, key, value) })
}

// provision takes the machine to its provider ID, with its boot override cleared.
func (g *harness) provision() {
	g.t.Helper()
	g.SetState(infrav1.StateReady)
	g.pass()
	g.Edit(g.Machine, func() { delete(g.Machine.Annotations, infrav1.BootOverridePendingAnnotation) })
}

func (g *harness) machineGone() bool {
	return apierrors.IsNotFound(g.Client.Get(context.Background(), client.ObjectKeyFromObject(g.Machine), &infrav1.Beskar7Machine{}))
}

// request returns the machine's request to the host, if it is signed.
func (g *harness) request() string {
	g.t.Helper()
	if !g.Credentials().Verify(g.Host, infrav1.InspectionRequestAnnotation, nil) {
		return ""
	}
	return g.Host.Annotations[infrav1.InspectionRequestAnnotation]
}

func (g *harness) eventLog() string {
	var log strings.Builder
	for len(g.events.Events) > 0 {
		log.WriteString(<-g.events.Events + "\n")
	}
	return log.String()
}

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: time.Now().Add(-d)} }
