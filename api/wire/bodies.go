package wire

// Size limits of the bodies, in bytes.
const (
	// MaxReportSize bounds an inspection report.
	MaxReportSize = 1 << 20
	// MaxBootstrapSize bounds the bootstrap data that the server sends.
	MaxBootstrapSize = 1 << 20
	// MaxOutcomeSize bounds what the server reads of a Status or Failure.
	MaxOutcomeSize = 64 << 10
)

// Report is the body of RouteInspection. Every field is optional.
// +kubebuilder:object:generate=true
type Report struct {
	Manufacturer    string `json:"manufacturer,omitempty"`
	Model           string `json:"model,omitempty"`
	SerialNumber    string `json:"serialNumber,omitempty"`
	FirmwareVersion string `json:"firmwareVersion,omitempty"`
	// BootModeDetected is "UEFI" or "Legacy".
	BootModeDetected string   `json:"bootModeDetected,omitempty"`
	CPUs             []CPU    `json:"cpus,omitempty"`
	Memory           []Memory `json:"memory,omitempty"`
	Disks            []Disk   `json:"disks,omitempty"`
	NICs             []NIC    `json:"nics,omitempty"`
}

// CPU is one processor package.
// +kubebuilder:object:generate=true
type CPU struct {
	ID        string `json:"id,omitempty"`
	Vendor    string `json:"vendor,omitempty"`
	Model     string `json:"model,omitempty"`
	Cores     int32  `json:"cores,omitempty"`
	Threads   int32  `json:"threads,omitempty"`
	Frequency string `json:"frequency,omitempty"`
}

// Memory is one memory module.
// +kubebuilder:object:generate=true
type Memory struct {
	ID   string `json:"id,omitempty"`
	Type string `json:"type,omitempty"`
	// Capacity carries its unit, as in "32GiB" or "512MiB".
	Capacity string `json:"capacity,omitempty"`
	Speed    string `json:"speed,omitempty"`
}

// Disk is one whole disk.
// +kubebuilder:object:generate=true
type Disk struct {
	Name  string `json:"name,omitempty"`
	Model string `json:"model,omitempty"`
	// SizeGB is in decimal gigabytes.
	SizeGB int32 `json:"sizeGB,omitempty"`
	// Type is "HDD", "SSD" or "NVMe".
	Type         string `json:"type,omitempty"`
	SerialNumber string `json:"serialNumber,omitempty"`
}

// NIC is one network interface.
// +kubebuilder:object:generate=true
type NIC struct {
	Name        string   `json:"name,omitempty"`
	MACAddress  string   `json:"macAddress,omitempty"`
	Driver      string   `json:"driver,omitempty"`
	Speed       string   `json:"speed,omitempty"`
	IPAddresses []string `json:"ipAddresses,omitempty"`
}

// Status is the body of RouteProvisioned ("provisioned") and of every 202
// answer ("accepted").
type Status struct {
	Status string `json:"status"`
}

// Failure is the body of RouteProvisionFailed.
type Failure struct {
	Reason string `json:"reason"`
}
