package host

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

func TestAReleaseEndsOnlyWhenItsOwnServerIsTakenOver(t *testing.T) {
	for serial, kept := range map[string]bool{"RELEASED-1": false, "NEIGHBOUR-2": true} {
		host := &infrav1.PhysicalHost{}
		host.Status.HardwareDetails.SerialNumber = "RELEASED-1"
		ownership.RecordRelease(host, ownership.Observed(host), "")

		host.Status.HardwareDetails.SerialNumber = serial
		dropStaleAnnotations(host, false, true)
		assert.Equal(t, kept, ownership.ReleaseOf(host) != nil, "its address leads to %s, which is in use", serial)
	}
}
