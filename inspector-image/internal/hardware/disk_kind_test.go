package hardware_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestWhichRemovableDisksAreUsable(t *testing.T) {
	for name, c := range map[string]struct {
		tree   files
		usable bool
	}{
		"a hot-swap bay": {disk("pci0/ata1", "sda", 100, "removable", "1", "device/type", "0", "device/vendor", "ATA"), true},
		"a USB stick":    {disk("pci0/usb1/1-1", "sda", 100, "removable", "1"), false},
		"a BMC's media":  {disk("pci0", "sda", 100, "removable", "1", "device/vendor", "AMI", "device/model", "Virtual HDisk0"), false},
		"a DVD-RAM":      {disk("pci0/ata1", "sr0", 4, "removable", "1", "device/type", "5"), false},
		"an optical one": {disk("pci0/ata1", "sda", 9, "removable", "1", "device/type", "7"), false},
	} {
		assert.Equal(t, c.usable, newHost(t, c.tree).Disks()[0].Unusable == "", name)
	}
}

func TestSharedStorageIsKnownByItsTransport(t *testing.T) {
	const address = "/target2:0:0/2:0:0:1"
	for want, tree := range map[string][]files{
		"Fibre Channel": {disk("pci0/host2"+address, "sda", 100), {"sys/class/fc_host/host2/port_name": "0x1"}},
		"iSCSI":         {disk("platform/host2/session1"+address, "sda", 100)},
		"NVMe over fc":  {disk("virtual/nvme-subsystem/nvme-subsys0", "nvme0n1", 100, "device/nvme0/transport", "fc")},
		"NVMe over tcp": {disk("virtual/nvme-fabrics/ctl/nvme0", "nvme0n1", 100, "device/transport", "tcp")},
		"multipath":     {disk("pci0", "sda", 100, "device/wwid", "naa.5001"), disk("pci1", "sdb", 100, "device/wwid", "naa.5001")},
		"":              {disk("pci0", "nvme0n1", 100, "device/transport", "pcie"), disk("pci1", "nvme1n1", 100)},
	} {
		assert.Equal(t, want, newHost(t, tree...).Disks()[0].Shared())
	}
}

func TestHints(t *testing.T) {
	const naa6 = "\x01\x03\x6d\x09\x46\x60\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x02"
	disks := newHost(t,
		disk(pciRoot+"0000:00:04.0/nvme/nvme0", "nvme0n1", 960, "device/model", "PM9A3", "nsid", "1", "wwid", "eui.0025388b"),
		scsiDisk("0000:00:05.0/host1/target1:2:3/1:2:3:0", "sda", "device/vpd_pg83", idPage(naa6), "device/serial", "Ab1", "queue/rotational", "1"),
		scsiDisk("0000:00:1f.2/ata7/host6/target6:0:0/6:0:0:0", "sdb", "device/vendor", "ATA     ",
			"device/vpd_pg89", ataPage("Samsung SSD 870 EVO 1TB", "9RG1", "\x50\x00\xc5\x00\x11\x22\x33\x44")),
	).Disks()
	for _, c := range []struct {
		hints wire.DiskHints
		want  []string
	}{
		{wire.DiskHints{DeviceName: "/dev/sda"}, []string{"sda"}},
		{wire.DiskHints{DeviceName: "/dev/sd"}, nil},
		{wire.DiskHints{DeviceName: "/dev/disk/by-path/pci-0000:00:04.0-nvme-1"}, []string{"nvme0n1"}},
		{wire.DiskHints{HCTL: "1:2:3:0"}, []string{"sda"}},
		{wire.DiskHints{Model: "870 evo"}, []string{"sdb"}},
		{wire.DiskHints{Vendor: " emu "}, []string{"sda"}},
		{wire.DiskHints{SerialNumber: " aB1"}, []string{"sda"}},
		{wire.DiskHints{SerialNumber: "Ab"}, nil},
		{wire.DiskHints{SerialNumber: " "}, nil},
		{wire.DiskHints{MinSizeGigabytes: 93}, []string{"nvme0n1", "sda", "sdb"}},
		{wire.DiskHints{MinSizeGigabytes: 94}, []string{"nvme0n1"}},
		{wire.DiskHints{WWN: "eui.0025388B"}, []string{"nvme0n1"}},
		{wire.DiskHints{WWN: "0x5000c50011223344"}, []string{"sdb"}},
		{wire.DiskHints{WWN: "0x6d09466000000001"}, []string{"sda"}},
		{wire.DiskHints{WWN: disks[1].WWN}, []string{"sda"}},
		{wire.DiskHints{WWNWithExtension: "0x6d094660000000010000000000000002"}, []string{"sda"}},
		{wire.DiskHints{WWNWithExtension: "0x6d09466000000001"}, nil},
		{wire.DiskHints{WWNVendorExtension: "0x0000000000000002"}, []string{"sda"}},
		{wire.DiskHints{Rotational: new(false)}, []string{"nvme0n1", "sdb"}},
		{wire.DiskHints{Rotational: new(true), DeviceName: "/dev/sdb"}, nil},
	} {
		var names []string
		for _, disk := range disks {
			if disk.Matches(c.hints) {
				names = append(names, disk.Name)
			}
		}
		assert.Equal(t, c.want, names, "%+v", c.hints)
	}
}

func TestAReportHasWhatFindsADiskAgain(t *testing.T) {
	reported := report(t, disk(pciRoot+"0000:00:05.0/host1/rport-1:0-0/target1:0:0/1:0:0:2", "sda", 100,
		"device/vpd_pg83", idPage("\x01\x03\x50\x00\xc5\x00\x11\x22\x33\x44")), files{"sys/class/fc_transport/target1:0:0/port_name": "0x5006"}).Disks[0]
	assert.Equal(t, "0x5000c50011223344", reported.WWN)
	assert.Equal(t, []string{
		"/dev/disk/by-id/scsi-35000c50011223344", "/dev/disk/by-id/wwn-0x5000c50011223344", "/dev/disk/by-path/pci-0000:00:05.0-fc-0x5006-lun-2",
	}, reported.StableNames)
	assert.True(t, reported.Shared)
}

func TestTheSystemUUIDIsLeftOutIfItIsAPlaceholder(t *testing.T) {
	for stored, want := range map[string]string{
		"4C4C4544-0037-5810-804B-B7C04F4E3332": "4c4c4544-0037-5810-804b-b7c04f4e3332",
		"00000000-0000-0000-0000-000000000000": "",
		"FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF": "",
	} {
		assert.Equal(t, want, report(t, files{"sys/class/dmi/id/product_uuid": stored + "\n"}).SystemUUID)
	}
}
