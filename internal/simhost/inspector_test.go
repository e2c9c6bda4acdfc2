package simhost

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestHintsSelectTheDisk(t *testing.T) {
	for want, hints := range map[string]*wire.DiskHints{"vda": nil, "vdb": {MinSizeGigabytes: 8}, "": {SerialNumber: "other"}} {
		report := wire.Report{Disks: []wire.Disk{{Name: "vda", SizeGB: 4}, {Name: "vdb", SizeGB: 8}}}
		chooseDisk(&report, hints)
		assert.Equal(t, want, report.TargetDisk)
		assert.Equal(t, want == "", report.TargetDiskError != "")
	}
}
