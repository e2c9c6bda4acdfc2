package manager_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
)

// workloadCluster is a Cluster that has opted in, whose kubeconfig leads to the test's own
// API server. Nodes have no namespace, so the names that a Node may get begin with the test's.
type workloadCluster struct {
	t       *testing.T
	cluster *clusterv1.Cluster
	infra   *infrav1.Beskar7Cluster
}

func nodeOptions(t *testing.T) (manager.Options, string) {
	t.Helper()
	namespace := env.Namespace(t)
	opts := managertest.Options(t, namespace)
	managertest.SupplyCertificate(t, &opts)
	opts.NodeProviderID = true
	return opts, namespace
}

func addWorkloadCluster(t *testing.T, namespace, name string, change func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) workloadCluster {
	t.Helper()
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	w := workloadCluster{t: t, cluster: &clusterv1.Cluster{ObjectMeta: meta}, infra: &infrav1.Beskar7Cluster{ObjectMeta: meta}}
	w.cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: infrav1.Beskar7ClusterKind, Name: name}
	w.create(w.cluster)
	w.infra.Spec.SetNodeProviderID = true
	w.infra.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w.cluster, clusterv1.GroupVersion.WithKind("Cluster"))}
	w.create(w.infra)

	server := &clientcmdapi.Cluster{Server: env.Config.Host, CertificateAuthorityData: env.Config.CAData}
	user := &clientcmdapi.AuthInfo{ClientCertificateData: env.Config.CertData, ClientKeyData: env.Config.KeyData}
	if change != nil {
		change(server, user)
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "c", Contexts: map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "u"}},
		Clusters: map[string]*clientcmdapi.Cluster{"c": server}, AuthInfos: map[string]*clientcmdapi.AuthInfo{"u": user},
	})
	require.NoError(t, err)
	meta.Name += "-kubeconfig"
	w.create(&corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"value": kubeconfig}})
	return w
}

func (w workloadCluster) create(obj client.Object) {
	w.t.Helper()
	require.NoError(w.t, env.Client.Create(w.t.Context(), obj))
}

func (w workloadCluster) unique(name string) string { return w.cluster.Namespace + "-" + name }

// addMachine creates a provisioned machine and its host, as a move does.
func (w workloadCluster) addMachine(name, hostName string) *infrav1.Beskar7Machine {
	w.t.Helper()
	namespace := w.cluster.Namespace
	owner, machine, host := fixture.Owner(namespace, w.unique(name), w.cluster.Name), fixture.Machine(namespace, w.unique(name)), fixture.Host(namespace, w.unique(hostName))
	w.create(owner)
	machine.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, clusterv1.GroupVersion.WithKind("Machine"))}
	machine.Spec.ProviderID = wire.ProviderID(namespace, host.Name)
	w.create(machine)
	fixture.Claim(host, machine)
	w.create(host)
	return machine
}

func (w workloadCluster) addNode(name, providerID string) *corev1.Node {
	w.t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
	w.create(node)
	return node
}

func (w workloadCluster) await(machine *infrav1.Beskar7Machine, reason string) string {
	w.t.Helper()
	eventually(w.t, machine, func(c *assert.CollectT) {
		assert.Equal(c, infrav1.PhaseProvisioned, machine.Status.Phase)
		assert.Equal(c, reason, conditions.GetReason(machine, infrav1.NodeProviderIDReadyCondition), machine.Name)
	})
	assert.True(w.t, conditions.IsTrue(machine, clusterv1.ReadyCondition), "the condition is no part of Ready")
	return conditions.GetMessage(machine, infrav1.NodeProviderIDReadyCondition)
}

func (w workloadCluster) providerID(node *corev1.Node) string {
	w.t.Helper()
	require.NoError(w.t, env.Client.Get(w.t.Context(), client.ObjectKeyFromObject(node), node))
	return node.Spec.ProviderID
}

func TestANodeGetsItsProviderIDAndNoOtherIsChanged(t *testing.T) {
	t.Parallel()
	opts, namespace := nodeOptions(t)
	w := addWorkloadCluster(t, namespace, "c", nil)
	byMachine, byHost, dotted := w.addMachine("m1", "h1"), w.addMachine("m2", "h2"), w.addMachine("m3", "a.rack1")
	late, foreign, preset := w.addMachine("m4", "a.rack2"), w.addMachine("m5", "h5"), w.addMachine("m6", "h6")
	contested := w.addMachine("m7", "h7")
	w.create(fixture.Owner(namespace, w.unique("h7"), w.cluster.Name))
	given := map[*infrav1.Beskar7Machine]*corev1.Node{
		byMachine: w.addNode(byMachine.Name, ""),
		byHost:    w.addNode(w.unique("h2"), ""),
		dotted:    w.addNode(wire.HostName(w.unique("a.rack1")), ""),
		preset:    w.addNode(w.unique("h6"), preset.Spec.ProviderID),
	}
	other := w.addNode(foreign.Name, "other://1")
	untouched := []*corev1.Node{w.addNode(w.unique("h1"), ""), w.addNode(preset.Name, ""), w.addNode(w.unique("h7"), "")}
	managertest.Start(t, env.ManagerConfig, opts)

	assert.Contains(t, w.await(foreign, infrav1.NodeProviderIDMismatchReason), "other://1")
	assert.Contains(t, w.await(contested, infrav1.NodeProviderIDMismatchReason), "Machine "+w.unique("h7"))
	assert.Contains(t, w.await(late, infrav1.NodeNotFoundReason), late.Name)
	for machine := range given {
		w.await(machine, infrav1.NodeProviderIDSetReason)
	}
	// Nothing but the poll finds this one.
	given[late] = w.addNode(wire.HostName(w.unique("a.rack2")), "")
	w.await(late, infrav1.NodeProviderIDSetReason)
	for machine, node := range given {
		assert.Equal(t, machine.Spec.ProviderID, w.providerID(node), node.Name)
	}
	assert.Equal(t, "other://1", w.providerID(other))
	for _, node := range untouched {
		assert.Empty(t, w.providerID(node), node.Name)
	}

	// A Machine that has its Node needs no cluster.
	owner := &clusterv1.Machine{}
	require.NoError(t, env.Client.Get(t.Context(), client.ObjectKeyFromObject(foreign), owner))
	owner.Status.NodeRef.Name = "elsewhere"
	require.NoError(t, env.Client.Status().Update(t.Context(), owner))
	assert.Contains(t, w.await(foreign, infrav1.NodeProviderIDSetReason), "elsewhere")
}

func TestSettingProviderIDsNeedsTheFlagTheFieldAndNoPause(t *testing.T) {
	t.Parallel()
	opts, namespace := nodeOptions(t)
	w := addWorkloadCluster(t, namespace, "c", nil)
	machine, held := w.addMachine("m1", "h1"), w.addMachine("m2", "h2")
	node, heldNode := w.addNode(machine.Name, ""), w.addNode(held.Name, "")
	mirrored := func(want string) {
		eventually(t, w.cluster, func(c *assert.CollectT) {
			assert.Equal(c, want, w.cluster.Annotations[infrav1.SetNodeProviderIDAnnotation])
		})
	}

	opts.NodeProviderID = false
	running := managertest.Start(t, env.ManagerConfig, opts)
	w.await(machine, "")
	w.await(held, "")
	mirrored("true")
	edit(t, w.infra, func() { w.infra.Spec.SetNodeProviderID = false })
	mirrored("")
	running.Stop()
	assert.Empty(t, w.providerID(node), "without the flag")

	opts.NodeProviderID = true
	edit(t, w.cluster, func() { w.cluster.Annotations = map[string]string{infrav1.SetNodeProviderIDAnnotation: "true"} })
	managertest.Start(t, env.ManagerConfig, opts)
	mirrored("")
	assert.Empty(t, w.providerID(node), "with the annotation alone")

	edit(t, w.cluster, func() { w.cluster.Spec.Paused = new(true) })
	eventually(t, machine, func(c *assert.CollectT) { assert.True(c, conditions.IsTrue(machine, clusterv1.PausedCondition)) })
	edit(t, w.infra, func() { w.infra.Spec.SetNodeProviderID = true })
	edit(t, held, func() { metav1.SetMetaDataAnnotation(&held.ObjectMeta, clusterv1.PausedAnnotation, "") })
	eventually(t, w.infra, func(c *assert.CollectT) {
		require.True(c, conditions.IsTrue(w.infra, clusterv1.PausedCondition))
		assert.Equal(c, w.infra.Generation, conditions.Get(w.infra, clusterv1.PausedCondition).ObservedGeneration)
	})
	assert.Empty(t, w.providerID(node), "while the Cluster is paused")

	edit(t, w.cluster, func() { w.cluster.Spec.Paused = nil })
	w.await(machine, infrav1.NodeProviderIDSetReason)
	edit(t, w.infra, func() { w.infra.Spec.SetNodeProviderID = false })
	w.await(machine, "")
	assert.Equal(t, machine.Spec.ProviderID, w.providerID(node))
	assert.Empty(t, w.providerID(heldNode), "while its machine is paused")
}

func TestAnUnusableWorkloadClusterSaysWhy(t *testing.T) {
	t.Parallel()
	opts, namespace := nodeOptions(t)
	opts.MaxConcurrentReconciles = 1
	silent := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(silent.Close)
	reasons := map[*infrav1.Beskar7Machine]string{}
	add := func(name, want string, change func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) workloadCluster {
		w := addWorkloadCluster(t, namespace, name, change)
		reasons[w.addMachine(name, name+"-host")] = want
		return w
	}
	add("plugin", "exec plugin", func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		user.Exec = &clientcmdapi.ExecConfig{Command: "true"}
	})
	add("denied", "HTTP 403", func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Token: env.ManagerConfig.BearerToken}
	})
	w := add("untrusted", "not trusted", func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		server.CertificateAuthorityData = managertest.CA()
	})
	running := managertest.Start(t, env.ManagerConfig, opts)
	for machine, want := range reasons {
		assert.Contains(t, w.await(machine, infrav1.WorkloadClusterUnreachableReason), want)
	}

	w = add("silent", "", func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		*server = clientcmdapi.Cluster{Server: silent.URL, InsecureSkipTLSVerify: true}
	})
	assert.Contains(t, w.await(w.addMachine("next", "next-host"), infrav1.WorkloadClusterUnreachableReason), "within 5s")
	assert.NotContains(t, running.Log(), env.ManagerConfig.BearerToken)
}
