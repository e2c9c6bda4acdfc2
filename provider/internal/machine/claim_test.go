package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc"
	"github.com/beskar7-lab/beskar7/provider/internal/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

// lagging is an API with two free hosts and a machine, whose cache never sees a
// host change.
type lagging struct {
	*fixture.Run
	t      *testing.T
	cached []client.Object
}

func newLagging(t *testing.T) lagging {
	t.Helper()
	l := lagging{t: t, Run: fixture.NewRun(t, fixture.FakeClient(), "ns")}
	l.Release()
	l.SetState(infrav1.StateAvailable)
	other := fixture.Host("ns", "other")
	require.NoError(t, l.Client.Create(t.Context(), other))
	l.EditStatus(other, func() { other.Status.State = infrav1.StateAvailable })
	l.cached = []client.Object{l.Host.DeepCopy(), other}

	cluster := &clusterv1.Cluster{}
	cluster.Namespace, cluster.Name = "ns", l.Owner.Spec.ClusterName
	require.NoError(t, l.Client.Create(t.Context(), cluster))
	l.cached = append(l.cached, cluster)
	return l
}

// reconcile runs one pass in a process that has just started.
func (l lagging) reconcile() {
	l.t.Helper()
	key := client.ObjectKeyFromObject(l.Machine)
	require.NoError(l.t, l.Client.Get(l.t.Context(), key, l.Machine))
	cache := fake.NewClientBuilder().WithScheme(fixture.Scheme()).WithObjects(l.cached...).WithObjects(l.Machine.DeepCopy())
	for _, i := range indexes {
		cache.WithIndex(i.object, i.name, i.values)
	}
	r := &reconciler{
		Config: Config{Hosts: patcher.New(l.Client), BMCs: bmc.NewPool(l.Client, bmc.Proxy{}, ctrl.Log), API: "https://127.0.0.1:1"},
		client: l.Client, live: l.Client, cache: cache.Build(),
		machines: patcher.New(l.Client), tokens: token.Store{Client: l.Client}, events: &events.FakeRecorder{},
	}
	_, err := r.Reconcile(l.t.Context(), ctrl.Request{NamespacedName: key})
	require.NoError(l.t, err)
}

func (l lagging) consumers() map[string]string {
	l.t.Helper()
	var hosts infrav1.PhysicalHostList
	require.NoError(l.t, l.Client.List(l.t.Context(), &hosts))
	consumers := map[string]string{}
	for _, host := range hosts.Items {
		consumers[host.Name] = host.ConsumerName()
	}
	return consumers
}

func TestALaggingCacheNeitherDoublesNorLeaksAClaim(t *testing.T) {
	l := newLagging(t)
	l.reconcile()
	l.reconcile()
	assert.Equal(t, map[string]string{"h": "m", "other": ""}, l.consumers())

	l.Edit(l.Machine, func() { l.Machine.Annotations[infrav1.ForceReleaseAnnotation] = "true" })
	l.Delete(l.Machine)
	l.reconcile()
	assert.Equal(t, map[string]string{"h": "", "other": ""}, l.consumers())
}

func TestTheLoserOfARacePicksAgain(t *testing.T) {
	l := newLagging(t)
	l.Edit(l.Host, func() { fixture.Claim(l.Host, fixture.Machine("ns", "winner")) })
	l.reconcile()
	assert.Equal(t, map[string]string{"h": "winner", "other": "m"}, l.consumers())
}

func TestAMachineDoesNotInheritTheRunOfItsNamesake(t *testing.T) {
	l := newLagging(t)
	cached, earlier := l.cached[0].(*infrav1.PhysicalHost), fixture.Machine("ns", l.Machine.Name)
	earlier.UID = "earlier"
	fixture.Claim(cached, earlier)
	cached.Status.State = infrav1.StateReady

	l.reconcile()
	require.NoError(t, l.Client.Get(t.Context(), client.ObjectKeyFromObject(l.Machine), l.Machine))
	assert.Empty(t, l.Machine.Spec.ProviderID)
}
