package site

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/lab/internal/state"
	"github.com/beskar7-lab/beskar7/vms"
)

func TestAHostIsPlannedAsWanted(t *testing.T) {
	labels := map[string]string{"pool": "big"}
	planned := planHosts([]state.Host{
		state.DefaultHost(0), {Cores: 4, MemoryMiB: 1024, Disks: []state.Disk{{SizeGiB: 16}}, Zone: "rack-9", Labels: labels},
	})[1]
	assert.Equal(t, "host-1", planned.Name)
	assert.Equal(t, 4, planned.Cores)
	assert.Equal(t, 1024, planned.MemoryMiB)
	assert.Equal(t, []vms.Disk{{SizeGiB: 16}}, planned.Disks)
	assert.Equal(t, "rack-9", planned.zone)
	assert.Equal(t, labels, planned.labels)
}
