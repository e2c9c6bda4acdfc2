package image

import (
	"slices"

	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/ramdisk"
)

// slimModules are what the inspector needs on a virtual server with virtio devices.
var slimModules = slices.Concat(
	[]string{"virtio_pci", "virtio_blk", "virtio_net", "virtio_rng", "efivarfs", "8021q", "bonding"},
	ramdisk.ButtonModules, ramdisk.LoopExt4Modules,
)

// driverDirectories are the parts of the kernel's tree whose drivers the full image has.
var driverDirectories = []string{
	"drivers/ata", "drivers/message/fusion", "drivers/mmc", "drivers/nvme/host", "drivers/scsi",
	"drivers/net/ethernet", "drivers/net/mdio", "drivers/net/phy",
	"drivers/pci/controller", "drivers/usb/host",
}

// moreModules lie elsewhere, or name no device.
var moreModules = []string{
	"edd", "mtip32xx", "mlx4_en",
	"hv_netvsc", "virtio_mmio", "vmxnet3", "xen_blkfront", "xen_netfront",
	// USB network adapters, but not the kinds as which a BMC shows itself to its host.
	"asix", "ax88179_178a", "r8152",
}

// unwanted drivers are for tapes, enclosures, and storage that is reached
// over Ethernet, which nothing here would set up.
var unwanted = []string{
	"ch", "ses", "st",
	"be2iscsi", "bnx2fc", "bnx2i", "csiostor", "qedf", "qedi", "qla4xxx",
}

// firmwarePackages hold what the drivers of NICs and storage controllers ask for.
var firmwarePackages = []string{
	"firmware-bnx2", "firmware-bnx2x", "firmware-cavium", "firmware-linux-free", "firmware-misc-nonfree",
	"firmware-myricom", "firmware-netronome", "firmware-netxen", "firmware-qlogic", "firmware-realtek",
}

func fullModules(kernel debian.Kernel) ([]string, error) {
	drivers, err := kernel.Drivers(driverDirectories...)
	drivers = slices.DeleteFunc(drivers, func(name string) bool { return slices.Contains(unwanted, name) })
	return slices.Concat(slimModules, moreModules, ramdisk.USBStorageModules, drivers), err
}
