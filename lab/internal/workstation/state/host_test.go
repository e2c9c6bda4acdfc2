package state_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

func TestHostsDifferInTheirHardware(t *testing.T) {
	for want, change := range map[string]func(*state.Host){
		"":                                  func(*state.Host) {},
		"firmware uefi, not bios":           func(h *state.Host) { h.Firmware = state.UEFI },
		"disks [8 GiB nvme], not [8 GiB]":   func(h *state.Host) { h.Disks[0].Bus = vms.BusNVMe },
		"nics [virtio e1000], not [virtio]": func(h *state.Host) { h.NICs = append(h.NICs, state.NIC{Model: vms.ModelE1000}) },
	} {
		host := state.DefaultHost(0)
		change(&host)
		assert.Equal(t, want, host.Difference(state.DefaultHost(0)))
	}
}
