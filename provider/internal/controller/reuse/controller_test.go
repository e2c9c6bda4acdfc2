package reuse

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// site starts with a reserved host, whose MachineSet has one node and wants two.
type site struct {
	host    *infrav1.PhysicalHost
	cluster *clusterv1.Cluster
	set     *clusterv1.MachineSet
	member  *clusterv1.Machine
}

func TestWhenAReservationEnds(t *testing.T) {
	const full, nothing = infrav1.CleaningFull, infrav1.CleaningDisabled
	scheme := runtime.NewScheme()
	require.NoError(t, clusterv1.AddToScheme(scheme))
	require.NoError(t, infrav1.AddToScheme(scheme))
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{clusterv1.GroupVersion})
	mapper.Add(clusterv1.GroupVersion.WithKind("MachineSet"), meta.RESTScopeNamespace)
	absent := func(s site) { s.set.Name = "another" }
	moved := func(s site, ago time.Duration) {
		absent(s)
		s.host.UID, s.host.CreationTimestamp = "copy", metav1.NewTime(time.Now().Add(-ago))
	}

	const metadata = infrav1.CleaningMetadata
	original := func(s site) {
		absent(s)
		s.host.Spec.Cleaning.Mode = metadata
		installs.Edit(s.host, func(record *installs.Record) { record.Add(installs.Install{}) })
	}

	for name, tc := range map[string]struct {
		change       func(site)
		ends, held   bool
		erases, owes infrav1.CleaningMode
	}{
		"a machine is missing":           {change: func(site) {}, owes: nothing},
		"it has been scaled down":        {change: func(s site) { s.set.Spec.Replicas = new(int32(1)) }, ends: true, erases: full, owes: full},
		"the node was this host's":       {change: func(s site) { s.set.Spec.Replicas, s.member.Spec.ProviderID = new(int32(1)), "b7://ns/h" }, owes: nothing},
		"the group is gone":              {change: absent, ends: true, erases: full, owes: full},
		"the group is another cluster's": {change: func(s site) { s.set.Spec.ClusterName = "other" }, ends: true, erases: full, owes: full},
		"the group is being deleted": {change: func(s site) {
			s.set.DeletionTimestamp, s.set.Finalizers = new(metav1.Now()), []string{clusterv1.MachineSetFinalizer}
		}, ends: true, erases: full, owes: full},
		"the mode has been narrowed":    {change: func(s site) { absent(s); s.host.Spec.Cleaning = nil }, ends: true, owes: nothing},
		"it is in maintenance":          {change: func(s site) { absent(s); s.host.Spec.Maintenance = true }, owes: nothing},
		"the Cluster is paused":         {change: func(s site) { absent(s); s.cluster.Spec.Paused = new(true) }, owes: nothing},
		"the host has just arrived":     {change: func(s site) { moved(s, time.Minute) }, owes: nothing},
		"a move has taken the Cluster":  {change: func(s site) { absent(s); s.cluster.Name = "another" }, ends: true, owes: full},
		"the Cluster is a later one":    {change: func(s site) { s.cluster.UID = "later" }, ends: true, erases: full, owes: full},
		"the inspector is the original": {change: original, ends: true, erases: metadata, owes: metadata},
		"the original, and no Cluster":  {change: func(s site) { original(s); s.cluster.Name = "another" }, ends: true, held: true, erases: metadata, owes: metadata},
		"its group never arrived":       {change: func(s site) { moved(s, time.Hour) }, ends: true, owes: full},
		"its OS disk is being erased": {change: func(s site) {
			absent(s)
			ownership.StoreJob(s.host, ownership.NewJob(s.host, identity.Identity{}, infrav1.CleaningOSDisk, ""))
		}, erases: infrav1.CleaningOSDisk, owes: nothing},
	} {
		t.Run(name, func(t *testing.T) {
			named := metav1.ObjectMeta{Namespace: "ns", Name: "c"}
			s := site{fixture.Host("ns", "h"), &clusterv1.Cluster{ObjectMeta: named}, &clusterv1.MachineSet{ObjectMeta: named}, fixture.Owner("ns", "m", "c")}
			s.set.Spec.Replicas, s.member.Spec.ProviderID = new(int32(2)), "b7://ns/other"
			s.member.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(s.set, clusterv1.GroupVersion.WithKind("MachineSet"))}
			s.host.UID, s.host.Spec.Cleaning = "uid", &infrav1.Cleaning{Mode: full}
			ownership.RecordRelease(s.host, identity.Identity{}, "")
			(&placement.Reservation{For: placement.GroupOf(s.member), Cluster: "c", Host: s.host.UID, Erase: full}).Store(s.host)
			tc.change(s)

			api := fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(mapper).WithObjects(s.host, s.cluster, s.set, s.member)
			for _, i := range placement.Indexes {
				api.WithIndex(i.Object, i.Name, i.Values)
			}
			c := api.Build()
			r := &reconciler{Config: Config{Hosts: patcher.New(c)}, client: c, events: events.NewFakeRecorder(1)}
			key := client.ObjectKeyFromObject(s.host)
			_, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
			require.NoError(t, err)

			require.NoError(t, c.Get(t.Context(), key, s.host))
			record := installs.Of(s.host)
			assert.Equal(t, tc.ends, placement.Reserved(s.host) == nil)
			assert.Equal(t, tc.erases, ptr.Deref(ownership.JobOf(s.host), ownership.Job{}).Cleaning)
			assert.Equal(t, tc.held, ownership.JobOf(s.host).Failed())
			assert.Equal(t, tc.owes, record.Debt(s.host))
		})
	}
}
