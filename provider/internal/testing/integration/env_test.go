package integration

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

var env *testenv.Env

func TestMain(m *testing.M) { os.Exit(testenv.Main(m, &env)) }

const (
	// timeout is shorter than the manager's polls and than a BMC request may take,
	// so a step that waited for either would fail its test.
	timeout = 25 * time.Second
	tick    = 20 * time.Millisecond
	// slowestTick is what tick grows to in a long wait.
	slowestTick = 200 * time.Millisecond
)

// testEnv is a namespace with a Cluster and a manager of its own.
type testEnv struct {
	t         *testing.T
	namespace string
	cluster   *clusterv1.Cluster
	opts      manager.Options
	api       *rest.Config
	manager   *managertest.Manager
	servers   map[string]*server
	// source is where the servers' requests come from, if that is set. The manager limits their rate by address.
	source net.IP

	mu sync.Mutex
	// history holds the states that each host has been in.
	history map[string][]infrav1.HostState
	// latest holds each host as it was last seen.
	latest map[string]*infrav1.PhysicalHost
}

func newTestEnv(t *testing.T, configure ...func(*manager.Options)) *testEnv {
	t.Helper()
	t.Parallel()
	s := prepareTestEnv(t)
	for _, change := range configure {
		change(&s.opts)
	}
	s.start()
	return s
}

// prepareTestEnv returns a testEnv whose manager has yet to be started.
func prepareTestEnv(t *testing.T) *testEnv {
	t.Helper()
	s := &testEnv{
		t: t, namespace: env.Namespace(t), api: env.ManagerConfig, servers: map[string]*server{},
		history: map[string][]infrav1.HostState{}, latest: map[string]*infrav1.PhysicalHost{},
	}
	s.cluster = &clusterv1.Cluster{ObjectMeta: s.named("cluster"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	s.create(s.cluster)
	s.recordStates()
	s.opts = managertest.Options(t, s.namespace)
	managertest.SupplyCertificate(t, &s.opts)
	return s
}

func (s *testEnv) start() { s.manager = managertest.Start(s.t, s.api, s.opts) }

func (s *testEnv) restart() {
	s.manager.Stop()
	s.start()
}

func (s *testEnv) recordStates() {
	s.follow(&infrav1.PhysicalHostList{}, func(event watch.Event) {
		if host, ok := event.Object.(*infrav1.PhysicalHost); ok && host.Status.State != "" {
			s.history[host.Name] = slices.Compact(append(s.history[host.Name], host.Status.State))
			s.latest[host.Name] = host
		}
	})
}

// follow calls record, with s.mu held, for each change to an object of one kind.
func (s *testEnv) follow(kind client.ObjectList, record func(watch.Event)) {
	events, err := env.Client.Watch(s.t.Context(), kind, client.InNamespace(s.namespace),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	require.NoError(s.t, err)
	go func() {
		for event := range events.ResultChan() {
			s.mu.Lock()
			record(event)
			s.mu.Unlock()
		}
	}()
}

func (s *testEnv) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *testEnv) create(obj client.Object) {
	s.t.Helper()
	require.NoError(s.t, env.Client.Create(s.t.Context(), obj))
}

func (s *testEnv) delete(obj client.Object) {
	s.t.Helper()
	require.NoError(s.t, env.Client.Delete(s.t.Context(), obj))
}

func (s *testEnv) reread(obj client.Object) error {
	return env.Client.Get(s.t.Context(), client.ObjectKeyFromObject(obj), obj)
}

// edit applies a change to obj, whatever else has changed it meanwhile.
func (s *testEnv) edit(obj client.Object, change func()) {
	s.t.Helper()
	require.NoError(s.t, s.reread(obj))
	before := obj.DeepCopyObject().(client.Object)
	change()
	require.NoError(s.t, env.Client.Patch(s.t.Context(), obj, client.MergeFrom(before)))
}

// annotate sets an annotation, or removes it if value is empty.
func (s *testEnv) annotate(obj client.Object, key, value string) {
	s.t.Helper()
	s.edit(obj, func() {
		all := metav1.ObjectMeta{Annotations: obj.GetAnnotations()}
		if metav1.SetMetaDataAnnotation(&all, key, value); value == "" {
			delete(all.Annotations, key)
		}
		obj.SetAnnotations(all.Annotations)
	})
}

// eventually asks less often as the wait grows. Most checks are requests, which
// on a busy machine would slow down the very thing that they wait for.
func (s *testEnv) eventually(check func(c *assert.CollectT)) {
	s.t.Helper()
	began := time.Now()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		time.Sleep(min(time.Since(began)/4, slowestTick))
		check(c)
	}, timeout, tick)
}

// await rereads obj until check passes.
func (s *testEnv) await(obj client.Object, check func(c *assert.CollectT)) {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) {
		require.NoError(c, s.reread(obj))
		check(c)
	})
}

func (s *testEnv) awaitGone(obj client.Object) {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) { assert.True(c, apierrors.IsNotFound(s.reread(obj)), "it still exists") })
}

type conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
}

// awaitReason returns the condition's message.
func (s *testEnv) awaitReason(obj conditioned, conditionType, reason string) (message string) {
	s.t.Helper()
	s.await(obj, func(c *assert.CollectT) {
		condition := meta.FindStatusCondition(obj.GetConditions(), conditionType)
		require.NotNil(c, condition, "no condition %s", conditionType)
		assert.Equal(c, reason, condition.Reason, condition.Message)
		message = condition.Message
	})
	return message
}

// awaitEvent returns the event's note.
func (s *testEnv) awaitEvent(obj client.Object, reason string) (note string) {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(c, env.Client.List(s.t.Context(), &events, client.InNamespace(s.namespace)))
		i := slices.IndexFunc(events.Items, func(e eventsv1.Event) bool { return e.Regarding.UID == obj.GetUID() && e.Reason == reason })
		require.NotEqual(c, -1, i, "no event %s", reason)
		note = events.Items[i].Note
	})
	return note
}

// node is a Beskar7Machine with its Machine and bootstrap Secret.
type node struct {
	*testEnv
	machine *infrav1.Beskar7Machine
	owner   *clusterv1.Machine
	data    *corev1.Secret
}

// addNode creates the objects after configure has had its say.
func (s *testEnv) addNode(name string, configure ...func(*node)) *node {
	s.t.Helper()
	n := &node{
		testEnv: s,
		machine: fixture.Machine(s.namespace, name),
		data:    &corev1.Secret{ObjectMeta: s.named(name), Data: map[string][]byte{"value": []byte("join-secret-of-" + name)}},
		owner:   fixture.Owner(s.namespace, name, s.cluster.Name),
	}
	for _, change := range configure {
		change(n)
	}
	s.create(n.data)
	s.create(n.owner)
	n.machine.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(n.owner, clusterv1.GroupVersion.WithKind("Machine"))}
	s.create(n.machine)
	return n
}

func (n *node) awaitPhase(phase infrav1.MachinePhase) {
	n.t.Helper()
	n.await(n.machine, func(c *assert.CollectT) {
		assert.Equal(c, phase, n.machine.Status.Phase, "%v", n.machine.Status.Conditions)
	})
}

// awaitReady waits for the reason that Cluster API would show, and returns the message.
func (n *node) awaitReady(reason string) string {
	n.t.Helper()
	return n.awaitReason(n.machine, clusterv1.ReadyCondition, reason)
}

func (n *node) awaitFailure(reason string) string {
	n.t.Helper()
	n.awaitPhase(infrav1.PhaseFailed)
	assert.False(n.t, n.machine.Status.Ready)
	return n.awaitReady(reason)
}

// awaitProvisioned also waits for the boot override to be cleared, which is the
// last write of a run.
func (n *node) awaitProvisioned() {
	n.t.Helper()
	n.awaitPhase(infrav1.PhaseProvisioned)
	n.await(n.machine, func(c *assert.CollectT) {
		assert.NotContains(c, n.machine.Annotations, infrav1.BootOverridePendingAnnotation)
	})
}

// claimed waits until the machine has a host, and returns its server.
func (n *node) claimed() *server {
	n.t.Helper()
	message := n.awaitReason(n.machine, infrav1.PhysicalHostAssociatedCondition, infrav1.PhysicalHostAssociatedReason)
	return n.servers[message[strings.LastIndexByte(message, ' ')+1:]]
}

// install fetches the bootstrap data and reports success, as the inspector does.
func (n *node) install(callbacks *callbackclient.Client) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), timeout)
	defer cancel()
	data, err := callbacks.Bootstrap(ctx)
	require.NoError(n.t, err)
	assert.Equal(n.t, n.data.Data["value"], data)
	require.NoError(n.t, callbacks.Provisioned(n.t.Context()))
}

// provision plays the inspector through a whole run.
func (n *node) provision() *server {
	n.t.Helper()
	server := n.claimed()
	n.install(server.deploy().Client)
	n.awaitProvisioned()
	return server
}

func (n *node) remove() {
	n.t.Helper()
	n.delete(n.machine)
	n.awaitGone(n.machine)
}
