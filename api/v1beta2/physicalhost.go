package v1beta2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// HostState is the stage of a PhysicalHost's life. It is empty until the first
// contact with the BMC has succeeded or failed.
type HostState string

// The states of a PhysicalHost.
const (
	StateNone       HostState = ""
	StateAvailable  HostState = "Available"
	StateInUse      HostState = "InUse"
	StateInspecting HostState = "Inspecting"
	StateDeploying  HostState = "Deploying"
	StateReady      HostState = "Ready"
	StateCleaning   HostState = "Cleaning"
	StateError      HostState = "Error"
)

// InspectionPhase is how far the inspection of the current claim has come.
type InspectionPhase string

// The phases of an inspection.
const (
	InspectionPhasePending    InspectionPhase = "Pending"
	InspectionPhaseBooting    InspectionPhase = "Booting"
	InspectionPhaseInProgress InspectionPhase = "InProgress"
	InspectionPhaseComplete   InspectionPhase = "Complete"
	InspectionPhaseFailed     InspectionPhase = "Failed"
	InspectionPhaseTimeout    InspectionPhase = "Timeout"
)

// The values of status.errorMessage that mark a failed run, which lasts until
// the host is released. Any other message is about the BMC.
const (
	// InspectionTimedOutMessage is the whole message after an inspection timeout.
	InspectionTimedOutMessage = "Inspection timed out"
	// DeployFailurePrefix comes before the reason that the inspector gave.
	DeployFailurePrefix = "inspector reported deploy failure: "
)

// PhysicalHost is one server and the connection to its BMC.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=physicalhosts,shortName=ph,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","clusterctl.cluster.x-k8s.io/move-hierarchy=","cluster.x-k8s.io/provider=infrastructure-beskar7"}
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Ready",type=boolean,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Consumer",type=string,priority=1,JSONPath=`.spec.consumerRef.name`
// +kubebuilder:printcolumn:name="Power",type=string,priority=1,JSONPath=`.status.observedPowerState`
// +kubebuilder:printcolumn:name="BMC",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="RedfishConnectionReady")].reason`
// +kubebuilder:printcolumn:name="Cores",type=integer,priority=1,JSONPath=`.status.hardwareSummary.cores`
// +kubebuilder:printcolumn:name="Memory",type=string,priority=1,JSONPath=`.status.hardwareSummary.memory`
// +kubebuilder:printcolumn:name="Disks",type=string,priority=1,JSONPath=`.status.hardwareSummary.disks`
// +kubebuilder:printcolumn:name="Maintenance",type=boolean,JSONPath=`.spec.maintenance`
// +kubebuilder:validation:XValidation:rule="!(has(oldSelf.spec) && has(oldSelf.spec.consumerRef) && has(oldSelf.status) && has(oldSelf.status.state) && (oldSelf.status.state == 'Deploying' || oldSelf.status.state == 'Inspecting' && !(has(oldSelf.status.inspectionPhase) && oldSelf.status.inspectionPhase == 'Complete'))) || has(self.spec) && (has(self.spec.rootDeviceHints) ? has(oldSelf.spec.rootDeviceHints) && self.spec.rootDeviceHints == oldSelf.spec.rootDeviceHints : !has(oldSelf.spec.rootDeviceHints))",message="rootDeviceHints cannot change while the host is Inspecting or Deploying, because it has been started with them; wait for the run to end, or delete its Machine"
type PhysicalHost struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec PhysicalHostSpec `json:"spec,omitempty,omitzero"`
	// +optional
	Status PhysicalHostStatus `json:"status,omitempty,omitzero"`
}

// PhysicalHostSpec says how to reach a server, and who has claimed it.
type PhysicalHostSpec struct {
	// RedfishConnection says where the BMC is and how to log in to it.
	RedfishConnection RedfishConnection `json:"redfishConnection"`

	// BootMethod is how the server gets the inspector: PXE, the default, or
	// VirtualMedia, an ISO that its BMC mounts.
	// +optional
	BootMethod BootMethod `json:"bootMethod,omitempty"`

	// VirtualMedia has the settings of that boot method. None is required.
	// +optional
	VirtualMedia VirtualMedia `json:"virtualMedia,omitempty,omitzero"`

	// BootMode is UEFI or Legacy. It is asked of the BMC for each run, and kept for the
	// installed OS. The default is the server's own.
	// +optional
	BootMode BootMode `json:"bootMode,omitempty"`

	// BootMACAddress is the interface from which the server network-boots. The
	// built-in first boot stage needs it only if the BMC does not list that MAC.
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{2}((:[0-9a-fA-F]{2}){5}|(-[0-9a-fA-F]{2}){5})$`
	// +optional
	BootMACAddress string `json:"bootMACAddress,omitempty"`

	// RootDeviceHints describe the disk to overwrite, with Metal3's fields and
	// rules. They win over the machine's targetDisk.
	// +optional
	RootDeviceHints *wire.DiskHints `json:"rootDeviceHints,omitempty"`

	// NetworkDataSecretRef names a Secret whose key networkData is the OS's cloud-init
	// network-config. Its network-data-host annotation must name this host. It wins
	// over the machine's network.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NetworkDataSecretRef string `json:"networkDataSecretRef,omitempty"`

	// Cleaning says what is erased when the host is released.
	// +optional
	Cleaning *Cleaning `json:"cleaning,omitempty"`

	// Inspection asks for a report from a host that no machine has claimed.
	// +optional
	Inspection *Inspection `json:"inspection,omitempty"`

	// Reboot asks for a restart of a provisioned host.
	// +optional
	Reboot *Reboot `json:"reboot,omitempty"`

	// Maintenance keeps the host from being claimed. Its present machine runs on,
	// and can be released.
	// +optional
	Maintenance bool `json:"maintenance,omitempty"`

	// ConsumerPool is the original Beskar7's, and is refused: there are no host pools.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="size(self) == 0",message="host pools (consumerPool) are not supported; register the host in its machines' namespace, and choose it with hostSelector"
	// +optional
	ConsumerPool string `json:"consumerPool,omitempty"`

	// ConsumerRef names the Beskar7Machine that has claimed the host. The
	// machine controller writes it.
	// +optional
	ConsumerRef *corev1.ObjectReference `json:"consumerRef,omitempty"`
}

// RedfishConnection is the address of a BMC and the credentials for it.
type RedfishConnection struct {
	// Address is the BMC's URL. Where the BMC manages several systems, the path
	// picks one, as in https://192.0.2.10/redfish/v1/Systems/2.
	// +kubebuilder:validation:Pattern=`^https?://([a-zA-Z0-9.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?(/.*)?$`
	Address string `json:"address"`

	// CredentialsSecretRef names a Secret in the host's namespace with the keys
	// username and password. Its bmc-addresses annotation must list the address.
	// +kubebuilder:validation:MinLength=1
	CredentialsSecretRef string `json:"credentialsSecretRef"`

	// InsecureSkipVerify accepts any certificate from the BMC. The credentials
	// Secret must allow it with its bmc-insecure-transport annotation.
	// +kubebuilder:default=false
	// +optional
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`

	// CABundleSecretRef names a Secret whose ca.crt, or else tls.crt, holds the
	// only authorities trusted for this BMC, or the BMC's own certificate, whose
	// names and dates are then not checked. The credentials Secret must name it
	// in its bmc-ca-secret annotation.
	// +optional
	CABundleSecretRef string `json:"caBundleSecretRef,omitempty"`
}

// PhysicalHostStatus is what is known of a server. Only the host controller writes it.
type PhysicalHostStatus struct {
	// Ready is false in the states Cleaning and Error, and true in the others.
	// +optional
	Ready bool `json:"ready"`

	// State is Available, InUse, Inspecting, Deploying, Ready, Cleaning or Error.
	// +optional
	State HostState `json:"state,omitempty"`

	// ObservedPowerState is the Redfish PowerState, such as On or Off.
	// +optional
	ObservedPowerState string `json:"observedPowerState,omitempty"`

	// SecureBoot says whether Secure Boot is on, according to the BMC or else the
	// last report. It is absent if neither says.
	// +optional
	SecureBoot *bool `json:"secureBoot,omitempty"`

	// ErrorMessage says why the state is Error.
	// +optional
	ErrorMessage string `json:"errorMessage,omitempty"`

	// FailureCause is what the inspector's failure in ErrorMessage was due to: Host,
	// Image, BootstrapData or Configuration.
	// +optional
	FailureCause FailureCause `json:"failureCause,omitempty"`

	// OSDisk is the disk that holds the OS, while the state is Ready.
	// +structType=atomic
	// +optional
	OSDisk *wire.Disk `json:"osDisk,omitempty"`

	// HardwareDetails is what the BMC says about the server.
	// +structType=atomic
	// +optional
	HardwareDetails HardwareDetails `json:"hardwareDetails,omitempty,omitzero"`

	// Addresses are the server's IP addresses, from the BMC or, if that lists no
	// usable one, from the inspection report.
	// +optional
	Addresses []clusterv1.MachineAddress `json:"addresses,omitempty"`

	// InspectionPhase is Booting, Complete or Timeout. A release clears it.
	// +optional
	InspectionPhase InspectionPhase `json:"inspectionPhase,omitempty"`

	// InspectionTimestamp is when the inspection timeout began to run.
	// +optional
	InspectionTimestamp *metav1.Time `json:"inspectionTimestamp,omitempty"`

	// DeployingTimestamp is when the deployment timeout began to run.
	// +optional
	DeployingTimestamp *metav1.Time `json:"deployingTimestamp,omitempty"`

	// InspectionReport is the inspector's last report. It outlasts a release.
	// +structType=atomic
	// +optional
	InspectionReport *InspectionReport `json:"inspectionReport,omitempty"`

	// HardwareSummary sums up that report, for kubectl get.
	// +structType=atomic
	// +optional
	HardwareSummary *HardwareSummary `json:"hardwareSummary,omitempty"`

	// Cleaning follows spec.cleaning.request, and an erase that is under way.
	// +optional
	Cleaning CleaningStatus `json:"cleaning,omitempty,omitzero"`

	// Inspection follows spec.inspection.request.
	// +optional
	Inspection InspectionStatus `json:"inspection,omitempty,omitzero"`

	// Reboot follows spec.reboot.request.
	// +optional
	Reboot RebootStatus `json:"reboot,omitempty,omitzero"`

	// LastRun has the changes of state since the host's last claim, erase or inspection
	// began. Of more than 8, the first and the latest are kept.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	LastRun []RunStep `json:"lastRun,omitempty"`

	// Bootstrap mirrors the host's token Secret. It authenticates nothing, and may
	// lag while the state is InUse.
	// +structType=atomic
	// +optional
	Bootstrap *BootstrapStatus `json:"bootstrap,omitempty"`

	// Conditions are RedfishConnectionReady, HostAvailable and HostInspected; HostCleaned
	// from an erase, or the debt of one, until the next claim; HostRebooted likewise from a
	// request for a reboot; NetworkDataReady while
	// there is a networkDataSecretRef; and ServerIdentified while that is False.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// HardwareDetails is a server's identity and health according to its BMC.
type HardwareDetails struct {
	// Manufacturer is the system's maker.
	// +optional
	Manufacturer string `json:"manufacturer,omitempty"`
	// Model is the maker's name for the system.
	// +optional
	Model string `json:"model,omitempty"`
	// SerialNumber is compared with the one in the inspection report.
	// +optional
	SerialNumber string `json:"serialNumber,omitempty"`
	// UUID is the system's.
	// +optional
	UUID string `json:"uuid,omitempty"`
	// SKU is a product number, or on Dell the service tag.
	// +optional
	SKU string `json:"sku,omitempty"`

	// MACAddresses are those of the system's Ethernet interfaces, in lower case
	// with colons.
	// +optional
	MACAddresses []string `json:"macAddresses,omitempty"`
	// IPAddresses are those that the BMC lists for these interfaces. A client at
	// one of them is given no other host's boot script.
	// +optional
	IPAddresses []string `json:"ipAddresses,omitempty"`

	// +optional
	Status HardwareStatus `json:"status,omitempty,omitzero"`
}

// HardwareStatus is the Redfish Status of a system.
type HardwareStatus struct {
	// Health is that of the system itself: OK, Warning or Critical.
	// +optional
	Health string `json:"health,omitempty"`
	// HealthRollup is the health of the system and its parts together.
	// +optional
	HealthRollup string `json:"healthRollup,omitempty"`
	// State is the Redfish State, such as Enabled.
	// +optional
	State string `json:"state,omitempty"`
}

// InspectionReport is the hardware that the inspector found.
type InspectionReport struct {
	// Timestamp is when the manager received the report.
	Timestamp metav1.Time `json:"timestamp"`

	wire.Report `json:",inline"`
}

// HardwareSummary is a report in a few words.
type HardwareSummary struct {
	// Cores counts the physical cores of all processors.
	// +optional
	Cores int64 `json:"cores,omitempty"`
	// Memory is the size of all modules, such as 256GiB.
	// +optional
	Memory string `json:"memory,omitempty"`
	// Disks has their sizes, such as 480GB,4x8000GB.
	// +optional
	Disks string `json:"disks,omitempty"`
}

// BootstrapStatus describes a host's bearer token and boot nonce without
// revealing them. Hashes are SHA-256 in hex.
type BootstrapStatus struct {
	// URL is where the inspector fetches the bootstrap data.
	// +optional
	URL string `json:"url,omitempty"`

	// TokenHash is the hash of the bearer token.
	// +optional
	TokenHash string `json:"tokenHash,omitempty"`
	// IssuedAt is when the token was made.
	// +optional
	IssuedAt *metav1.Time `json:"issuedAt,omitempty"`
	// ExpiresAt is when the token stops working.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// BootNonceHash is the hash of the boot nonce.
	// +optional
	BootNonceHash string `json:"bootNonceHash,omitempty"`
	// BootNonceExpiresAt is when the nonce stops working.
	// +optional
	BootNonceExpiresAt *metav1.Time `json:"bootNonceExpiresAt,omitempty"`

	// BootNonceConsumedAt is when a boot script was first fetched with the nonce
	// that BootNonceConsumedHash hashes.
	// +optional
	BootNonceConsumedAt *metav1.Time `json:"bootNonceConsumedAt,omitempty"`
	// BootNonceConsumedHash is the hash of the nonce that was last used.
	// +optional
	BootNonceConsumedHash string `json:"bootNonceConsumedHash,omitempty"`
	// BootNonceConsumedClientHash is the HMAC of that client's address, keyed by the nonce.
	// +optional
	BootNonceConsumedClientHash string `json:"bootNonceConsumedClientHash,omitempty"`
}

// PhysicalHostList is a list of PhysicalHosts.
// +kubebuilder:object:root=true
type PhysicalHostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PhysicalHost `json:"items"`
}

// GetConditions returns the status conditions.
func (h *PhysicalHost) GetConditions() []metav1.Condition { return h.Status.Conditions }

// SetConditions replaces the status conditions.
func (h *PhysicalHost) SetConditions(c []metav1.Condition) { h.Status.Conditions = c }

// ConsumerName returns the name of the Beskar7Machine that has claimed the
// host. It is empty if there is no claim, or if the claim names an object of
// another kind or namespace. It does not look at the UID, which a move changes.
func (h *PhysicalHost) ConsumerName() string {
	ref := h.Spec.ConsumerRef
	if ref == nil || ref.Kind != Beskar7MachineKind || ref.APIVersion != GroupVersion.String() {
		return ""
	}
	if ref.Namespace != "" && ref.Namespace != h.Namespace {
		return ""
	}
	return ref.Name
}
