package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func (s *testEnv) addInfraCluster(name string, labels map[string]string) *infrav1.Beskar7Cluster {
	s.t.Helper()
	cluster := &infrav1.Beskar7Cluster{ObjectMeta: s.named(name)}
	cluster.Labels, cluster.Spec.ControlPlaneEndpoint.Host = labels, "127.0.0.2"
	cluster.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(s.cluster, clusterv1.GroupVersion.WithKind("Cluster"))}
	s.create(cluster)
	return cluster
}

// assertUnwritten checks that nothing has changed objects since they were created.
func (s *testEnv) assertUnwritten(objects ...client.Object) {
	s.t.Helper()
	for _, obj := range objects {
		version := obj.GetResourceVersion()
		require.NoError(s.t, s.reread(obj))
		assert.Equal(s.t, version, obj.GetResourceVersion(), "%T %s", obj, obj.GetName())
	}
}

func TestAShardTouchesOnlyItsOwnObjects(t *testing.T) {
	s := newTestEnv(t, func(o *manager.Options) { o.WatchFilter = "east" })
	in := func(shard string) map[string]string {
		return map[string]string{clusterv1.WatchLabel: shard, infrav1.ZoneLabel: "zone-" + shard}
	}
	west := s.register("a-west", func(v *server) { v.host.Labels = in("west") })
	unlabelled := s.addNode("unlabelled")
	westCluster := s.addInfraCluster("west", in("west"))
	elsewhere := fixture.Host(env.Namespace(t), "unwatched")
	elsewhere.Labels = in("east")
	s.create(elsewhere)

	east := s.addServer("east", func(v *server) { v.host.Labels = in("east") })
	assert.Same(t, east, s.addNode("east", func(n *node) { n.machine.Labels = in("east") }).provision())
	cluster := s.addInfraCluster("east", in("east"))
	s.awaitEvent(cluster, infrav1.ControlPlaneEndpointSetReason)
	require.NoError(t, s.reread(cluster))
	assert.Equal(t, []clusterv1.FailureDomain{{Name: "zone-east", ControlPlane: new(true)}}, cluster.Status.FailureDomains)

	s.assertUnwritten(west.host, unlabelled.machine, westCluster, elsewhere)
	assert.Empty(t, west.bmc.Requests())

	s.edit(west.host, func() { west.host.Labels = in("east") })
	s.edit(unlabelled.machine, func() { unlabelled.machine.Labels = in("east") })
	assert.Same(t, west, unlabelled.claimed())
}

func TestAManagerWithNoControllersServesCallbacksAndTouchesNothingElse(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	n := s.addNode("m")
	v.awaitState(inspecting)

	s.opts.Controllers = manager.ControllersNone
	s.restart()
	fresh := s.register("host-1")
	v.inspect()
	require.NoError(t, s.reread(v.host))
	assert.Contains(t, v.host.Annotations, infrav1.InspectionResultRefAnnotation)
	s.assertUnwritten(fresh.host)

	s.opts.Controllers = manager.ControllersAll
	s.restart()
	n.awaitPhase(infrav1.PhaseProvisioning)
}
