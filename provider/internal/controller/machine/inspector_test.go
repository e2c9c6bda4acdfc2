package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func (g *harness) useIgnition() {
	g.Edit(g.Data, func() { g.Data.Data = map[string][]byte{"value": []byte(`{"ignition": {"version": "3.3.0"}}`)} })
}

func (g *harness) useNetworkData() {
	g.Edit(g.Host, func() { g.Host.Spec.NetworkDataSecretRef = "net" })
}

func TestAnInspectorThatWouldLeaveOutDataWritesNothing(t *testing.T) {
	for ignored, use := range map[string]func(*harness){
		"bootstrap data for Ignition":          (*harness).useIgnition,
		"the host's spec.networkDataSecretRef": (*harness).useNetworkData,
		"spec.dataSource":                      func(g *harness) { g.Edit(g.Machine, func() { g.Machine.Spec.DataSource = wire.ConfigDrive }) },
		"spec.network": func(g *harness) {
			nic := infrav1.Ethernet{Interface: infrav1.Interface{Name: "data0", DHCP4: true}, Match: infrav1.NICSelector{Name: "*"}}
			g.Edit(g.Machine, func() { g.Machine.Spec.Network = &infrav1.Network{Ethernets: []infrav1.Ethernet{nic}} })
		},
	} {
		t.Run(ignored, func(t *testing.T) {
			passWith := func(report wire.Report) *harness {
				g := newHarness(t)
				use(g)
				report.NICs = []wire.NIC{{Name: "eth0", MACAddress: "52:54:00:00:00:01"}}
				g.setHost(reported(report))
				g.pass()
				return g
			}
			old := passWith(oneDisk(wire.FeatureErase))
			assert.Contains(t, old.expect(infrav1.PhaseFailed, infrav1.DeploymentFailedReason), "does not know "+ignored+".")
			assert.Equal(t, infrav1.CauseConfiguration, old.Machine.Status.FailureCause)
			assert.Empty(t, old.request())
			assert.Equal(t, infrav1.RequestInspectComplete, passWith(oneDisk(wire.FeatureOSData)).request())
		})
	}
}

func TestTheOriginalsInspectorMayFetchNetworkData(t *testing.T) {
	g, report := newHarness(t), oneDisk()
	g.useNetworkData()
	report.Features = nil
	g.setHost(reported(report))
	g.pass()
	assert.Equal(t, infrav1.RequestInspectComplete, g.request())
}

func TestNoHostIsBootedForIgnitionWithAnAddressThatItWouldIgnore(t *testing.T) {
	g := newHarness(t)
	g.useIgnition()
	g.Edit(g.Machine, func() { g.Machine.Spec.StaticIP = "192.0.2.7:::24" })
	g.pass()
	assert.Contains(t, conditions.GetMessage(g.Machine, infrav1.BootstrapDataReadyCondition), "would ignore the machine's staticIP")
	assert.Empty(t, g.asked())
}
