package fleet

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/server/certs"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

const (
	timeout   = 8 * time.Minute
	namespace = metav1.NamespaceDefault
	// createWidth is how many objects the testEnv creates at a time.
	createWidth = 16
)

// testEnv is a control plane with one Cluster, and its servers.
type testEnv struct {
	t        testing.TB
	env      *testenv.Env
	replicas []*replica
	servers  []*server
	owners   []*clusterv1.Machine
	ipxeCA   []byte
	// inspector, if set, is the directory with a base image, and all hosts boot from virtual media.
	inspector string
	// pause may hold a server up at one of its steps.
	pause func(ctx context.Context, step string)
}

func newTestEnv(t testing.TB, servers int) *testEnv {
	s := &testEnv{t: t, env: testenv.Start(t), pause: func(context.Context, string) {}}
	// A limit on the rate would be all that is measured.
	config := *s.env.Config
	config.QPS = -1
	var err error
	s.env.Client, err = client.NewWithWatch(&config, client.Options{Scheme: fixture.Scheme()})
	require.NoError(t, err)
	for i := range servers {
		s.servers = append(s.servers, s.newServer(i))
	}
	s.prepare()
	return s
}

// prepare creates all that is not the provider's: Secrets, a Cluster and a Machine for each server.
func (s *testEnv) prepare() {
	s.create(1, func(int) client.Object {
		return &clusterv1.Cluster{ObjectMeta: named("cluster"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	})
	s.create(1, func(int) client.Object {
		return &corev1.Secret{ObjectMeta: named("bmc-ca"), Data: map[string][]byte{"ca.crt": managertest.CA()}}
	})
	s.create(len(s.servers), func(i int) client.Object {
		v := s.servers[i]
		secret := &corev1.Secret{ObjectMeta: named(v.name + "-bmc"), StringData: map[string]string{"username": bmcUser, "password": bmcPassword}}
		secret.Annotations = map[string]string{infrav1.BMCAddressesAnnotation: v.address.String(), infrav1.BMCCASecretAnnotation: "bmc-ca"}
		return secret
	})
	s.create(len(s.servers), func(i int) client.Object {
		return &corev1.Secret{ObjectMeta: named(machineName(i)), StringData: map[string]string{"value": userData(machineName(i))}}
	})
	s.owners = make([]*clusterv1.Machine, len(s.servers))
	s.create(len(s.servers), func(i int) client.Object {
		s.owners[i] = fixture.Owner(namespace, machineName(i), "cluster")
		return s.owners[i]
	})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
func machineName(i int) string            { return fmt.Sprintf("machine-%04d", i) }

// userData is about as long as a kubeadm worker's.
func userData(machine string) string { return fmt.Sprintf("%-2000s", "#cloud-config of "+machine) }

func (s *testEnv) create(n int, object func(i int) client.Object) {
	var group errgroup.Group
	group.SetLimit(createWidth)
	for i := range n {
		group.Go(func() error { return s.env.Client.Create(s.t.Context(), object(i)) })
	}
	require.NoError(s.t, group.Wait())
}

// start adds a replica. The first is waited for until it leads.
func (s *testEnv) start() *replica {
	r := startReplica(s.t, s.env, len(s.replicas))
	if s.replicas = append(s.replicas, r); len(s.replicas) == 1 {
		require.Eventually(s.t, r.leads, timeout, 50*time.Millisecond)
		var secret corev1.Secret
		require.NoError(s.t, s.env.Client.Get(s.t.Context(), client.ObjectKey{Namespace: testenv.ManagerNamespace, Name: certs.SecretName}, &secret))
		s.ipxeCA = secret.Data[certs.IPXECAKey]
	}
	return r
}

// cutLeaseShort spares a test the wait for a dead leader's lease. A leader whose own
// lease was short could lose it on a busy machine.
func (s *testEnv) cutLeaseShort() {
	var leases coordinationv1.LeaseList
	require.NoError(s.t, s.env.Client.List(s.t.Context(), &leases, client.InNamespace(testenv.ManagerNamespace)))
	require.Len(s.t, leases.Items, 1)
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"leaseDurationSeconds": 1}}`))
	require.NoError(s.t, s.env.Client.Patch(s.t.Context(), &leases.Items[0], patch))
}

// awaitLease returns when a replica became the leader, once one has since a time.
func (s *testEnv) awaitLease(since time.Time) (acquired time.Time) {
	require.Eventually(s.t, func() bool {
		var leases coordinationv1.LeaseList
		if s.env.Client.List(s.t.Context(), &leases, client.InNamespace(testenv.ManagerNamespace)) != nil || len(leases.Items) != 1 {
			return false
		}
		lease := leases.Items[0].Spec
		acquired = lease.AcquireTime.Time
		return ptr.Deref(lease.HolderIdentity, "") != "" && acquired.After(since)
	}, timeout, 50*time.Millisecond)
	return acquired
}

func (s *testEnv) createHosts() {
	s.create(len(s.servers), func(i int) client.Object {
		v := s.servers[i]
		host := &infrav1.PhysicalHost{ObjectMeta: named(v.name), Spec: infrav1.PhysicalHostSpec{RedfishConnection: infrav1.RedfishConnection{
			Address: v.bmcURL, CredentialsSecretRef: v.name + "-bmc", CABundleSecretRef: "bmc-ca",
		}}}
		if s.inspector != "" {
			host.Spec.BootMethod = infrav1.BootMethodVirtualMedia
		}
		return host
	})
}

// createMachines creates those of the Machines from first up to end.
func (s *testEnv) createMachines(first, end int) {
	s.create(end-first, func(i int) client.Object {
		owner := s.owners[first+i]
		machine := fixture.Machine(namespace, owner.Name)
		machine.Spec.InspectionImageURL = cmp.Or(s.inspector, machine.Spec.InspectionImageURL)
		machine.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, clusterv1.GroupVersion.WithKind("Machine"))}
		return machine
	})
}

// enroll returns the time from the creation of the first host until all are Available.
func (s *testEnv) enroll() time.Duration {
	return s.timeUntil(&infrav1.PhysicalHostList{}, len(s.servers), isAvailable, s.createHosts)
}

// provision creates every machine, and returns the time until n are Provisioned.
func (s *testEnv) provision(n int) time.Duration {
	return s.timeUntil(&infrav1.Beskar7MachineList{}, n, s.isProvisioned, func() { s.createMachines(0, len(s.owners)) })
}

// release deletes every machine, and returns the time until all hosts are erased and Available.
func (s *testEnv) release() time.Duration {
	took := s.timeUntil(&infrav1.PhysicalHostList{}, len(s.servers), isErased, func() {
		require.NoError(s.t, s.env.Client.DeleteAllOf(s.t.Context(), &infrav1.Beskar7Machine{}, client.InNamespace(namespace)))
	})
	for _, v := range s.servers {
		require.Zero(s.t, v.Content(osDisk), "the disk of %s", v.name)
	}
	return took
}

func isErased(host runtime.Object) bool {
	return isAvailable(host) && meta.IsStatusConditionTrue(host.(*infrav1.PhysicalHost).Status.Conditions, infrav1.HostCleanedCondition)
}

func isAvailable(host runtime.Object) bool {
	return host.(*infrav1.PhysicalHost).Status.State == infrav1.StateAvailable
}

func (s *testEnv) isProvisioned(object runtime.Object) bool {
	machine := object.(*infrav1.Beskar7Machine)
	if machine.Status.Phase == infrav1.PhaseFailed {
		s.t.Errorf("%s has failed: %v", machine.Name, machine.Status.Conditions)
	}
	return machine.Status.Phase == infrav1.PhaseProvisioned
}

// timeUntil calls act, and returns the time from then until n objects of a kind are done.
func (s *testEnv) timeUntil(kind client.ObjectList, n int, done func(runtime.Object) bool, act func(), only ...client.ListOption) (took time.Duration) {
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout*time.Duration(1+n/1000))
	defer cancel()
	open := func() (watch.Interface, error) {
		return s.env.Client.Watch(ctx, kind, append([]client.ListOption{&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}}, only...)...)
	}
	events, err := open()
	require.NoError(s.t, err)
	finished, start := map[string]bool{}, time.Now()
	var watching sync.WaitGroup
	watching.Go(func() {
		// The API server ends a watch that lags.
		for ; err == nil; events, err = open() {
			for event := range events.ResultChan() {
				if object, ok := event.Object.(client.Object); ok && done(object) {
					finished[object.GetName()] = true
				}
				if took = time.Since(start); len(finished) >= n || s.t.Failed() {
					return
				}
			}
		}
	})
	act()
	watching.Wait()
	require.Len(s.t, finished, n, "not all were done after %s: %v", took, err)
	return took
}
