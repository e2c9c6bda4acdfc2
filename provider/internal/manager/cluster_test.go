package manager_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
)

// startCluster runs a manager over a Cluster and its Beskar7Cluster, with no
// endpoint, and returns once the controller has seen them.
func startCluster(t *testing.T) (*clusterv1.Cluster, *infrav1.Beskar7Cluster) {
	t.Helper()
	name := metav1.ObjectMeta{Namespace: env.Namespace(t), Name: "c"}
	managertest.Start(t, env.ManagerConfig, managertest.Options(t, name.Namespace))
	owner := &clusterv1.Cluster{ObjectMeta: name, Spec: clusterv1.ClusterSpec{
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{
			APIGroup: infrav1.GroupVersion.Group, Kind: infrav1.Beskar7ClusterKind, Name: name.Name,
		},
	}}
	require.NoError(t, env.Client.Create(t.Context(), owner))
	cluster := &infrav1.Beskar7Cluster{ObjectMeta: name}
	require.NoError(t, env.Client.Create(t.Context(), cluster))
	edit(t, cluster, func() {
		cluster.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, clusterv1.GroupVersion.WithKind("Cluster"))}
	})
	eventually(t, cluster, func(c *assert.CollectT) {
		assert.Equal(c, infrav1.ControlPlaneEndpointNotSetReason, conditions.GetReason(cluster, clusterv1.ReadyCondition))
	})
	return owner, cluster
}

func waitUntilGone(t *testing.T, obj client.Object) {
	t.Helper()
	require.Eventually(t, func() bool {
		return apierrors.IsNotFound(env.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
	}, timeout, tick)
}

func TestClusterReportsTheEndpointInEffect(t *testing.T) {
	t.Parallel()
	owner, cluster := startCluster(t)
	assert.Contains(t, cluster.Finalizers, infrav1.Beskar7ClusterFinalizer)
	assert.Nil(t, cluster.Status.Initialization.Provisioned)
	waitFor := func(want clusterv1.APIEndpoint) {
		eventually(t, cluster, func(c *assert.CollectT) { assert.Equal(c, want, cluster.Status.ControlPlaneEndpoint) })
		assert.Equal(t, want.IsValid(), cluster.Status.Ready)
		assert.Equal(t, want.IsValid(), conditions.IsTrue(cluster, infrav1.ControlPlaneEndpointReadyCondition))
		assert.Equal(t, want.IsValid(), conditions.IsTrue(cluster, clusterv1.ReadyCondition))
		assert.Equal(t, new(true), cluster.Status.Initialization.Provisioned)
	}

	edit(t, cluster, func() { cluster.Spec.ControlPlaneEndpoint.Host = "127.0.0.2" })
	waitFor(clusterv1.APIEndpoint{Host: "127.0.0.2", Port: 6443})

	edit(t, cluster, func() { cluster.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint{} })
	waitFor(clusterv1.APIEndpoint{})

	edit(t, cluster, func() { cluster.Spec.ControlPlaneEndpoint.Host = "127.0.0.2" })
	edit(t, owner, func() { owner.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "127.0.0.3", Port: 443} })
	waitFor(owner.Spec.ControlPlaneEndpoint)
}

func TestClusterFailureDomainsFollowTheHosts(t *testing.T) {
	t.Parallel()
	_, cluster := startCluster(t)
	hostIn := func(name, zone string) *infrav1.PhysicalHost {
		host := fixture.Host(cluster.Namespace, name)
		host.Labels = map[string]string{infrav1.ZoneLabel: zone}
		require.NoError(t, env.Client.Create(t.Context(), host))
		return host
	}
	zoneless := hostIn("a", "")
	hostIn("b", "rack-2")
	hostIn("c", "rack-2")
	alone := hostIn("d", "rack-1")
	waitFor := func(zones ...string) {
		var want []clusterv1.FailureDomain
		for _, zone := range zones {
			want = append(want, clusterv1.FailureDomain{Name: zone, ControlPlane: new(true)})
		}
		eventually(t, cluster, func(c *assert.CollectT) { assert.Equal(c, want, cluster.Status.FailureDomains) })
	}
	waitFor("rack-1", "rack-2")

	edit(t, zoneless, func() { zoneless.Labels[infrav1.ZoneLabel] = "rack-3" })
	waitFor("rack-1", "rack-2", "rack-3")

	require.NoError(t, env.Client.Delete(t.Context(), alone))
	waitFor("rack-2", "rack-3")
}

func TestAClusterThatIsNotTheManagersToReconcileIsNotWritten(t *testing.T) {
	t.Parallel()
	owner, cluster := startCluster(t)
	external := map[string]string{clusterv1.ManagedByAnnotation: "terraform"}
	versions := map[*infrav1.Beskar7Cluster]string{}
	for _, meta := range []metav1.ObjectMeta{
		{Name: "annotated", Annotations: external, OwnerReferences: cluster.OwnerReferences},
		{Name: "labelled", Labels: external, OwnerReferences: cluster.OwnerReferences},
		{Name: "ownerless"},
	} {
		meta.Namespace = cluster.Namespace
		other := &infrav1.Beskar7Cluster{ObjectMeta: meta}
		require.NoError(t, env.Client.Create(t.Context(), other))
		versions[other] = other.ResourceVersion
	}

	// This one comes last, and takes three passes.
	last := &infrav1.Beskar7Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: "last", OwnerReferences: cluster.OwnerReferences}}
	require.NoError(t, env.Client.Create(t.Context(), last))
	eventually(t, last, func(c *assert.CollectT) { assert.True(c, conditions.Has(last, clusterv1.ReadyCondition)) })
	for other, version := range versions {
		require.NoError(t, env.Client.Get(t.Context(), client.ObjectKeyFromObject(other), other))
		assert.Equal(t, version, other.ResourceVersion, other.Name)
	}
}

func TestPauseHoldsUpAClustersDeletion(t *testing.T) {
	t.Parallel()
	owner, cluster := startCluster(t)
	edit(t, owner, func() { owner.Spec.Paused = new(true) })
	eventually(t, cluster, func(c *assert.CollectT) { assert.True(c, conditions.IsTrue(cluster, clusterv1.PausedCondition)) })

	// Deletion raises the generation, so the condition shows that it has been seen.
	require.NoError(t, env.Client.Delete(t.Context(), cluster))
	eventually(t, cluster, func(c *assert.CollectT) {
		assert.NotNil(c, cluster.DeletionTimestamp)
		assert.Equal(c, cluster.Generation, conditions.Get(cluster, clusterv1.PausedCondition).ObservedGeneration)
	})
	// A later pass finds it still there.
	edit(t, cluster, func() { cluster.Annotations = map[string]string{clusterv1.PausedAnnotation: ""} })
	eventually(t, cluster, func(c *assert.CollectT) {
		assert.Contains(c, conditions.GetMessage(cluster, clusterv1.PausedCondition), clusterv1.PausedAnnotation)
	})

	edit(t, cluster, func() { cluster.Annotations = nil })
	edit(t, owner, func() { owner.Spec.Paused = nil })
	waitUntilGone(t, cluster)
}

func TestAClusterCanBeDeletedAfterItsOwner(t *testing.T) {
	t.Parallel()
	owner, cluster := startCluster(t)
	const other = "example.com/other"
	edit(t, cluster, func() { cluster.Finalizers = append(cluster.Finalizers, other) })
	require.NoError(t, env.Client.Delete(t.Context(), owner))
	require.NoError(t, env.Client.Delete(t.Context(), cluster))
	eventually(t, cluster, func(c *assert.CollectT) {
		assert.Equal(c, []string{other}, cluster.Finalizers)
		assert.Equal(c, infrav1.DeletingReason, conditions.GetReason(cluster, clusterv1.ReadyCondition))
	})
}
