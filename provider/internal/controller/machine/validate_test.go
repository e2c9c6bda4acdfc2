package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func reported(report wire.Report) hostStatus {
	return hostStatus{
		State: infrav1.StateInspecting, InspectionPhase: infrav1.InspectionPhaseComplete,
		InspectionReport: &infrav1.InspectionReport{Timestamp: metav1.Now(), Report: report},
	}
}

func TestAReportThatShowsADuplicateOfALiveNodeIsRejected(t *testing.T) {
	g := newHarness(t)
	live := g.addHost("live", infrav1.StateReady, func(h *infrav1.PhysicalHost) { fixture.Claim(h, fixture.Machine("ns", "node")) })
	g.EditStatus(live, func() { live.Status.HardwareDetails.SerialNumber = "S1" })
	g.setHost(reported(wire.Report{SerialNumber: "S1"}))
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhaseFailed, infrav1.DuplicateHostReason), "as host live")
	assert.Empty(t, g.request())
}

func TestAReportFromTheNextBladeInTheChassisIsRejected(t *testing.T) {
	g := newHarness(t)
	neighbor := g.addHost("neighbor", infrav1.StateAvailable)
	g.EditStatus(neighbor, func() { neighbor.Status.HardwareDetails.SerialNumber = "CH-1" })
	status := reported(wire.Report{SerialNumber: "CH-1", NICs: []wire.NIC{{MACAddress: "52:54:00:00:00:02"}}})
	status.HardwareDetails = infrav1.HardwareDetails{SerialNumber: "CH-1", MACAddresses: []string{"52:54:00:00:00:01"}}
	g.setHost(status)
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhaseFailed, infrav1.InspectionFailedReason), "another server")
	assert.Empty(t, g.request())
}

func TestARunThatLostItsTokenFailsAtItsReport(t *testing.T) {
	g := newHarness(t)
	g.setHost(reported(wire.Report{}))
	g.Delete(&corev1.Secret{ObjectMeta: token.OwnedMeta(g.Host, token.SecretSuffix)})
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhaseFailed, infrav1.InspectionFailedReason), "h-bootstrap-token")
}
