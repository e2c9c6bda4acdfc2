package wire

// Size limits of the bodies, in bytes.
const (
	// MaxReportSize bounds an inspection report.
	MaxReportSize = 1 << 20
	// MaxBootstrapSize bounds the bootstrap data that the server sends.
	MaxBootstrapSize = 1 << 20
	// MaxNetworkDataSize bounds the network data that the server sends.
	MaxNetworkDataSize = 64 << 10
	// MaxOutcomeSize bounds what the server reads of a Status or Failure.
	MaxOutcomeSize = 64 << 10
)

// Report is the body of RouteInspection. Every field is optional.
// +kubebuilder:object:generate=true
type Report struct {
	// Manufacturer is the maker of the server, by its firmware.
	Manufacturer string `json:"manufacturer,omitempty"`
	// Model is the product name, by its firmware.
	Model string `json:"model,omitempty"`
	// SerialNumber is the system's, and is compared with the one that the BMC gives.
	SerialNumber string `json:"serialNumber,omitempty"`
	// SystemUUID is the firmware's, and is compared with the one that the BMC gives.
	SystemUUID string `json:"systemUUID,omitempty"`
	// FirmwareVersion is that of the BIOS or UEFI.
	FirmwareVersion string `json:"firmwareVersion,omitempty"`
	// BootModeDetected is "UEFI" or "Legacy".
	BootModeDetected string `json:"bootModeDetected,omitempty"`
	// SecureBoot says whether the firmware enforced Secure Boot at this boot. It is unset if the inspector does not say.
	SecureBoot *bool `json:"secureBoot,omitempty"`
	// CPUs has an entry for each processor package.
	CPUs []CPU `json:"cpus,omitempty"`
	// Memory has an entry for each module.
	Memory []Memory `json:"memory,omitempty"`
	// Disks has an entry for each whole disk.
	Disks []Disk `json:"disks,omitempty"`
	// NICs has an entry for each network interface.
	NICs []NIC `json:"nics,omitempty"`
	// BootMACAddress is that of the NIC which the inspector brought up.
	BootMACAddress string `json:"bootMACAddress,omitempty"`
	// ContractVersion is the version of this contract that the inspector speaks, such as v4.5.
	ContractVersion string `json:"contractVersion,omitempty"`

	// Features are what the inspector can do beyond the original's, such as "disk-choice".
	Features []string `json:"features,omitempty"`
	// TargetDisk is the name of the disk that the inspector will write.
	TargetDisk string `json:"targetDisk,omitempty"`
	// TargetDiskError says why it will write none.
	TargetDiskError string `json:"targetDiskError,omitempty"`
	// InstallID is the random mark that it will leave on that disk, by which an erase knows the install.
	InstallID string `json:"installID,omitempty"`
	// BIOSDrive counts the drives that a BIOS has before that disk. It is set only if
	// one of them has a partition table and no OS, so that to start it would hang.
	BIOSDrive int32 `json:"biosDrive,omitempty"`
}

// FeatureDiskChoice is announced by an inspector that obeys Params.DiskHints and
// Params.LastDisk, spares other people's data and says in its report which disk it chose.
const FeatureDiskChoice = "disk-choice"

// CPU is one processor package.
// +kubebuilder:object:generate=true
type CPU struct {
	// ID tells the package from the others.
	ID string `json:"id,omitempty"`
	// Vendor is its maker.
	Vendor string `json:"vendor,omitempty"`
	// Model is its product name.
	Model string `json:"model,omitempty"`
	// Cores counts its physical cores.
	Cores int32 `json:"cores,omitempty"`
	// Threads counts the threads of all its cores.
	Threads int32 `json:"threads,omitempty"`
	// Frequency is its clock rate, with a unit.
	Frequency string `json:"frequency,omitempty"`
}

// Memory is one memory module.
// +kubebuilder:object:generate=true
type Memory struct {
	// ID names its slot.
	ID string `json:"id,omitempty"`
	// Type is its technology, such as DDR4.
	Type string `json:"type,omitempty"`
	// Capacity carries its unit, as in "32GiB" or "512MiB".
	Capacity string `json:"capacity,omitempty"`
	// Speed is its transfer rate, with a unit.
	Speed string `json:"speed,omitempty"`
}

// Disk is one whole disk.
// +kubebuilder:object:generate=true
type Disk struct {
	// Name is the kernel's, and may differ at the next boot.
	Name string `json:"name,omitempty"`
	// Model is its product name.
	Model string `json:"model,omitempty"`
	// SizeGB is in decimal gigabytes.
	SizeGB int32 `json:"sizeGB,omitempty"`
	// Type is "HDD", "SSD" or "NVMe".
	Type string `json:"type,omitempty"`
	// SerialNumber is the disk's own.
	SerialNumber string `json:"serialNumber,omitempty"`
	// WWN is its World Wide Name, as rootDeviceHints.wwn takes it.
	WWN string `json:"wwn,omitempty"`
	// StableNames are its paths under /dev/disk/by-id and /dev/disk/by-path.
	StableNames []string `json:"stableNames,omitempty"`
	// Contents says what is on it, such as "GPT: vfat, ext4" or "blank".
	Contents string `json:"contents,omitempty"`
	// Shared is true of storage that other servers may use too, such as a Fibre Channel volume.
	Shared bool `json:"shared,omitempty"`
}

// NIC is one network interface.
// +kubebuilder:object:generate=true
type NIC struct {
	// Name is the kernel's.
	Name string `json:"name,omitempty"`
	// MACAddress is compared with those that the BMC lists.
	MACAddress string `json:"macAddress,omitempty"`
	// Driver is the kernel's driver for it.
	Driver string `json:"driver,omitempty"`
	// Speed is that of its link, with a unit.
	Speed string `json:"speed,omitempty"`
	// IPAddresses are those that it had during the inspection.
	IPAddresses []string `json:"ipAddresses,omitempty"`
}

// Status is the body of RouteProvisioned ("provisioned"), of RouteCleaned ("cleaned") and of
// every 202 answer ("accepted").
type Status struct {
	Status string `json:"status"`
}
