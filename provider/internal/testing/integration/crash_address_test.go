package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
)

// Each crash comes between two writes that belong together: one to a claim, and one to the host.
func TestACrashNeitherLeaksNorDoublesAnAddress(t *testing.T) {
	for _, effect := range []string{"object=created#1", "metadata.annotations.address#1", "object=deleted#1"} {
		t.Run(effect, func(t *testing.T) {
			t.Parallel()
			c := newCrashCycle(t, nil)
			pool := c.startIPAM(firstIP, secondIP)
			c.server = c.addServer("host-0")
			c.injector.Arm(crashtest.Point{Effect: "ipaddressclaims:" + effect, Applied: true})
			c.node = c.addNode("m", fromPool)
			c.boot()
			pool.awaitTaken(firstIP)
			assert.Contains(t, c.server.bootNetwork(), firstIP)
			assert.Len(t, network.Of(c.server.host).Addresses, 1)

			c.delete(c.node.machine)
			c.until("the host had let go of its address", func() bool { return c.host().Annotations[infrav1.NetworkAnnotation] == "" })
			pool.awaitTaken()
			assert.False(t, c.server.bmc.PoweredOn())
			assert.True(t, c.injector.Crashed())
		})
	}
}
