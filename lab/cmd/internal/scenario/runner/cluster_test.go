package runner

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/provider/config"
)

const site, loaded = "cluster: {name: site}", "workload: {cluster: site}"

// fakeSite is the API of the workload cluster site. The fakeLab's lock guards it.
type fakeSite struct {
	down   bool
	nodes  []corev1.Node
	writes map[string]string
	record json.RawMessage
}

func node(host, version string, ready corev1.ConditionStatus) (n corev1.Node) {
	n.UID, n.Spec.ProviderID = types.UID(host), "b7://default/"+host
	n.Status.NodeInfo.BootID, n.Status.NodeInfo.KubeletVersion = "first", version
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	return n
}

func (f *fakeLab) ClusterManifest(_ context.Context, cluster lab.Cluster) ([]byte, error) {
	template, err := config.FS.ReadFile("templates/cluster-template.yaml")
	require.NoError(f.t, err)
	f.do(func() {
		f.asked = cluster
		const kubeconfig = `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u}], clusters: [{name: c, cluster: {server: "http://127.0.0.1:6443"}}]}`
		secret := &corev1.Secret{ObjectMeta: named(cluster.Name + "-kubeconfig"), Data: map[string][]byte{"value": []byte(kubeconfig)}}
		require.NoError(f.t, client.IgnoreAlreadyExists(f.cluster.Create(f.t.Context(), secret)))
	})
	return objectyaml.Substitute(template, map[string]string{
		"CLUSTER_NAME": cluster.Name, "KUBERNETES_VERSION": "v1.33.4", "CONTROL_PLANE_ENDPOINT_HOST": "127.0.0.1",
		"CONTROL_PLANE_MACHINE_COUNT": fmt.Sprint(cluster.ControlPlanes), "WORKER_MACHINE_COUNT": fmt.Sprint(cluster.Workers),
		"BESKAR7_INSPECTION_IMAGE_URL": "i", "BESKAR7_TARGET_IMAGE_URL": "old", "BESKAR7_TARGET_IMAGE_DIGEST": "old",
	})
}

// dial answers one request, in memory.
func (f *fakeLab) dial(context.Context, string, string) (conn net.Conn, err error) {
	if f.do(func() { err = map[bool]error{true: errBroken}[f.site.down] }); err != nil {
		return nil, err
	}
	conn, server := net.Pipe()
	context.AfterFunc(f.t.Context(), func() { _ = server.Close() }) // The client may never use it.
	go func() {
		defer server.Close()
		request, err := http.ReadRequest(bufio.NewReader(server))
		if err != nil {
			return
		}
		body, _ := io.ReadAll(request.Body)
		reply := httptest.NewRecorder()
		reply.Header().Set("Content-Type", "application/json")
		f.do(func() { _ = json.NewEncoder(reply).Encode(f.site.answer(request.Method+" "+request.URL.Path, body)) })
		response := reply.Result()
		defer response.Body.Close()
		_ = response.Write(server)
	}()
	return conn, nil
}

func (s *fakeSite) answer(request string, body []byte) any {
	switch {
	case request == "GET /apis/"+clusterv1.GroupVersion.String():
		return metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "machines", Kind: "Machine", Namespaced: true}}}
	case strings.HasSuffix(request, "/nodes"):
		return corev1.NodeList{Items: s.nodes}
	case strings.HasSuffix(request, "/pods"):
		return corev1.PodList{Items: []corev1.Pod{{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "etcd"}}}}}}
	case strings.HasSuffix(request, "/put"):
		s.record = body
	case strings.HasSuffix(request, "/range") && s.record != nil:
		return map[string]any{"kvs": []any{s.record}}
	case strings.HasPrefix(request, "PATCH"):
		stored := corev1.ConfigMap{Data: s.writes}
		_ = json.Unmarshal(body, &stored)
		s.writes = stored.Data
		return stored
	}
	return struct{}{}
}

// clusterFactCases maps each step to what is actual, or to "" if it holds. The cluster has had an
// outage of 10 s, in which it lost its first write, and host-1 has rebooted.
var clusterFactCases = map[string]string{
	"host: host-0, node: Ready":       "",
	"host: host-1, node: Ready":       "node: NotReady",
	"host: host-2, node: Ready":       "node: None",
	"cluster: site, apiAnswers: true": "",
	"cluster: site, nodes: 3":         "nodes: 2",
	"cluster: site, nodesReady: 2":    "nodesReady: 1",
	"cluster: site, nodesRebooted: 0": "nodesRebooted: 1",
	"cluster: site, version: current": "version: mixed",
	"cluster: site, settled: true":    "settled: false",
	"cluster: site, managedBy: site":  "managedBy: mgmt",
	"cluster: site, data: kept":       "data: lost",
	"cluster: site, lostWrites: 0":    "lostWrites: 1",
	"cluster: site, maxOutage: 11s":   "",
	"cluster: site, maxOutage: 10s":   "maxOutage: 10.5s",
}

func TestFactsOfACluster(t *testing.T) {
	for facts, actual := range clusterFactCases {
		simulate(t, facts, func(t *testing.T, f *fakeLab) {
			f.site.nodes = []corev1.Node{node("host-0", "v1.34.3", corev1.ConditionTrue), node("host-1", "v1.33.4", corev1.ConditionUnknown)}
			f.after(1100*time.Millisecond, func() {
				f.site.down, f.site.record, f.site.nodes[1].Status.NodeInfo.BootID = true, nil, "second"
				delete(f.site.writes, "1")
			})
			f.after(11100*time.Millisecond, func() { f.site.down = false })
			f.after(12*time.Second, func() { f.record(console("host-0", "back")) })
			result := f.run(site, loaded, "expect: {cluster: site, nodesRebooted: 0, lostWrites: 0, maxOutage: 1s, data: kept}",
				"wait: {cluster: site, apiAnswers: false}", "wait: {host: host-0, console: back}", "expect: {"+facts+"}")
			if actual == "" {
				requirePassed(t, result)
			} else {
				requireFailed(t, result, "mine.yaml:7: ")
				assert.Contains(t, result.Failure, "actual:   "+actual)
			}
			assert.False(t, f.has(&clusterv1.Cluster{ObjectMeta: named("site")}))
		})
	}
}

func (f *fakeLab) field(apiVersion, kind, name string, path ...string) any {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	object.SetNamespace(metav1.NamespaceDefault)
	object.SetName(name)
	if !f.has(object) {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value
}

func TestARolloutKeepsTheTemplatesFieldsAndIsCleanedUp(t *testing.T) {
	simulate(t, "upgrade", func(t *testing.T, f *fakeLab) {
		plane := func(path ...string) any {
			return f.field("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane", "site", path...)
		}
		template := &infrav1.Beskar7MachineTemplate{}
		f.when("started clean up", func() {
			assert.Equal(t, []any{"v1.34.3", int64(3)}, []any{plane("spec", "version"), plane("spec", "replicas")})
			workers := &clusterv1.MachineDeployment{ObjectMeta: named("site-workers")}
			require.True(t, f.has(workers))
			assert.Equal(t, []any{"v1.34.3", int32(1)}, []any{workers.Spec.Template.Spec.Version, *workers.Spec.Replicas})
			for _, name := range []any{plane("spec", "machineTemplate", "spec", "infrastructureRef", "name"), workers.Spec.Template.Spec.InfrastructureRef.Name} {
				template.ObjectMeta = named(name.(string))
				require.True(t, f.has(template))
				spec := template.Spec.Template.Spec
				assert.Equal(t, []string{"new", "/dev/vdb"}, []string{spec.TargetImageURL, spec.TargetDisk})
			}
		})
		requirePassed(t, f.run("cluster: {name: site, workers: 1, os: kubeadm-previous, spec: {targetDisk: /dev/vdb}}",
			"scale: {cluster: site, controlPlanes: 3}", "upgrade: {cluster: site}"))
		assert.Equal(t, lab.Cluster{Name: "site", ControlPlanes: 1, Workers: 1, OS: lab.OSKubeadmPrevious}, f.asked)
		assert.False(t, f.has(template))
		assert.Nil(t, plane("spec"))
	})
}

func TestAClusterStep(t *testing.T) {
	simulate(t, "takes simulated hosts if there are any", func(t *testing.T, f *fakeLab) {
		f.hosts["host-2"].Simulated = true
		requirePassed(t, f.run(site))
		assert.True(t, f.asked.Simulated)
		requireFailed(t, f.run("cluster: {name: site, workers: 1}"), "needs 2 hosts, and 1 of that kind are free")
		requirePassed(t, f.run("cluster: {name: site, workers: 1, hosts: vms}"))
		f.create(&infrav1.PhysicalHost{ObjectMeta: named("host-0"), Spec: infrav1.PhysicalHostSpec{Maintenance: true}})
		requireFailed(t, f.run("cluster: {name: site, spare: 1, hosts: vms}"), "needs 2 hosts, and 1 of that kind are free")
	})
	simulate(t, "leaves a cluster of the user's alone", func(t *testing.T, f *fakeLab) {
		theirs := &clusterv1.Cluster{ObjectMeta: named("site")}
		f.create(theirs)
		requireFailed(t, f.run(site), "a Cluster named site exists")
		requireFailed(t, f.run("cluster: {name: mine}", "init: {cluster: mine}", "move: {to: mine}"), "the Cluster site would be moved too")
		assert.True(t, f.has(theirs))
	})
	simulate(t, "ends only the maintenance that began during it", func(t *testing.T, f *fakeLab) {
		theirs, remediated := &infrav1.PhysicalHost{ObjectMeta: named("host-0")}, &infrav1.PhysicalHost{ObjectMeta: named("host-1")}
		theirs.Spec.Maintenance = true
		f.create(theirs, remediated)
		f.when("started clean up", func() {
			remediated.Spec.Maintenance = true
			assert.NoError(t, f.cluster.Update(t.Context(), remediated))
		})
		requirePassed(t, f.run(site))
		assert.Equal(t, []bool{true, false}, []bool{f.object("host-0").Spec.Maintenance, f.object("host-1").Spec.Maintenance})
	})
	simulate(t, "is left as it is after half a move", func(t *testing.T, f *fakeLab) {
		f.exec = func(context.Context, lab.Command) (int, error) { return 1, nil }
		requireFailed(t, f.run(site, "init: {cluster: site}", "move: {to: site}"), "the move has not ended")
		assert.True(t, f.has(&clusterv1.Cluster{ObjectMeta: named("site")}))
	})
}

func TestAPickedHostIsTheOneThatHasTheRole(t *testing.T) {
	simulate(t, "roles", func(t *testing.T, f *fakeLab) {
		for host, labels := range map[string]map[string]string{
			"host-0": {clusterv1.ClusterNameLabel: "another"},
			"host-1": {clusterv1.ClusterNameLabel: "site", clusterv1.MachineControlPlaneLabel: ""},
			"host-2": {clusterv1.ClusterNameLabel: "site"},
		} {
			machine := &clusterv1.Machine{ObjectMeta: named("on-" + host), Spec: clusterv1.MachineSpec{ProviderID: "b7://default/" + host}}
			machine.Labels = labels
			f.create(machine)
		}
		f.power("host-2", journal.On)
		requirePassed(t, f.run(site, "pick: {as: w, cluster: site, role: worker}", "pick: {as: c, cluster: site, role: control-plane}",
			"expect: {host: w, power: On}", "fault: {kind: bmc-kill, host: c}", "heal: {host: c}"))
		assert.Equal(t, []string{"fault bmc-kill host-1", "heal bmc-kill host-1"}, f.changes)
	})
}
