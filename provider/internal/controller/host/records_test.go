package host

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/custody"
)

func TestAReleaseEndsOnlyWhenItsOwnServerIsTakenOver(t *testing.T) {
	for serial, kept := range map[string]bool{"RELEASED-1": false, "NEIGHBOUR-2": true} {
		host := &infrav1.PhysicalHost{}
		host.Status.HardwareDetails.SerialNumber = "RELEASED-1"
		custody.RecordRelease(host, custody.Observed(host), "")

		host.Status.HardwareDetails.SerialNumber = serial
		dropSpentRecords(host, false, true)
		assert.Equal(t, kept, custody.ReleaseOf(host) != nil, "its address leads to %s, which is in use", serial)
	}
}
