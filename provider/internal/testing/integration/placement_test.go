package integration

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// controlPlaneCRD has no schema, which spares the API server the work of Cluster API's.
const controlPlaneCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kubeadmcontrolplanes.controlplane.cluster.x-k8s.io}
spec:
  group: controlplane.cluster.x-k8s.io
  names: {kind: KubeadmControlPlane, plural: kubeadmcontrolplanes}
  scope: Namespaced
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// addControlPlane gives the Cluster one of one machine, from a template with nodeReuse.
func (s *testEnv) addControlPlane() *unstructured.Unstructured {
	crd := &unstructured.Unstructured{}
	require.NoError(s.t, yaml.Unmarshal([]byte(controlPlaneCRD), crd))
	require.NoError(s.t, client.IgnoreAlreadyExists(env.Client.Create(s.t.Context(), crd)))

	template := &infrav1.Beskar7MachineTemplate{ObjectMeta: s.named("template")}
	template.Spec.NodeReuse, template.Spec.Template.Spec = true, fixture.Machine("", "").Spec
	s.create(template)
	typed := &controlplanev1.KubeadmControlPlane{ObjectMeta: s.named("cp")}
	typed.Spec.Replicas, typed.Spec.MachineTemplate.Spec.InfrastructureRef.Name = new(int32(1)), template.Name
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	require.NoError(s.t, err)
	obj := &unstructured.Unstructured{Object: fields}
	obj.SetGroupVersionKind(controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"))
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, env.Client.Create(s.t.Context(), obj)) })
	s.edit(s.cluster, func() {
		s.cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: obj.GetKind(), Name: obj.GetName()}
		s.cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: infrav1.Beskar7ClusterKind, Name: "c"}
	})
	return obj
}

func TestAControlPlaneFindsAZoneAndKeepsItsDataDisk(t *testing.T) {
	s := newTestEnv(t)
	controlPlane, cluster := s.addControlPlane(), s.addInfraCluster("c", nil)
	spare := s.addServer("spare", func(v *server) { v.host.Labels[infrav1.ZoneLabel], v.host.Spec.Maintenance = "a", true })
	v := s.simulate("used", inMode(infrav1.CleaningFull), func(v *server) { v.host.Labels[infrav1.ZoneLabel] = "b" })
	awaitOffered := func(a, b bool) {
		t.Helper()
		want := []clusterv1.FailureDomain{{Name: "a", ControlPlane: &a}, {Name: "b", ControlPlane: &b}}
		s.await(cluster, func(c *assert.CollectT) { assert.Equal(c, want, cluster.Status.FailureDomains) })
	}
	inZoneA := func(n *node) {
		n.owner.Spec.FailureDomain = "a"
		n.owner.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(controlPlane, controlPlane.GroupVersionKind())}
	}
	awaitOffered(false, true)

	old := v.runNode("old", inZoneA)
	require.NoError(t, s.reread(old.owner))
	assert.Equal(t, "b", old.owner.Spec.FailureDomain)
	s.edit(spare.host, func() { spare.host.Spec.Maintenance = false })
	awaitOffered(true, true)

	v.holdErases()
	old.remove()
	s.delete(old.owner)
	awaitOffered(false, true)
	next := s.addNode("next", inZoneA)
	assert.Contains(t, next.awaitReady(infrav1.WaitingForPhysicalHostReason), "Waiting for host used")
	v.nextErase().end <- errors.New("the disk is slow")
	v.awaitHeld(infrav1.CleaningFailedReason)
	v.with(func() { v.erases = nil })
	v.setCleaning(infrav1.CleaningFull, "again")
	next.awaitProvisioned()
	v.sim.Wait()
	assert.Equal(t, "used", next.machine.Status.Host)
	assert.Equal(t, foreign, v.sim.Content(dataDisk))

	v.holdErases()
	next.remove()
	erase := v.nextErase()
	s.delete(controlPlane)
	v.with(func() { v.erases = nil })
	erase.end <- nil
	s.awaitEvent(v.host, infrav1.ReservationEndedEvent)
	s.eventually(func(c *assert.CollectT) { assert.Equal(c, blank, v.sim.Content(dataDisk)) })
	v.awaitErased()
}
