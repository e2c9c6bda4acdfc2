package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Beskar7MachineTemplate is a pattern from which Cluster API creates Beskar7Machines.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=beskar7machinetemplates,shortName=b7mt,categories=cluster-api
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","cluster.x-k8s.io/provider=infrastructure-beskar7","cluster.x-k8s.io/v1beta2=v1beta2"}
type Beskar7MachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Beskar7MachineTemplateSpec `json:"spec,omitempty"`
}

// Beskar7MachineTemplateSpec holds the template.
type Beskar7MachineTemplateSpec struct {
	Template Beskar7MachineTemplateResource `json:"template"`

	// NodeReuse has a new machine take the host that an old one of its control plane or
	// MachineDeployment gave up, with its data disks. With maxSurge 0, a rollout keeps every host.
	// +optional
	NodeReuse bool `json:"nodeReuse,omitempty"`
}

// Beskar7MachineTemplateResource is what each new Beskar7Machine starts from.
type Beskar7MachineTemplateResource struct {
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitempty,omitzero"`

	Spec Beskar7MachineSpec `json:"spec"`
}

// Beskar7MachineTemplateList is a list of Beskar7MachineTemplates.
// +kubebuilder:object:root=true
type Beskar7MachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Beskar7MachineTemplate `json:"items"`
}

// Beskar7ClusterTemplate is a pattern from which Cluster API creates Beskar7Clusters.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=beskar7clustertemplates,shortName=b7ct,categories=cluster-api
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","cluster.x-k8s.io/provider=infrastructure-beskar7","cluster.x-k8s.io/v1beta2=v1beta2"}
type Beskar7ClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Beskar7ClusterTemplateSpec `json:"spec,omitempty"`
}

// Beskar7ClusterTemplateSpec holds the template.
type Beskar7ClusterTemplateSpec struct {
	Template Beskar7ClusterTemplateResource `json:"template"`
}

// Beskar7ClusterTemplateResource is what each new Beskar7Cluster starts from.
type Beskar7ClusterTemplateResource struct {
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitempty,omitzero"`

	Spec Beskar7ClusterSpec `json:"spec"`
}

// Beskar7ClusterTemplateList is a list of Beskar7ClusterTemplates.
// +kubebuilder:object:root=true
type Beskar7ClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Beskar7ClusterTemplate `json:"items"`
}
