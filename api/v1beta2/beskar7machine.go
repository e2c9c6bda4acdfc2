package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// MachinePhase is the stage of a Beskar7Machine's life.
type MachinePhase string

// The phases of a Beskar7Machine. PhaseFailed lasts until it is deleted.
const (
	PhasePending      MachinePhase = "Pending"
	PhaseInspecting   MachinePhase = "Inspecting"
	PhaseProvisioning MachinePhase = "Provisioning"
	PhaseProvisioned  MachinePhase = "Provisioned"
	PhaseFailed       MachinePhase = "Failed"
)

// Beskar7Machine claims a PhysicalHost and installs an OS image on it, for a
// Cluster API Machine.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=beskar7machines,shortName=b7m,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","cluster.x-k8s.io/provider=infrastructure-beskar7","cluster.x-k8s.io/v1beta2=v1beta2"}
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels.cluster\.x-k8s\.io/cluster-name`
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=`.metadata.labels.cluster\.x-k8s\.io/machine-name`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.status.host`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="ProviderID",type=string,priority=1,JSONPath=`.spec.providerID`
// +kubebuilder:validation:XValidation:rule="!(has(oldSelf.spec) && has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase in ['Inspecting', 'Provisioning']) || has(self.spec) && self.spec.inspectionImageURL == oldSelf.spec.inspectionImageURL && self.spec.targetImageURL == oldSelf.spec.targetImageURL && (has(self.spec.targetImageDigest) ? has(oldSelf.spec.targetImageDigest) && self.spec.targetImageDigest == oldSelf.spec.targetImageDigest : !has(oldSelf.spec.targetImageDigest)) && (has(self.spec.targetImageDigestURL) ? has(oldSelf.spec.targetImageDigestURL) && self.spec.targetImageDigestURL == oldSelf.spec.targetImageDigestURL : !has(oldSelf.spec.targetImageDigestURL)) && (has(self.spec.targetDisk) ? has(oldSelf.spec.targetDisk) && self.spec.targetDisk == oldSelf.spec.targetDisk : !has(oldSelf.spec.targetDisk)) && (has(self.spec.dataSource) ? has(oldSelf.spec.dataSource) && self.spec.dataSource == oldSelf.spec.dataSource : !has(oldSelf.spec.dataSource)) && (has(self.spec.staticIP) ? has(oldSelf.spec.staticIP) && self.spec.staticIP == oldSelf.spec.staticIP : !has(oldSelf.spec.staticIP)) && (has(self.spec.hardwareRequirements) ? has(oldSelf.spec.hardwareRequirements) && self.spec.hardwareRequirements == oldSelf.spec.hardwareRequirements : !has(oldSelf.spec.hardwareRequirements))",message="the image URLs, the digest, dataSource, targetDisk, staticIP and hardwareRequirements cannot change while the machine is Inspecting or Provisioning, because its host has been started with them; replace the Machine instead"
// +kubebuilder:validation:XValidation:rule="!(has(oldSelf.spec) && has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase in ['Inspecting', 'Provisioning']) || has(self.spec) && (has(self.spec.network) ? has(oldSelf.spec.network) && self.spec.network == oldSelf.spec.network : !has(oldSelf.spec.network))",message="network cannot change while the machine is Inspecting or Provisioning, because its host has been started with it; replace the Machine instead"
type Beskar7Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Beskar7MachineSpec `json:"spec,omitempty,omitzero"`
	// +optional
	Status Beskar7MachineStatus `json:"status,omitempty,omitzero"`
}

// Beskar7MachineSpec says which host to claim and what to install on it.
// +kubebuilder:validation:XValidation:rule="has(self.targetImageDigest) != has(self.targetImageDigestURL)",message="set exactly one of targetImageDigest and targetImageDigestURL"
type Beskar7MachineSpec struct {
	// ProviderID is b7://<namespace>/<host>. The controller writes it once the
	// host is provisioned.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +optional
	ProviderID string `json:"providerID,omitempty"`

	// InspectionImageURL is the directory that holds the inspector's vmlinuz and initrd.img.
	// +kubebuilder:validation:Pattern=`^https?://[^\s]+$`
	InspectionImageURL string `json:"inspectionImageURL"`

	// TargetImageURL is the whole-disk OS image to install.
	// +kubebuilder:validation:Pattern=`^https?://[^\s]+$`
	TargetImageURL string `json:"targetImageURL"`

	// TargetImageDigest is "sha256:" or "sha512:" and the digest of the image as it is served.
	// +kubebuilder:validation:Pattern=`^(sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128})$`
	// +optional
	TargetImageDigest string `json:"targetImageDigest,omitempty"`

	// TargetImageDigestURL is a checksum file that lists the image, in place of
	// TargetImageDigest.
	// +kubebuilder:validation:Pattern=`^https://[^\s]+$`
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	TargetImageDigestURL string `json:"targetImageDigestURL,omitempty"`

	// DataSource is where the image looks for its bootstrap data: NoCloud, a cidata volume,
	// or ConfigDrive, a config-2 volume. The default is ConfigDrive for Ignition's data,
	// and NoCloud for any other.
	// +kubebuilder:validation:Enum=NoCloud;ConfigDrive
	// +optional
	DataSource wire.DataSource `json:"dataSource,omitempty"`

	// TargetDisk is the disk to overwrite, such as /dev/disk/by-id/NAME,
	// /dev/disk/by-path/NAME or sda. The host's rootDeviceHints win over it. With
	// neither, a disk is chosen that holds nobody else's data.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9._:/+-]+$`
	// +optional
	TargetDisk string `json:"targetDisk,omitempty"`

	// StaticIP replaces DHCP in the inspector, and by default in the OS too. Its form is
	// <ip>::[<gateway>]:<mask or prefix>[:<dns>].
	// +kubebuilder:validation:Pattern=`^([0-9]{1,3}\.){3}[0-9]{1,3}::(([0-9]{1,3}\.){3}[0-9]{1,3})?:(([0-9]{1,3}\.){3}[0-9]{1,3}|[0-9]{1,2})(:([0-9]{1,3}\.){3}[0-9]{1,3})?$`
	// +optional
	StaticIP string `json:"staticIP,omitempty"`

	// Network describes the interfaces of the installed OS. The host's networkDataSecretRef
	// wins over it. With neither, the OS brings up the NIC that booted, as the inspector had it.
	// +optional
	Network *Network `json:"network,omitempty"`

	// HardwareRequirements are checked against the inspection report before the
	// disk is touched.
	// +optional
	HardwareRequirements *HardwareRequirements `json:"hardwareRequirements,omitempty"`

	// HostSelector limits the hosts that may be claimed. The default is any host.
	// +optional
	HostSelector *metav1.LabelSelector `json:"hostSelector,omitempty"`

	// PoolRef is the original Beskar7's, and is refused: there are no host pools.
	// +kubebuilder:validation:XValidation:rule="false",message="host pools (poolRef) are not supported; register the hosts in the machine's namespace, and choose among them with hostSelector"
	// +optional
	PoolRef *HostPoolReference `json:"poolRef,omitempty"`
}

// HostPoolReference names a host pool of the original Beskar7.
type HostPoolReference struct {
	// Name is that of a PhysicalHostPool.
	// +optional
	Name string `json:"name,omitempty"`
}

// HardwareRequirements are the least that a host must have.
type HardwareRequirements struct {
	// MinCPUCores is compared with the cores of all processors together.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinCPUCores int32 `json:"minCPUCores,omitempty"`

	// MinMemoryGB is compared with all memory together, in decimal gigabytes.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinMemoryGB int32 `json:"minMemoryGB,omitempty"`

	// MinDiskGB is compared with all disks together, in decimal gigabytes.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinDiskGB int32 `json:"minDiskGB,omitempty"`

	// MatchAt is Inspection, the default, or Claim. With Claim, only a host whose stored
	// report meets the minimums is claimed. The run's own report is checked either way.
	// +kubebuilder:validation:Enum=Inspection;Claim
	// +optional
	MatchAt MatchAt `json:"matchAt,omitempty"`
}

// MatchAt says when hardware requirements are first checked.
type MatchAt string

// The values of MatchAt.
const (
	MatchAtInspection MatchAt = "Inspection"
	MatchAtClaim      MatchAt = "Claim"
)

// Beskar7MachineStatus is the progress of a machine.
type Beskar7MachineStatus struct {
	// Ready is true when the host is provisioned.
	// +optional
	Ready bool `json:"ready"`

	// +optional
	Initialization Initialization `json:"initialization,omitempty,omitzero"`

	// Phase is Pending, Inspecting, Provisioning, Provisioned or Failed.
	// +optional
	Phase MachinePhase `json:"phase,omitempty"`

	// Host names the PhysicalHost, from the claim on.
	// +optional
	Host string `json:"host,omitempty"`

	// OSDisk is the disk that holds the OS, once the machine is provisioned.
	// +structType=atomic
	// +optional
	OSDisk *wire.Disk `json:"osDisk,omitempty"`

	// FailureCause is what a failed run was due to: Host, Image, BootstrapData or
	// Configuration. Only the first counts against the host.
	// +optional
	FailureCause FailureCause `json:"failureCause,omitempty"`

	// Addresses are those from spec.network or spec.staticIP, and then those of the host.
	// +optional
	Addresses []clusterv1.MachineAddress `json:"addresses,omitempty"`

	// FailureDomain is the zone of the host, once it is provisioned.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +optional
	FailureDomain string `json:"failureDomain,omitempty"`

	// TargetImageDigest is the digest that was read from TargetImageDigestURL.
	// +kubebuilder:validation:Pattern=`^(sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128})$`
	// +optional
	TargetImageDigest string `json:"targetImageDigest,omitempty"`

	// TargetImageDigestURL is where TargetImageDigest came from.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	TargetImageDigestURL string `json:"targetImageDigestURL,omitempty"`

	// TargetImageName is the file name under which TargetImageDigest was listed.
	// +optional
	TargetImageName string `json:"targetImageName,omitempty"`

	// Conditions are Ready, InfrastructureReady, PhysicalHostAssociated,
	// BootstrapDataReady and Paused; and NodeProviderIDReady where that is turned on.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Beskar7MachineList is a list of Beskar7Machines.
// +kubebuilder:object:root=true
type Beskar7MachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Beskar7Machine `json:"items"`
}

// GetConditions returns the status conditions.
func (m *Beskar7Machine) GetConditions() []metav1.Condition { return m.Status.Conditions }

// SetConditions replaces the status conditions.
func (m *Beskar7Machine) SetConditions(c []metav1.Condition) { m.Status.Conditions = c }
