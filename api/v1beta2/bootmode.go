package v1beta2

// BootMode is the way in which firmware starts a server. The names are Redfish's.
// +kubebuilder:validation:Enum=UEFI;Legacy
type BootMode string

// The boot modes.
const (
	BootModeUEFI   BootMode = "UEFI"
	BootModeLegacy BootMode = "Legacy"
)

// The reasons for which a host does not get its spec.bootMode. Both come before a disk is touched.
const (
	// BootModeUnavailableReason, on RedfishConnectionReady, means that the BMC lacks or refuses
	// the mode. It also fails a machine whose BMC will not keep the mode for the OS.
	BootModeUnavailableReason = "BootModeUnavailable"
	// BootModeMismatchReason fails a machine whose server has started in the other mode.
	BootModeMismatchReason = "BootModeMismatch"
)
