package wire

import "cmp"

// DiskHints describe a disk. All that are given must hold. Texts are compared
// without regard to case or to spaces around them.
// +kubebuilder:object:generate=true
type DiskHints struct {
	// DeviceName is a name such as /dev/sda or /dev/disk/by-path/NAME.
	// +kubebuilder:validation:Pattern=`^(/dev/(disk/by-path/)?[^/]+)?$`
	DeviceName string `json:"deviceName,omitempty"`
	// HCTL is the SCSI address, such as 0:0:0:0.
	HCTL string `json:"hctl,omitempty"`
	// Model is a part of the disk's model name.
	Model string `json:"model,omitempty"`
	// Vendor is a part of its vendor's name.
	Vendor string `json:"vendor,omitempty"`
	// SerialNumber is the disk's own.
	SerialNumber string `json:"serialNumber,omitempty"`
	// MinSizeGigabytes is its least size, in GiB.
	// +kubebuilder:validation:Minimum=0
	MinSizeGigabytes int `json:"minSizeGigabytes,omitempty"`
	// WWN is its World Wide Name.
	WWN string `json:"wwn,omitempty"`
	// WWNWithExtension is that name followed by the vendor's extension.
	WWNWithExtension string `json:"wwnWithExtension,omitempty"`
	// WWNVendorExtension is the extension alone.
	WWNVendorExtension string `json:"wwnVendorExtension,omitempty"`
	// Rotational is true for a spinning disk, and false for a solid-state one.
	Rotational *bool `json:"rotational,omitempty"`
}

// ID returns what finds the disk again at a later boot, or "" if nothing does.
func (d Disk) ID() string {
	if len(d.StableNames) > 0 {
		return cmp.Or(d.WWN, d.SerialNumber, d.StableNames[0])
	}
	return cmp.Or(d.WWN, d.SerialNumber)
}
