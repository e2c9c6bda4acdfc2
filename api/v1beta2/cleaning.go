package v1beta2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CleaningMode says what an erase takes. No mode takes shared storage.
// +kubebuilder:validation:Enum=OSDisk;Metadata;Full;Disabled
type CleaningMode string

// The cleaning modes.
const (
	CleaningDisabled CleaningMode = "Disabled"
	CleaningOSDisk   CleaningMode = "OSDisk"
	CleaningMetadata CleaningMode = "Metadata"
	CleaningFull     CleaningMode = "Full"
)

// CleanFailurePrefix comes before the reason that the inspector gave for a failed erase.
const CleanFailurePrefix = "inspector reported clean failure: "

// Cleaning says what is erased, and asks for an erase.
type Cleaning struct {
	// Mode is OSDisk for every byte of the disk that the OS was written to, Metadata for
	// the tables and signatures of all local disks, Full for every byte of all local
	// disks, or Disabled. It is OSDisk also when spec.cleaning is absent.
	// +kubebuilder:default=OSDisk
	// +optional
	Mode CleaningMode `json:"mode,omitempty"`

	// Request is any text. A new value erases a free host, or tries a failed erase again.
	// It is only recorded on a host that is claimed, being erased or seen for the first time.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Request string `json:"request,omitempty"`
}

// CleaningStatus follows a host's erases.
type CleaningStatus struct {
	// ObservedRequest is the last spec.cleaning.request that was seen.
	// +optional
	ObservedRequest string `json:"observedRequest,omitempty"`

	// StartedAt is when the server was booted for the erase that is under way.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// LastProgressAt is when that erase last got further. Its timeout counts from then.
	// +optional
	LastProgressAt *metav1.Time `json:"lastProgressAt,omitempty"`
}

// Inspection asks for a report.
type Inspection struct {
	// Request is any text. A new value boots a free host, stores its report and powers it
	// off, without writing a disk. On a claimed host it is only recorded.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Request string `json:"request,omitempty"`
}

// InspectionStatus follows the inspections of a free host.
type InspectionStatus struct {
	// ObservedRequest is the last spec.inspection.request that has been dealt with.
	// +optional
	ObservedRequest string `json:"observedRequest,omitempty"`

	// StartedAt is when the server was booted for the inspection that is under way.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
}

// CleaningMode returns spec.cleaning.mode, or its default.
func (h *PhysicalHost) CleaningMode() CleaningMode {
	if h.Spec.Cleaning == nil || h.Spec.Cleaning.Mode == "" {
		return CleaningOSDisk
	}
	return h.Spec.Cleaning.Mode
}

// CleaningRequest returns spec.cleaning.request.
func (h *PhysicalHost) CleaningRequest() string {
	if h.Spec.Cleaning == nil {
		return ""
	}
	return h.Spec.Cleaning.Request
}

// InspectionRequest returns spec.inspection.request.
func (h *PhysicalHost) InspectionRequest() string {
	if h.Spec.Inspection == nil {
		return ""
	}
	return h.Spec.Inspection.Request
}
