package hardware_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const pciRoot = "pci0000:00/"

// ataPage is page 0x89, which holds the answer to IDENTIFY DEVICE.
func ataPage(model, serial, wwn string) string {
	words := make([]byte, 512)
	copy(words[20:], fmt.Sprintf("%20s", serial))
	copy(words[54:], fmt.Sprintf("%-40s", model))
	copy(words[216:], wwn)
	for word := range slices.Chunk(words, 2) {
		slices.Reverse(word)
	}
	return strings.Repeat("\x00", 60) + string(words)
}

// idPage is page 0x83. Each designator starts with its code set and its type.
func idPage(designators ...string) string {
	var body []byte
	for _, d := range designators {
		body = append(append(body, d[0], d[1], 0, byte(len(d)-2)), d[2:]...)
	}
	return string(append([]byte{0, 0x83, 0, byte(len(body))}, body...))
}

func scsiDisk(bus, name string, attributes ...string) files {
	return disk(pciRoot+bus, name, 100, append([]string{"device/vendor", "QEMU    ", "device/model", "QEMU HARDDISK   "}, attributes...)...)
}

func TestLinksAreThoseOfUdev(t *testing.T) {
	const (
		naa5   = "\x01\x03\x50\x00\xc5\x00\x11\x22\x33\x44"
		naa6   = "\x01\x03\x6d\x09\x46\x60\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x02"
		ofPort = "\x61\x93\x50\x00\xc5\x00\x11\x22\x33\x45"
		sas    = "0000:00:03.0/0000:03:00.0/host0/port-0:0/"
	)
	for name, c := range map[string]struct {
		tree []files
		want []string
	}{
		"virtio": {
			[]files{disk(pciRoot+"0000:00:02.0/0000:04:00.0/virtio1", "vda", 100, "serial", "my disk/1")},
			[]string{"by-id/virtio-my_disk_1", "by-path/pci-0000:04:00.0", "by-path/virtio-pci-0000:04:00.0"},
		},
		"SATA": {
			[]files{
				scsiDisk("0000:00:1f.2/ata7/host6/target6:0:0/6:0:0:0", "sda", "device/vendor", "ATA     ",
					"device/vpd_pg89", ataPage("WDC  WUH721414ALE6L4", "9RG1", naa5[2:])),
				{"sys/class/ata_port/ata7/port_no": "3\n"},
			},
			[]string{
				"by-id/ata-WDC_WUH721414ALE6L4_9RG1", "by-id/wwn-0x5000c50011223344",
				"by-path/pci-0000:00:1f.2-ata-3.0", "by-path/pci-0000:00:1f.2-ata-3",
			},
		},
		"SATA behind a multiplier": {
			[]files{
				scsiDisk("0000:00:1f.2/ata1/host0/target0:2:0/0:2:0:0", "sda", "device/vendor", "ATA     ",
					"device/vpd_pg89", ataPage("QEMU HARDDISK", "s1", "")),
				{"sys/class/ata_port/ata1/port_no": "1\n"},
			},
			[]string{"by-id/ata-QEMU_HARDDISK_s1", "by-path/pci-0000:00:1f.2-ata-1.2.0", "by-path/pci-0000:00:1f.2-ata-1"},
		},
		"RAID volume on a second host": {
			[]files{
				scsiDisk("0000:00:05.0/host10/target10:2:1/10:2:1:0", "sda", "device/vpd_pg83", idPage("\x02\x00name", naa5, naa6)),
				{"sys/devices/" + pciRoot + "0000:00:05.0/host9/uevent": ""},
			},
			[]string{
				"by-id/scsi-36d094660000000010000000000000002", "by-id/wwn-0x6d094660000000010000000000000002",
				"by-path/pci-0000:00:05.0-scsi-1:2:1:0",
			},
		},
		"virtio-scsi": {
			[]files{scsiDisk("0000:00:05.0/virtio2/host6/target6:0:0/6:0:0:3", "sda", "device/vpd_pg83", idPage("\x02\x00drive-scsi0"))},
			[]string{"by-id/scsi-0QEMU_QEMU_HARDDISK_drive-scsi0", "by-path/pci-0000:00:05.0-scsi-0:0:0:3"},
		},
		"only a serial number": {
			[]files{disk("platform", "sda", 100, "device/vendor", "ACME    ", "device/model", "Disk            ",
				"device/vpd_pg83", "\x00\x83\x00\x40\x01\x03\x00\x10cut", "device/vpd_pg80", "\x00\x80\x00\x04  S1")},
			[]string{"by-id/scsi-SACME_Disk_S1"},
		},
		"SAS": {
			[]files{
				scsiDisk(sas+"end_device-0:0/target0:0:0/0:0:0:0", "sda", "device/vpd_pg83", idPage(ofPort, naa5)),
				{"sys/class/sas_port/port-0:0/num_phys": "1\n", "sys/class/sas_device/end_device-0:0/phy_identifier": "4\n"},
			},
			[]string{"by-id/scsi-35000c50011223344", "by-id/wwn-0x5000c50011223344", "by-path/pci-0000:03:00.0-sas-phy4-lun-0"},
		},
		"SAS expander": {
			[]files{scsiDisk(sas+"expander-0:0/port-0:0:2/end_device-0:0:2/target0:0:2/0:0:2:0", "sda"), {
				"sys/class/sas_port/port-0:0:2/num_phys":               "1\n",
				"sys/class/sas_device/end_device-0:0:2/phy_identifier": "12\n",
				"sys/class/sas_device/expander-0:0/sas_address":        "0x500056b3ff\n",
			}},
			[]string{"by-path/pci-0000:03:00.0-sas-exp0x500056b3ff-phy12-lun-0"},
		},
		"SAS wide port": {
			[]files{
				scsiDisk(sas+"end_device-0:0/target0:0:0/0:0:0:257", "sda"),
				{"sys/class/sas_port/port-0:0/num_phys": "4\n", "sys/class/sas_device/end_device-0:0/sas_address": "0x500a\n"},
			},
			[]string{"by-path/pci-0000:03:00.0-sas-0x500a-lun-0x0101000000000000"},
		},
		"Fibre Channel": {
			[]files{
				scsiDisk("0000:00:05.0/host1/rport-1:0-0/target1:0:0/1:0:0:2", "sda"),
				{"sys/class/fc_transport/target1:0:0/port_name": "0x5006\n"},
			},
			[]string{"by-path/pci-0000:00:05.0-fc-0x5006-lun-2"},
		},
		"NVMe behind a volume management device": {
			[]files{disk(pciRoot+"0000:00:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0/nvme/nvme0", "nvme0n1", 100,
				"device/model", "QEMU NVMe Ctrl    ", "device/serial", "n1   ", "nsid", "1", "wwid", "eui.0025388b")},
			[]string{
				"by-id/nvme-QEMU_NVMe_Ctrl_n1", "by-id/nvme-QEMU_NVMe_Ctrl_n1_1", "by-id/nvme-eui.0025388b",
				"by-path/pci-0000:00:0e.0-pci-10000:e1:00.0-nvme-1",
			},
		},
		"NVMe with several paths": {
			[]files{
				disk("virtual/nvme-subsystem/nvme-subsys2", "nvme2n1", 100, "device/model", "PM  17", "device/serial", "n1", "nsid", "5"),
				disk(pciRoot+"0000:00:04.0/nvme/nvme2", "nvme2c2n1", 100, "hidden", "1", "device/model", "PM  17", "device/serial", "n1", "nsid", "5"),
				{"sys/class/nvme/nvme2": "-> ../../devices/" + pciRoot + "0000:00:04.0/nvme/nvme2"},
			},
			[]string{
				"by-id/nvme-PM__17_n1", "by-id/nvme-PM__17_n1_5", "by-id/nvme-PM_17_n1", "by-id/nvme-PM_17_n1_5",
				"by-path/pci-0000:00:04.0-nvme-5",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			disks := newHost(t, append(c.tree, disk("pci0", "xvda", 1))...).Disks()
			require.Equal(t, c.want, disks[0].Links)
			for _, link := range c.want {
				_, bare, _ := strings.Cut(link, "/")
				for _, name := range []string{"/dev/disk/" + link, bare} {
					chosen, err := candidates(disks, name)
					require.NoError(t, err)
					assert.Equal(t, disks[:1], chosen)
				}
			}
		})
	}
}

func TestALinkMustNameOneUsableDisk(t *testing.T) {
	virtio := func(slot, name string, attributes ...string) files {
		return disk(pciRoot+"0000:00:"+slot+".0/virtio1", name, 100, attributes...)
	}
	disks := newHost(t,
		virtio("01", "vda", "serial", "twin"), virtio("02", "vdb", "serial", "twin"), virtio("03", "vdc", "serial", "locked", "ro", "1"),
	).Disks()
	for name, want := range map[string][]string{
		"/dev/disk/by-id/virtio-twin":         {"is ambiguous", "vda (100.0 GB) = virtio-twin = pci-0000:00:01.0", "pci-0000:00:02.0"},
		"/dev/disk/by-id/virtio-locked":       {"is read-only"},
		"/dev/disk/by-id/virtio-twi":          {"not found", "vda (100.0 GB) = virtio-twin, vdb (100.0 GB) = virtio-twin, vdc (read-only)"},
		"/dev/disk/by-id/virtio-twin-part1":   {"not found; set targetDisk to a whole disk"},
		"/dev/disk/by-id/pci-0000:00:01.0":    {"not found"},
		"/dev/disk/by-path/pci-0000:00:09.0":  {"not found", "vda (100.0 GB) = pci-0000:00:01.0"},
		"/dev/disk/by-label/pci-0000:00:01.0": {"not found"},
	} {
		_, err := candidates(disks, name)
		for _, part := range want {
			assert.ErrorContains(t, err, part, name)
		}
	}
}
