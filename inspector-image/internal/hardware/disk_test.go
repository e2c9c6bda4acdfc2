package hardware_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskselect"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

// disk is a block device on a bus, with further attributes as name and value.
func disk(bus, name string, gigabytes int, attributes ...string) files {
	dir := "devices/" + bus + "/block/" + name
	tree := files{"sys/block/" + name: "-> ../" + dir, "sys/" + dir + "/size": fmt.Sprintln(gigabytes * 1e9 / 512)}
	if bus != "virtual" {
		tree["sys/"+dir+"/device/uevent"] = ""
	}
	for i := 0; i < len(attributes); i += 2 {
		tree["sys/"+dir+"/"+attributes[i]] = attributes[i+1] + "\n"
	}
	return tree
}

// unusable are all smaller than any disk that a test means to be chosen.
var unusable = []files{
	disk("virtual", "zram0", 1),
	disk("pci0", "nvme0c0n1", 1, "hidden", "1"),
	disk("pci0", "sdv", 0),
	disk("pci0", "sdw", 1, "ro", "1"),
	disk("pci0", "sdx", 1, "removable", "1", "device/model", "Virtual Floppy"),
	disk("pci0/usb1/1-1", "sdy", 1),
	disk("pci0", "sdz", 1, "holders/md0", ""),
}

func TestOnlyUsableDisksAreReported(t *testing.T) {
	assert.Equal(t, []wire.Disk{
		{Name: "nvme0n1", Model: "PM9A3", SizeGB: 960, Type: "NVMe", SerialNumber: "N1", Contents: "unreadable", StableNames: []string{"/dev/disk/by-id/nvme-PM9A3_N1"}},
		{Name: "sda", Model: "ST4000", SizeGB: 4000, Type: "HDD", SerialNumber: "S1", Contents: "unreadable", StableNames: []string{"/dev/disk/by-id/scsi-SST4000_S1"}},
		{Name: "vda", SizeGB: 4, Type: "SSD", SerialNumber: "V1", Contents: "unreadable", StableNames: []string{"/dev/disk/by-id/virtio-V1"}},
	}, report(t, append(unusable,
		disk("pci0", "vda", 4, "serial", "V1", "queue/rotational", "0"),
		disk("pci0", "sda", 4000, "device/model", "ST4000   ", "queue/rotational", "1", "device/vpd_pg80", "\x00\x80\x00\x04  S1"),
		disk("pci0", "nvme0n1", 960, "device/model", "PM9A3", "device/serial", "N1  "),
	)...).Disks)
}

func candidates(disks []hardware.Disk, name string) ([]hardware.Disk, error) {
	return diskselect.Server{Params: wire.Params{Disk: name}, Disks: disks}.Candidates()
}

func TestCandidates(t *testing.T) {
	host := newHost(t, append(unusable,
		disk("pci0", "sda", 900), disk("pci0", "sdaa", 200), disk("pci0", "sdb", 200),
		disk("pci0", "cciss!c0d0", 500, "queue/logical_block_size", "4096", "diskseq", "9"),
	)...)
	disks := host.Disks()
	for i := range disks {
		disks[i].Content.Blank = true
	}

	for name, want := range map[string]string{"": "sdb", "sda": "sda", "/dev/sdaa": "sdaa"} {
		chosen, err := candidates(disks, name)
		require.NoError(t, err, name)
		assert.Equal(t, want, chosen[0].Name, name)
	}
	all, err := candidates(disks, "")
	require.NoError(t, err)
	assert.Equal(t, "[sdb (200.0 GB) sdaa (200.0 GB) cciss!c0d0 (500.0 GB) sda (900.0 GB)]", fmt.Sprint(all))

	chosen, err := candidates(disks, "/dev/cciss/c0d0")
	require.NoError(t, err)
	assert.Equal(t, []hardware.Disk{{
		Name: "cciss!c0d0", Path: string(host) + "/dev/cciss/c0d0", Size: 500e9, SectorSize: 4096, Type: "SSD", Sequence: 9,
		Position: chosen[0].Position, Content: diskscan.Contents{Blank: true},
	}}, chosen)

	for name, want := range map[string]string{
		"sdc":       "target disk sdc not found",
		"/dev/sda1": "target disk /dev/sda1 not found",
		"sdw":       "target disk sdw is read-only",
		"sdy":       "target disk sdy is attached by USB",
	} {
		_, err := candidates(disks, name)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "sdb (200.0 GB)", "the error lists what there is")
	}

	_, err = candidates(newHost(t, unusable...).Disks(), "")
	assert.ErrorContains(t, err, "no disk to write")
}
