package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// RemediationType says what is tried before a machine is replaced.
// +kubebuilder:validation:Enum=Reboot
type RemediationType string

// RemediationReboot is a hard reboot of the machine's host.
const RemediationReboot RemediationType = "Reboot"

// RemediationPhase is the stage of a Beskar7Remediation.
type RemediationPhase string

// The phases of a Beskar7Remediation.
const (
	RemediationWaiting   RemediationPhase = "Waiting"
	RemediationReplacing RemediationPhase = "Replacing"
)

// The reasons of the events of a remediation, which are on the Beskar7Machine and its host.
const (
	RemediationRebootEvent = "RemediationReboot"
	RemediationFailedEvent = "RemediationFailed"
)

// Beskar7Remediation reboots the host of the unhealthy Machine of its name, and has that Machine
// replaced if this does not help. A MachineHealthCheck creates it, and deletes it if the Machine recovers.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=beskar7remediations,shortName=b7r,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","cluster.x-k8s.io/provider=infrastructure-beskar7","cluster.x-k8s.io/v1beta2=v1beta2"}
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.status.host`
// +kubebuilder:printcolumn:name="Reboots",type=integer,JSONPath=`.status.retryCount`
// +kubebuilder:printcolumn:name="Limit",type=integer,JSONPath=`.spec.strategy.retryLimit`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type Beskar7Remediation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec Beskar7RemediationSpec `json:"spec,omitempty,omitzero"`
	// +optional
	Status Beskar7RemediationStatus `json:"status,omitempty,omitzero"`
}

// Beskar7RemediationSpec says how an unhealthy machine is treated.
type Beskar7RemediationSpec struct {
	// +kubebuilder:default={}
	// +optional
	Strategy RemediationStrategy `json:"strategy,omitempty,omitzero"`
}

// RemediationStrategy says how often a machine is rebooted before it is replaced.
type RemediationStrategy struct {
	// Type is Reboot, a hard reboot of the machine's host.
	// +kubebuilder:default=Reboot
	// +optional
	Type RemediationType `json:"type,omitempty"`

	// RetryLimit is how many reboots a machine gets. With 0 it is replaced at once.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=0
	// +optional
	RetryLimit *int32 `json:"retryLimit,omitempty"`

	// TimeoutSeconds is how long the machine has, after each reboot, to become healthy.
	// +kubebuilder:default=900
	// +kubebuilder:validation:Minimum=1
	// +optional
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`

	// MinHealthyPeriodSeconds is how long a machine must stay healthy for its reboots to be
	// forgotten. If it fails sooner, they count towards retryLimit.
	// +kubebuilder:default=3600
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinHealthyPeriodSeconds *int32 `json:"minHealthyPeriodSeconds,omitempty"`
}

// Beskar7RemediationStatus is the progress of a remediation.
type Beskar7RemediationStatus struct {
	// Phase is Waiting while the machine has time to recover, and Replacing once it has
	// been handed to its owner.
	// +optional
	Phase RemediationPhase `json:"phase,omitempty"`

	// Message says what is being waited for.
	// +optional
	Message string `json:"message,omitempty"`

	// Host names the machine's PhysicalHost, if that is provisioned.
	// +optional
	Host string `json:"host,omitempty"`

	// RetryCount is how many reboots count towards retryLimit, those of earlier remediations included.
	// +optional
	RetryCount int32 `json:"retryCount"`

	// LastRemediated is when this remediation last asked for a reboot.
	// +optional
	LastRemediated *metav1.Time `json:"lastRemediated,omitempty"`
}

// Beskar7RemediationList is a list of Beskar7Remediations.
// +kubebuilder:object:root=true
type Beskar7RemediationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Beskar7Remediation `json:"items"`
}

// Beskar7RemediationTemplate is a pattern from which a MachineHealthCheck creates Beskar7Remediations.
// Nothing owns it, so its CRD has clusterctl move it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=beskar7remediationtemplates,shortName=b7rt,categories=cluster-api
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","clusterctl.cluster.x-k8s.io/move=","cluster.x-k8s.io/provider=infrastructure-beskar7","cluster.x-k8s.io/v1beta2=v1beta2"}
type Beskar7RemediationTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec Beskar7RemediationTemplateSpec `json:"spec,omitempty"`
}

// Beskar7RemediationTemplateSpec holds the template.
type Beskar7RemediationTemplateSpec struct {
	// +kubebuilder:default={}
	// +optional
	Template Beskar7RemediationTemplateResource `json:"template"`
}

// Beskar7RemediationTemplateResource is what each new Beskar7Remediation starts from.
type Beskar7RemediationTemplateResource struct {
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitempty,omitzero"`

	// +kubebuilder:default={}
	// +optional
	Spec Beskar7RemediationSpec `json:"spec"`
}

// Beskar7RemediationTemplateList is a list of Beskar7RemediationTemplates.
// +kubebuilder:object:root=true
type Beskar7RemediationTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Beskar7RemediationTemplate `json:"items"`
}
