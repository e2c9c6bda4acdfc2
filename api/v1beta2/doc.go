// Package v1beta2 holds the Kubernetes API of the Beskar7 infrastructure
// provider for Cluster API. The CRDs carry all validation and defaults, so the
// provider needs no webhook.
//
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go tool controller-gen object paths=../...

// GroupVersion is the API group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2"}

// The kinds that other objects refer to.
const (
	PhysicalHostKind   = "PhysicalHost"
	Beskar7MachineKind = "Beskar7Machine"
	Beskar7ClusterKind = "Beskar7Cluster"

	Beskar7RemediationTemplateKind = "Beskar7RemediationTemplate"
)

// AddToScheme registers the kinds of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&PhysicalHost{}, &PhysicalHostList{},
		&Beskar7Machine{}, &Beskar7MachineList{},
		&Beskar7MachineTemplate{}, &Beskar7MachineTemplateList{},
		&Beskar7Cluster{}, &Beskar7ClusterList{},
		&Beskar7ClusterTemplate{}, &Beskar7ClusterTemplateList{},
		&Beskar7Remediation{}, &Beskar7RemediationList{},
		&Beskar7RemediationTemplate{}, &Beskar7RemediationTemplateList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Initialization tells Cluster API that the first provisioning has finished.
// +kubebuilder:validation:MinProperties=1
type Initialization struct {
	// Provisioned turns true once and is never reset.
	// +optional
	Provisioned *bool `json:"provisioned,omitempty"`
}
