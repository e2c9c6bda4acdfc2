package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Beskar7Cluster gives a Cluster API Cluster its control plane endpoint and
// its failure domains.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=beskar7clusters,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","cluster.x-k8s.io/provider=infrastructure-beskar7","cluster.x-k8s.io/v1beta2=v1beta2"}
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels.cluster\.x-k8s\.io/cluster-name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.status.controlPlaneEndpoint.host`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Beskar7Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Beskar7ClusterSpec `json:"spec,omitempty"`
	// +optional
	Status Beskar7ClusterStatus `json:"status,omitempty,omitzero"`
}

// Beskar7ClusterSpec is the infrastructure that the operator provides for a cluster.
type Beskar7ClusterSpec struct {
	// ControlPlaneEndpoint is where the cluster's API server will answer. The
	// Cluster's own endpoint, if it has one, takes precedence.
	// +optional
	ControlPlaneEndpoint APIEndpoint `json:"controlPlaneEndpoint,omitempty,omitzero"`

	// SetNodeProviderID has the manager give each machine's Node its provider ID, if the
	// kubelet has set none. The manager needs --enable-node-provider-id too.
	// +kubebuilder:default=false
	// +optional
	SetNodeProviderID bool `json:"setNodeProviderID,omitempty"`
}

// APIEndpoint is Cluster API's type of that name, with a default port and a
// stricter host. The two convert to each other.
type APIEndpoint struct {
	// Host is an IP address without brackets, or a DNS name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="isIP(self) || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be an IP address or a lower-case DNS name, with no scheme, port or brackets"
	// +required
	Host string `json:"host,omitempty"`

	// Port is the API server's port.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:default=6443
	// +optional
	Port int32 `json:"port,omitempty"`
}

// Beskar7ClusterStatus is what Cluster API reads from a Beskar7Cluster.
type Beskar7ClusterStatus struct {
	// Ready is true while there is a control plane endpoint.
	// +optional
	Ready bool `json:"ready"`

	// +optional
	Initialization Initialization `json:"initialization,omitempty,omitzero"`

	// ControlPlaneEndpoint is the endpoint in effect.
	// +optional
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitempty,omitzero"`

	// FailureDomains are the zones of the PhysicalHosts in the namespace, by
	// name, up to the 100 that Cluster API takes. Those with controlPlane are offered
	// to the control plane.
	// +listType=map
	// +listMapKey=name
	// +optional
	FailureDomains []clusterv1.FailureDomain `json:"failureDomains,omitempty"`

	// Conditions are Ready, ControlPlaneEndpointReady and Paused.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Beskar7ClusterList is a list of Beskar7Clusters.
// +kubebuilder:object:root=true
type Beskar7ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Beskar7Cluster `json:"items"`
}

// GetConditions returns the status conditions.
func (c *Beskar7Cluster) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions replaces the status conditions.
func (c *Beskar7Cluster) SetConditions(conditions []metav1.Condition) {
	c.Status.Conditions = conditions
}
