package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func TestAnAddressIsRefusedOnlyWhileAnotherBMCListsIt(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	s.addNode("m")
	v.awaitState(inspecting)
	// That is where the test's requests come from.
	neighbour := s.addServer("host-1", func(v *server) { v.config.NICs[0].IPv4 = "127.0.0.1" })
	awaitScript := func(part string) {
		s.eventually(func(c *assert.CollectT) {
			_, script := s.get("https://"+s.opts.NetbootBindAddress+wire.NetbootPath+"?mac="+v.config.NICs[0].MAC, "")
			assert.Contains(c, script, part)
		})
	}
	awaitScript("local disk")
	assert.Contains(t, s.manager.Log(), "host-1 lists the client's address")

	nic := neighbour.config.NICs[0]
	nic.IPv4 = "127.0.0.8"
	neighbour.bmc.SetIdentity(neighbour.config.SerialNumber, neighbour.config.UUID, []fakebmc.NIC{nic})
	neighbour.setFault(nil)
	awaitScript("/api/v1/boot/")
}
