package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func TestAStoredPoolRefClaimsNoHost(t *testing.T) {
	g := newHarness(t)
	g.free()
	g.Edit(g.Machine, func() { g.Machine.Spec.PoolRef = &infrav1.HostPoolReference{Name: "shared"} })
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.NoMatchingPhysicalHostReason), "spec.poolRef")
	assert.Equal(t, map[string]string{"h": ""}, g.consumers())
}
