package agent_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

func TestWhichDriveABIOSMustStart(t *testing.T) {
	t.Parallel()
	system := disktest.GPTImage(t, 512)
	data := notBootable(system)
	sata := func(name string, port int, holds []byte) testDisk {
		return testDisk{name: name, holds: holds, at: fmt.Sprintf("0000:00:1f.2/ata%d/host%[1]d/target%[1]d:0:0/%[1]d:0:0:0", port)}
	}
	virtio := func(name string, slot int, holds []byte) testDisk {
		return testDisk{name: name, holds: holds, at: fmt.Sprintf("0000:00:%02x.0/virtio0", slot)}
	}
	nvme := func(name string, slot int, namespace string, holds []byte) testDisk {
		return testDisk{name: name, holds: holds, at: fmt.Sprintf("0000:00:%02x.0/nvme/nvme0", slot), sysfs: map[string]string{"nsid": namespace}}
	}
	removable := map[string]string{"removable": "1"}
	media := []testDisk{
		{name: "sdx", bus: "/usb1", holds: system},
		{name: "sdy", bus: "/usb1", broken: true, sysfs: map[string]string{"size": "0"}},
		{name: "sr0", broken: true, sysfs: removable},
		{name: "sr1", holds: system, sysfs: map[string]string{"removable": "1", "ro": "1"}},
	}
	for name, c := range map[string]struct {
		// The first disk is written. reported are the sizes of the BIOS's drives, in MiB.
		testDisks []testDisk
		reported  []int
		drive     int32
		fails     string
	}{
		"swapped names, data first":    {testDisks: []testDisk{sata("sda", 10, nil), sata("sdb", 9, data)}, drive: 1},
		"swapped names, data second":   {testDisks: []testDisk{sata("sdb", 1, nil), sata("sda", 2, data)}},
		"swapped names, an OS first":   {testDisks: []testDisk{sata("sda", 2, nil), sata("sdb", 1, system)}, fails: "sdb holds an OS"},
		"virtio by address":            {testDisks: []testDisk{virtio("vda", 16, nil), virtio("vdb", 10, data)}, drive: 1},
		"NVMe by address":              {testDisks: []testDisk{nvme("nvme0n1", 5, "1", nil), nvme("nvme1n1", 4, "2", data)}, drive: 1},
		"NVMe by namespace":            {testDisks: []testDisk{nvme("nvme0n1", 4, "10", nil), nvme("nvme0n2", 4, "9", data)}, drive: 1},
		"SATA data and NVMe":           {testDisks: []testDisk{nvme("nvme0n1", 4, "1", nil), sata("sda", 1, data)}, drive: 1},
		"SATA data and virtio":         {testDisks: []testDisk{virtio("vda", 4, nil), sata("sda", 1, data)}, drive: 1},
		"NVMe data and SATA":           {testDisks: []testDisk{sata("sda", 1, nil), nvme("nvme0n1", 4, "1", data)}},
		"a third disk elsewhere":       {testDisks: []testDisk{sata("sdb", 2, nil), sata("sda", 1, data), virtio("vda", 4, nil)}, drive: 1},
		"data on a SAN":                {testDisks: []testDisk{virtio("vda", 6, nil), {name: "sda", bus: "/rport-0:0-1", holds: data}}},
		"data at no known place":       {testDisks: []testDisk{sata("sda", 1, nil), {name: "xvda", at: "vbd-1", holds: data}}, fails: "xvda has a partition table"},
		"a blank disk at such a place": {testDisks: []testDisk{sata("sda", 1, nil), {name: "xvda", at: "vbd-1"}}},
		"media":                        {testDisks: append([]testDisk{virtio("vda", 6, nil)}, media...)},
		"media and data":               {testDisks: append([]testDisk{virtio("vda", 6, nil), sata("sda", 1, data)}, media...), drive: 1},
		"the BIOS tells otherwise": {
			testDisks: []testDisk{sata("sda", 1, nil), {name: "vda", size: 20, holds: data}}, reported: []int{40, 20, 30, 16}, drive: 2,
		},
		"the BIOS tells of an installer in between": {
			testDisks: []testDisk{sata("sda", 1, nil), {name: "vda", size: 20, holds: data}, {name: "sdb", size: 30, bus: "/usb1", holds: system}},
			reported:  []int{20, 30, 16}, drive: 2,
		},
		"the BIOS tells that an OS is behind": {testDisks: []testDisk{sata("sda", 1, nil), {name: "vda", size: 20, holds: system}}, reported: []int{16, 20}},
		"the BIOS tells of equal sizes":       {testDisks: []testDisk{sata("sda", 2, nil), sata("sdb", 1, data)}, reported: []int{16, 16}, drive: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.setDisks(t, c.testDisks...)
			for i, size := range c.reported {
				s.addFiles(t, map[string]string{fmt.Sprintf("sys/firmware/edd/int13_dev8%d/sectors", i): fmt.Sprintln(size * mib / 512)})
			}
			s.Params.Disk = c.testDisks[0].name
			require.NoError(t, s.Inspect(t.Context()))
			report := s.report(t)
			assert.Equal(t, c.drive, report.BIOSDrive)
			if c.fails == "" {
				assert.Empty(t, report.TargetDiskError)
			} else {
				assert.Contains(t, report.TargetDiskError, c.fails)
			}
		})
	}
}
