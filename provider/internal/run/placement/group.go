// Package placement decides where the machines of a control plane or a MachineDeployment
// go: which hosts are kept for them, and in which zones they can get one.
package placement

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=*,verbs=get
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinedeployments;machinesets,verbs=get
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machinetemplates,verbs=get;list;watch

const controlPlaneAPIGroup = "controlplane.cluster.x-k8s.io"

// Group names what replaces a Machine: a control plane, a MachineDeployment, or a MachineSet
// that has none. It has no UID, which a move would change.
type Group struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// GroupOf returns the zero Group for a Machine that nothing replaces, and for nil.
func GroupOf(machine *clusterv1.Machine) Group {
	if machine == nil || metav1.GetControllerOfNoCopy(machine) == nil {
		return Group{}
	}
	owner := metav1.GetControllerOfNoCopy(machine)
	group := Group{APIGroup: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, Kind: owner.Kind, Name: owner.Name}
	switch deployment := machine.Labels[clusterv1.MachineDeploymentNameLabel]; {
	case group.IsControlPlane():
	case group.APIGroup != clusterv1.GroupVersion.Group || group.Kind != "MachineSet":
		return Group{}
	case deployment != "":
		group.Kind, group.Name = "MachineDeployment", deployment
	}
	return group
}

// IsControlPlane reports whether the group is the object of a control plane provider.
func (g Group) IsControlPlane() bool { return g.APIGroup == controlPlaneAPIGroup }

func (g Group) String() string { return g.Kind + " " + g.Name }

// Movable reports whether a Machine's failure domain is only its control plane's guess at
// where there is a host. Any other Machine's was chosen by a person.
func Movable(machine *clusterv1.Machine) bool {
	return GroupOf(machine).IsControlPlane() && machine.Spec.FailureDomain != ""
}

// Desired is what a group's spec asks for.
type Desired struct {
	Replicas int
	// MaxSurge is known only of a control plane.
	MaxSurge int
	// Template names the Beskar7MachineTemplate of new machines.
	Template string
	// Cluster names the group's. It is empty for a control plane that has yet to be labelled.
	Cluster string
}

// ReadDesired asks the API server, since a control plane may be of any kind. It returns nil
// if the group does not exist, or is being deleted.
func ReadDesired(ctx context.Context, c client.Client, namespace string, group Group) (*Desired, error) {
	obj := &unstructured.Unstructured{}
	mapping, err := c.RESTMapper().RESTMapping(schema.GroupKind{Group: group.APIGroup, Kind: group.Kind})
	if err == nil {
		obj.SetGroupVersionKind(mapping.GroupVersionKind)
		err = c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: group.Name}, obj)
	}
	switch {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err), obj.GetDeletionTimestamp() != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", group, err)
	}
	spec, _ := obj.Object["spec"].(map[string]any)
	template := func(path ...string) string {
		name, _, _ := unstructured.NestedString(spec, append(path, "infrastructureRef", "name")...)
		return name
	}
	desired := &Desired{Replicas: 1, MaxSurge: 1, Template: cmp.Or(template("template", "spec"), template("machineTemplate", "spec"), template("machineTemplate"))}
	cluster, _ := spec["clusterName"].(string)
	desired.Cluster = cmp.Or(cluster, obj.GetLabels()[clusterv1.ClusterNameLabel])
	if replicas, found, _ := unstructured.NestedInt64(spec, "replicas"); found {
		desired.Replicas = int(replicas)
	}
	// A KubeadmControlPlane takes 0 or 1, as a number or as text.
	if surge, _, _ := unstructured.NestedFieldNoCopy(spec, "rollout", "strategy", "rollingUpdate", "maxSurge"); fmt.Sprint(surge) == "0" {
		desired.MaxSurge = 0
	}
	return desired, nil
}

// NeedsReplacement reports whether a group lacks an up-to-date node, without the one that a host has had.
func (d *Desired) NeedsReplacement(members []clusterv1.Machine, providerID string) bool {
	if d == nil {
		return false
	}
	nodes := 0
	for i := range members {
		if m := &members[i]; current(m) && m.Spec.ProviderID != "" && m.Spec.ProviderID != providerID {
			nodes++
		}
	}
	return nodes < d.Replicas
}

// current reports whether a Machine is there to stay. A new one has no conditions yet.
func current(m *clusterv1.Machine) bool {
	return m.DeletionTimestamp.IsZero() && !meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition)
}

// TemplateOf names the template that a machine was made from, if any.
func TemplateOf(machine *infrav1.Beskar7Machine) string {
	return machine.Annotations[clusterv1.TemplateClonedFromNameAnnotation]
}
