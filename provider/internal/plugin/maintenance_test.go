package plugin

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

func TestMaintenanceIsShownAndOutlastsEnroll(t *testing.T) {
	s := newSite(t, "127.0.0.0/24")
	s.enroll(0, titles+"a,127.0.0.1,r1\nb,127.0.0.2,r1\n")
	s.edit("b", func(h *infrav1.PhysicalHost) {
		h.Status.State = infrav1.StateAvailable
		(&placement.Reservation{For: placement.Group{Kind: "MachineDeployment", Name: "workers"}}).Store(h)
	})
	assert.Contains(t, s.run(1, "maintenance", "a", "b"), "on or off")
	s.run(1, "maintenance", "a", "mistyped", "on")
	assert.False(t, s.host("a").Spec.Maintenance)

	assert.Equal(t, "a is in maintenance\nb is in maintenance\n", s.run(0, "maintenance", "a", "ph/b", "on"))
	assert.Equal(t, "b is out of maintenance\n", s.run(0, "maintenance", "b", "off"))
	s.enroll(0, titles+"a,127.0.0.3,r1\n", "--overwrite")
	assert.Regexp(t, `(?s)r1 +a +maintenance .*r1 +b +busy .* reserved for the next machine of MachineDeployment workers.*r1 +2 +0 +1 +0 +1\n$`, s.run(0, "status"))
	assert.Regexp(t, `Status: +maintenance`, s.run(0, "describe", "a"))
}
