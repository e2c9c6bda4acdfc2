package osdisk_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

var (
	small = wire.Disk{Name: "sda", SizeGB: 100, SerialNumber: "S1"}
	large = wire.Disk{Name: "sdb", SizeGB: 900, SerialNumber: "S2"}
)

// original is the report of an inspector that cannot see what a disk holds.
func original(target string, disks ...wire.Disk) wire.Report {
	return wire.Report{TargetDisk: target, Disks: disks}
}

func ours(target string, disks ...wire.Disk) wire.Report {
	return wire.Report{Features: []string{wire.FeatureDiskChoice}, TargetDisk: target, Disks: disks}
}

func TestCheck(t *testing.T) {
	type request = osdisk.Request
	hints := &wire.DiskHints{SerialNumber: "S1"}
	duplicates := []wire.Disk{{Name: "sda", SizeGB: 100}, {Name: "sdb", SizeGB: 100}}
	port := &wire.Disk{Name: "/dev/disk/by-path/x", StableNames: []string{"/dev/disk/by-path/x"}}
	refusing := ours("", small, large)
	refusing.TargetDiskError = "each holds data"
	for name, tc := range map[string]struct {
		request request
		report  wire.Report
		refusal string
	}{
		"ours chose":                   {request{Last: &small}, ours("sdb", large), ""},
		"ours obeyed hints":            {request{Hints: hints}, ours("sda", small, large), ""},
		"ours obeyed a name":           {request{Name: "/dev/sdb"}, ours("sdb", small, large), ""},
		"ours found none":              {request{}, refusing, "each holds data"},
		"ours gave no cause":           {request{Name: "sda"}, ours("", small), "chose no disk"},
		"the only disk":                {request{}, original("", small), ""},
		"no disk":                      {request{Last: &small}, original(""), ""},
		"hints":                        {request{Hints: hints}, original("", small), "would ignore the host's spec.rootDeviceHints"},
		"several":                      {request{}, original("", small, large), "smallest of 2 disks"},
		"several, one announced":       {request{}, original("sda", small, large), "smallest of 2 disks"},
		"several, one named":           {request{Name: "/dev/disk/by-path/x"}, original("", small, large), ""},
		"another than is named":        {request{Name: "sdb"}, original("sda", small, large), "would write sda"},
		"several, the last":            {request{Last: &large}, original("sdb", small, large), ""},
		"several, not the last":        {request{Last: &large}, original("sda", small, large), "smallest of 2 disks"},
		"several, perhaps the last":    {request{Last: &small}, original("", small, large), "smallest of 2 disks"},
		"shared":                       {request{}, original("", wire.Disk{Name: "sda", Shared: true}), "shared storage"},
		"the last, renamed":            {request{Last: &wire.Disk{Name: "sdz", SerialNumber: "s1 ", WWN: "0x5"}}, original("", small), ""},
		"the last is missing":          {request{Last: &small}, original("", wire.Disk{Name: "sda", SizeGB: 100, SerialNumber: "S3"}), "S1), is missing"},
		"told by its size alone":       {request{Last: &wire.Disk{Name: "sda", SizeGB: 100}}, original("", large), "is missing"},
		"the last OS would stay":       {request{Last: &small, Name: "sdb"}, original("", small, large), "OS is still on sda (100 GB, serial number S1)"},
		"the last, named again":        {request{Last: &small, Name: "sdb"}, original("", wire.Disk{Name: "sda"}, wire.Disk{Name: "sdb", SerialNumber: "S1"}), ""},
		"the last is gone, of several": {request{Last: &wire.Disk{Name: "sda", SerialNumber: "S3"}, Name: "sdb"}, original("", small, large), ""},
		"ours disables the last":       {request{Last: &small, Name: "sdb"}, ours("sdb", small, large), ""},
		"a name that is not there":     {request{Last: &small, Name: "sdc"}, original("", small, large), ""},
		"duplicates, the same":         {request{Last: &duplicates[0], Name: "sda"}, original("", duplicates...), ""},
		"duplicates, the other":        {request{Last: &duplicates[0], Name: "sdb"}, original("", duplicates...), "is still on sda"},
		"the same port":                {request{Last: port, Name: port.Name}, original("", small, large), ""},
		"another port":                 {request{Last: port, Name: port.Name + "1"}, original("", small, large), "may still be on " + port.Name},
		"missing, another named":       {request{Last: &small, Name: "sdb"}, original("", large), ""},
	} {
		if err := tc.request.Check(tc.report); tc.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, tc.refusal, name)
		}
	}
}

func TestWritten(t *testing.T) {
	const byPath = "/dev/disk/by-path/pci-1"
	used := large
	used.Contents = "blank"
	for name, tc := range map[string]struct {
		named  string
		report wire.Report
		want   *wire.Disk
	}{
		"announced":           {"", ours("sdb", small, used), &large},
		"the only one":        {byPath, original("", small), &small},
		"by kernel name":      {"/dev/sdb", original("", small, large), &large},
		"by ID":               {"/dev/disk/by-id/ata-Model_S2", original("", small, large), &large},
		"by a path, unlisted": {byPath, original("", small, large), &wire.Disk{Name: byPath, StableNames: []string{byPath}}},
		"named, unlisted":     {"sdc", original("", small), &wire.Disk{Name: "sdc"}},
		"any of several":      {"", original("", small, large), nil},
		"none reported":       {"", original(""), nil},
	} {
		assert.Equal(t, tc.want, osdisk.Request{Name: tc.named}.Written(tc.report), name)
	}
}

func TestOnlyHintsThatSaySomethingWinOverAName(t *testing.T) {
	host := &infrav1.PhysicalHost{}
	for _, empty := range []*wire.DiskHints{nil, {}, {Model: " "}} {
		host.Spec.RootDeviceHints = empty
		assert.Equal(t, osdisk.Request{Name: "sda"}, osdisk.For(host, "sda"))
	}
	host.Spec.RootDeviceHints = &wire.DiskHints{Rotational: new(false)}
	assert.Equal(t, osdisk.Request{Hints: host.Spec.RootDeviceHints}, osdisk.For(host, "sda"))
}

func TestListGivesEachDiskAHintThatFitsNoOther(t *testing.T) {
	assert.Equal(t, `- sdb (0 GB, M, serial number S1): ext4. To overwrite it, set rootDeviceHints: {serialNumber: "S1"}
- sdc (0 GB, serial number 0): blank. To overwrite it, set rootDeviceHints: {deviceName: "/dev/disk/by-path/pci-1"}
- sdd (0 GB, serial number 0): contents unknown. To overwrite it, set rootDeviceHints: {deviceName: "/dev/sdd"}
- sda (9 GB, shared storage): VMFS. To overwrite it, set rootDeviceHints: {wwn: "0x5"}
`, osdisk.List(ours("",
		wire.Disk{Name: "sda", SizeGB: 9, WWN: "0x5", Contents: "VMFS", Shared: true},
		wire.Disk{Name: "sdb", Model: "M", SerialNumber: "S1", Contents: "ext4"},
		wire.Disk{Name: "sdc", SerialNumber: "0", Contents: "blank", StableNames: []string{"/dev/disk/by-id/0", "/dev/disk/by-path/pci-1"}},
		wire.Disk{Name: "sdd", SerialNumber: "0"},
	)))
	assert.Contains(t, osdisk.List(original("", small)), "set targetDisk: /dev/sda\n")
}

func TestListIsBounded(t *testing.T) {
	var report wire.Report
	for i := range 4096 {
		report.Disks = append(report.Disks, wire.Disk{Name: fmt.Sprint("sd", i)})
	}
	list := osdisk.List(report)
	assert.Less(t, len(list), 7<<10)
	assert.Regexp(t, `\n- 40\d\d more`, list)
}
