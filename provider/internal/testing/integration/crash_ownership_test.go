package integration

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/crashtest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// withLiveNode returns a cycle whose node has been adopted, which is quicker than a run.
func withLiveNode(t *testing.T, lagOrder []string, configure ...func(*server)) *crashCycle {
	c := newCrashCycle(t, lagOrder)
	c.node = c.addNode("m", func(n *node) { n.machine.Spec.ProviderID = wire.ProviderID(c.namespace, "host-0") })
	c.server = c.register("host-0", append(configure, running, func(v *server) {
		v.fault = c.injector.BMC
		fixture.Claim(v.host, c.node.machine)
	})...)
	c.settle("the node was adopted and pinned", func() bool {
		return c.host() != nil && c.reached(ready, infrav1.PhaseProvisioned) && c.pinnedTo(c.server.config.SerialNumber)
	})
	return c
}

// pinnedTo reports whether host and machine have the same pin, with this serial number.
func (c *crashCycle) pinnedTo(serial string) bool {
	pin := c.host().Annotations[infrav1.PinnedIdentityAnnotation]
	return strings.Contains(pin, serial) && c.machine.Annotations[infrav1.PinnedIdentityAnnotation] == pin
}

// runOwedPowerOff releases a host while its BMC is down, and then brings that back.
func runOwedPowerOff(t *testing.T, lagOrder []string, point crashtest.Point) *crashtest.Injector {
	c := withLiveNode(t, lagOrder)
	v := c.server
	v.setFault(fakebmc.Status(http.StatusServiceUnavailable))
	c.annotate(c.node.machine, infrav1.ReleasePowerOffRequestedAtAnnotation, time.Now().Add(-time.Hour).Format(time.RFC3339))
	c.settle("the outage showed", func() bool {
		return meta.IsStatusConditionFalse(c.host().Status.Conditions, infrav1.RedfishConnectionReadyCondition)
	})

	c.injector.Arm(point)
	c.delete(c.node.machine)
	c.settle("the machine was gone", func() bool { return c.machine == nil && c.host().Status.State == failed })
	assert.True(t, v.bmc.PoweredOn())

	v.setFault(c.injector.BMC)
	c.settle("the power-off was paid, and no longer owed", func() bool {
		record := c.host().Annotations[infrav1.ReleasedAnnotation]
		return c.host().Status.State == available && c.host().Status.ObservedPowerState == "Off" && record != "" && !strings.Contains(record, "owes")
	})
	c.manager.Stop()
	assert.Equal(t, []string{"GracefulShutdown"}, v.bmc.Resets())
	return &c.injector
}

// runNewPin gives the server of a live node a new motherboard, and has its host pinned again.
func runNewPin(t *testing.T, lagOrder []string, point crashtest.Point) *crashtest.Injector {
	c := withLiveNode(t, lagOrder)
	v := c.server
	objects := func() bool {
		return meta.FindStatusCondition(c.host().Status.Conditions, infrav1.ServerIdentifiedCondition) != nil
	}
	v.bmc.SetIdentity("SN-new-board", "", []fakebmc.NIC{{MAC: "52:54:00:00:ff:01"}})
	v.setFault(c.injector.BMC)
	c.settle("the mismatch showed", objects)

	c.injector.Arm(point)
	c.annotate(v.host, infrav1.RepinAnnotation, "true")
	c.settle("the new pin was on host and machine, and the annotation spent", func() bool {
		return c.pinnedTo("SN-new-board") && c.host().Status.HardwareDetails.SerialNumber == "SN-new-board" && !objects() &&
			c.host().Annotations[infrav1.RepinAnnotation] == "" && c.reached(ready, infrav1.PhaseProvisioned)
	})
	c.manager.Stop()
	assert.Empty(t, v.bmc.Writes())
	return &c.injector
}
