package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

var workers = placement.Group{APIGroup: clusterv1.GroupVersion.Group, Kind: "MachineDeployment", Name: "workers"}

func joinWorkers(m *clusterv1.Machine) {
	m.Labels = map[string]string{clusterv1.MachineDeploymentNameLabel: workers.Name}
	m.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: "set-of-" + m.Name, Controller: new(true)}}
}

// newWorker makes the machine one of the workers, from the template own.
func newWorker(t *testing.T) *harness {
	g := newHarness(t)
	g.Edit(g.Owner, func() { joinWorkers(g.Owner) })
	g.annotateMachine(clusterv1.TemplateClonedFromNameAnnotation, "own")
	return g
}

func (g *harness) addWorker(name string, change func(*clusterv1.Machine)) *clusterv1.Machine {
	m := fixture.Owner("ns", name, g.cluster.Name)
	joinWorkers(m)
	m.Finalizers = []string{clusterv1.MachineFinalizer}
	change(m)
	require.NoError(g.t, g.Client.Create(g.t.Context(), m))
	return m
}

func (g *harness) addReusingTemplate(name string) {
	require.NoError(g.t, g.Client.Create(g.t.Context(), &infrav1.Beskar7MachineTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Spec: infrav1.Beskar7MachineTemplateSpec{NodeReuse: true},
	}))
}

// knowsDeployments is a client that can find the version of a MachineDeployment.
type knowsDeployments struct{ client.Client }

func (knowsDeployments) RESTMapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{clusterv1.GroupVersion})
	mapper.Add(clusterv1.GroupVersion.WithKind(workers.Kind), meta.RESTScopeNamespace)
	return mapper
}

func (g *harness) reserve(cluster string, clusterUID, hostUID types.UID) {
	g.Edit(g.Host, func() {
		(&placement.Reservation{For: workers, Cluster: cluster, ClusterUID: clusterUID, Host: hostUID}).Store(g.Host)
	})
}

func (g *harness) claimed() string {
	for host, consumer := range g.consumers() {
		if consumer == g.Machine.Name {
			return host
		}
	}
	return ""
}

func TestAHostInMaintenanceIsNotClaimed(t *testing.T) {
	g := newHarness(t)
	g.free()
	g.staleHosts = []client.Object{g.Host.DeepCopy()}
	g.Edit(g.Host, func() { g.Host.Spec.Maintenance = true })
	g.pass()
	assert.Empty(t, g.claimed(), "the cache has yet to show it")

	g.staleHosts = nil
	g.pass()
	assert.Regexp(t, "hosts in maintenance: 1.*Host h is in maintenance", g.expect(infrav1.PhasePending, infrav1.WaitingForPhysicalHostReason))
}

func TestAClaimByNameWaitsForMaintenanceAndReservations(t *testing.T) {
	for why, bar := range map[string]func(*infrav1.PhysicalHost){
		"is in maintenance": func(h *infrav1.PhysicalHost) { h.Spec.Maintenance = true },
		"is reserved":       (&placement.Reservation{For: workers}).Store,
	} {
		g := newHarness(t)
		g.Edit(g.Host, func() { bar(g.Host) })
		g.pass()
		g.pass()
		assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.PhysicalHostAssociationFailedReason), why)
		assert.Empty(t, g.asked())
	}
}

func TestMaintenanceLeavesThePresentMachineAlone(t *testing.T) {
	g := newHarness(t)
	g.pass()
	g.Edit(g.Host, func() { g.Host.Spec.Maintenance = true })
	g.setHost(reported(oneDisk(wire.FeatureErase)))
	g.pass()
	g.provision()
	g.pass()
	g.expect(infrav1.PhaseProvisioned, clusterv1.ReadyReason)

	g.Delete(g.Machine)
	g.done = true
	g.pass()
	assert.True(t, g.machineGone())
	assert.NotNil(t, ownership.JobOf(g.Host), "it is erased as usual")
}

func TestWhichReleaseReservesTheHost(t *testing.T) {
	for name, tc := range map[string]struct {
		reusing            string
		replicas           int64
		outdated, reserved bool
	}{
		"the old template asks":    {reusing: "own", replicas: 2, reserved: true},
		"the new template asks":    {reusing: "next", replicas: 2, reserved: true},
		"another template asks":    {reusing: "other", replicas: 2},
		"a scale-down":             {reusing: "own", replicas: 1},
		"a rollout with a surge":   {reusing: "own", replicas: 1, outdated: true, reserved: true},
		"the deployment is absent": {reusing: "own"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newWorker(t)
			g.r.client = knowsDeployments{g.Client}
			g.addReusingTemplate(tc.reusing)
			g.addWorker("peer", func(m *clusterv1.Machine) {
				if m.Spec.ProviderID = "b7://ns/peer"; tc.outdated {
					m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineUpToDateCondition, Status: metav1.ConditionFalse}}
				}
			})
			if tc.replicas > 0 {
				deployment := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": tc.replicas}}}
				require.NoError(t, unstructured.SetNestedField(deployment.Object, "next", "spec", "template", "spec", "infrastructureRef", "name"))
				deployment.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(workers.Kind))
				deployment.SetNamespace("ns")
				deployment.SetName(workers.Name)
				require.NoError(t, g.Client.Create(t.Context(), deployment))
			}
			g.Edit(g.Host, func() { g.Host.Spec.Cleaning = &infrav1.Cleaning{Mode: infrav1.CleaningFull} })
			g.setHost(reported(oneDisk(wire.FeatureErase)))
			g.pass()
			g.provision()
			g.Delete(g.Machine)
			g.done = true
			g.pass()

			require.True(t, g.machineGone())
			want, erase := (*placement.Reservation)(nil), infrav1.CleaningFull
			if tc.reserved {
				want, erase = &placement.Reservation{For: workers, Cluster: "c", ClusterUID: g.cluster.UID, Host: g.Host.UID, Erase: erase}, infrav1.CleaningOSDisk
			}
			assert.Equal(t, want, placement.Reserved(g.Host))
			assert.Equal(t, erase, ptr.Deref(ownership.JobOf(g.Host), ownership.Job{}).Cleaning)
			assert.Equal(t, erase, installs.Of(g.Host).Owes)
		})
	}
}

func TestWhoWaitsForAReservedHost(t *testing.T) {
	erasing := func(g *harness) {
		g.Edit(g.Host, func() {
			ownership.StoreJob(g.Host, ownership.NewJob(g.Host, ownership.Observed(g.Host), infrav1.CleaningOSDisk, ""))
		})
	}
	for name, tc := range map[string]struct {
		change      func(*harness)
		gets, waits string
	}{
		"it is free":                 {change: func(*harness) {}, gets: "h"},
		"it is another cluster's":    {change: func(g *harness) { g.reserve("other", "old", "old") }, gets: "a-spare"},
		"it is an earlier cluster's": {change: func(g *harness) { g.reserve("c", "old", g.Host.UID) }, gets: "a-spare"},
		"it has been moved":          {change: func(g *harness) { g.reserve("c", "old", "old") }, gets: "h"},
		"it is being erased":         {change: erasing, waits: "is being erased"},
		"it is in Error":             {change: func(g *harness) { g.SetState(infrav1.StateError) }, waits: "set spec.maintenance"},
		"its old machine is being drained": {change: func(g *harness) {
			g.addReusingTemplate("own")
			g.Delete(g.addWorker("old", func(*clusterv1.Machine) {}))
			g.Edit(g.Host, func() { g.Host.Annotations = nil; fixture.Claim(g.Host, fixture.Machine("ns", "old")) })
		}, waits: "is being released"},
		"it is in maintenance": {change: func(g *harness) { g.Edit(g.Host, func() { g.Host.Spec.Maintenance = true }) }, gets: "a-spare"},
		"it no longer matches": {change: func(g *harness) {
			g.Edit(g.Machine, func() {
				g.Machine.Spec.HostSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "new"}}
			})
		}, gets: "a-spare"},
		"an older machine waits already": {change: func(g *harness) { erasing(g); g.addWorker("a", func(*clusterv1.Machine) {}) }, gets: "a-spare"},
		"the machine is of another group": {change: func(g *harness) {
			g.Edit(g.Owner, func() { g.Owner.Labels[clusterv1.MachineDeploymentNameLabel] = "others" })
			g.Delete(&infrav1.PhysicalHost{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a-spare"}})
		}, waits: "is reserved for the next machine of MachineDeployment workers"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newWorker(t)
			g.free()
			g.reserve(g.cluster.Name, g.cluster.UID, g.Host.UID)
			g.addHost("a-spare", infrav1.StateAvailable, func(h *infrav1.PhysicalHost) { h.Labels = map[string]string{"pool": "new"} })
			tc.change(g)
			g.pass()
			assert.Equal(t, tc.gets, g.claimed())
			if tc.waits != "" {
				assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForPhysicalHostReason), tc.waits)
			}
		})
	}
}

func TestAReleaseThatTheCacheLacksIsReadFromTheAPIServer(t *testing.T) {
	g := newWorker(t)
	g.SetState(infrav1.StateReady)
	g.r.cache, g.r.Hosts = fake.NewClientBuilder().WithScheme(g.Client.Scheme()).WithObjects(g.Host.DeepCopy()).Build(), patcher.New(g.Client)
	require.NoError(t, g.r.Hosts.Edit(t.Context(), g.Host, func() {
		g.Host.Spec.ConsumerRef = nil
		(&placement.Reservation{For: workers}).Store(g.Host)
	}))
	hosts, err := (&pass{reconciler: g.r, machine: g.Machine}).allHosts(t.Context())
	require.NoError(t, err)
	assert.NotNil(t, placement.Reserved(&hosts[0]))
}

func TestAReusedHostKeepsItsDataDiskFromAWrongNameAndStaysReserved(t *testing.T) {
	for contents, fails := range map[string]bool{"xfs": true, "blank": false} {
		g, report := newWorker(t), oneDisk(wire.FeatureErase)
		report.Disks[0].Contents = contents
		report.Disks = append(report.Disks, wire.Disk{Name: "sdb", SerialNumber: "OS", SizeGB: 100, Contents: "blank"})
		g.Edit(g.Machine, func() { g.Machine.Spec.TargetDisk = "sda" })
		g.Annotate(infrav1.OSDiskAnnotation, `{"name":"sda","serialNumber":"OS","sizeGB":100}`)
		g.reserve(g.cluster.Name, g.cluster.UID, g.Host.UID)
		g.setHost(reported(report))
		g.pass()
		assert.Equal(t, fails, g.Machine.Status.FailureCause == infrav1.CauseConfiguration, contents)
		assert.Equal(t, fails, g.request() == "", contents)

		g.Delete(g.Machine)
		g.done = true
		g.pass()
		assert.NotNil(t, placement.Reserved(g.Host))
	}
}

func TestOnlyAControlPlanesMachineLeavesAZoneWithNoHost(t *testing.T) {
	for name, tc := range map[string]struct {
		worker     bool
		change     func(*infrav1.PhysicalHost)
		gets, zone string
	}{
		"its zone has a host":    {change: func(*infrav1.PhysicalHost) {}, gets: "h", zone: "rack-2"},
		"its zone has none":      {change: func(h *infrav1.PhysicalHost) { h.Spec.Maintenance = true }, gets: "a-spare", zone: "rack-1"},
		"a worker's zone is set": {change: func(h *infrav1.PhysicalHost) { h.Spec.Maintenance = true }, worker: true, zone: "rack-2"},
		"its zone will have one": {zone: "rack-2", change: func(h *infrav1.PhysicalHost) {
			ownership.StoreJob(h, ownership.NewJob(h, ownership.Observed(h), infrav1.CleaningOSDisk, ""))
		}},
	} {
		g := newWorker(t)
		g.free()
		g.Edit(g.Owner, func() {
			if g.Owner.Spec.FailureDomain = "rack-2"; !tc.worker {
				g.Owner.OwnerReferences[0].APIVersion, g.Owner.OwnerReferences[0].Kind = "controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane"
			}
		})
		g.Edit(g.Host, func() { g.Host.Labels = map[string]string{infrav1.ZoneLabel: "rack-2"}; tc.change(g.Host) })
		g.addHost("a-spare", infrav1.StateAvailable, func(h *infrav1.PhysicalHost) { h.Labels = map[string]string{infrav1.ZoneLabel: "rack-1"} })
		// The second round is after a crash, or after the control plane has undone the change.
		for range 2 {
			g.pass()
			assert.Equal(t, tc.gets, g.claimed(), name)
			g.Edit(g.Owner, func() {
				assert.Equal(t, tc.zone, g.Owner.Spec.FailureDomain, name)
				g.Owner.Spec.FailureDomain = "rack-2"
			})
		}
	}
}
