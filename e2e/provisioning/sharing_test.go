//go:build e2e && long

package provisioning_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestMoreMachinesThanHosts(t *testing.T) {
	connect(t)
	states := recordStates(t)
	var left, right, extra machine
	var leftHost, rightHost string
	tell(t, "machines share the hosts",
		step{"two machines take different hosts", func(t *testing.T) {
			left, right = newMachine(t, "left", ""), newMachine(t, "right", "")
			leftHost, rightHost = left.awaitHost(t), right.awaitHost(t)
			require.ElementsMatch(t, hosts, []string{leftHost, rightHost})
		}},
		step{"one more waits", func(t *testing.T) {
			extra = newMachine(t, "extra", "")
			extra.awaitCondition(t, infrav1.PhysicalHostAssociatedCondition, infrav1.WaitingForPhysicalHostReason)
		}},
		step{"the two provision at once", func(t *testing.T) {
			left.awaitOS(t, leftHost)
			right.awaitOS(t, rightHost)
			changes := states.all()
			firstReady := slices.IndexFunc(changes, func(c change) bool { return c.state == infrav1.StateReady })
			require.Positive(t, firstReady)
			assert.Subset(t, changes[:firstReady], []change{{leftHost, infrav1.StateInspecting}, {rightHost, infrav1.StateInspecting}})
		}},
		step{"the waiting one takes the first host that is released, and the other is left alone", func(t *testing.T) {
			extra.awaitCondition(t, infrav1.PhysicalHostAssociatedCondition, infrav1.WaitingForPhysicalHostReason)
			untouched := suite.Host(t, leftHost)
			right.remove(t)
			require.Equal(t, rightHost, extra.awaitHost(t))
			extra.awaitOS(t, rightHost)
			assert.Equal(t, untouched, suite.Host(t, leftHost))
		}},
	)
}
