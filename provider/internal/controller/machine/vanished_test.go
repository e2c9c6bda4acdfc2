package machine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func TestOnlyAMachineThatVanishesAsItClaimsLosesItsHost(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*harness)
		holder string
	}{
		"at once":        {func(*harness) {}, ""},
		"while it boots": {func(g *harness) { g.SetState(infrav1.StateInspecting) }, ""},
		"much later":     {func(*harness) { time.Sleep(2 * deleteWindow) }, "m"},
		"with an OS":     {func(g *harness) { g.SetState(infrav1.StateReady) }, "m"},
		"in a move": {func(g *harness) {
			g.annotateMachine(clusterv1.PausedAnnotation, "")
			g.pass()
		}, "m"},
		"after a namesake has taken over": {func(g *harness) {
			g.Edit(g.Host, func() { g.Host.Spec.ConsumerRef.UID = "namesake" })
		}, "m"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newHarness(t)
				g.free()
				g.pass()
				assert.Equal(t, "m", g.Host.ConsumerName())

				c.before(g)
				g.Edit(g.Machine, func() { g.Machine.Finalizers = nil })
				g.Delete(g.Machine)
				g.pass()
				assert.Equal(t, c.holder, g.Host.ConsumerName())
			})
		})
	}
}
