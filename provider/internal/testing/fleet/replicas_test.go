package fleet

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// The leader is killed with machines at every stage. Their servers go on at once,
// so the other replica takes their calls before it leads.
func TestKillingTheLeaderLosesNothing(t *testing.T) {
	// Machines of each stage: provisioned, writing, about to boot, just created, and not yet created.
	const each, stages = 3, 5
	s := newTestEnv(t, each*stages)
	var holdAt atomic.Value
	var held atomic.Int32
	killed := make(chan struct{})
	s.pause = func(ctx context.Context, step string) {
		if holdAt.Load() == step {
			held.Add(1)
			select {
			case <-killed:
			case <-ctx.Done():
			}
		}
	}
	leader, other := s.start(), s.start()
	s.enroll()
	awaitProvisioned := func(n int, act func()) { s.timeUntil(&infrav1.Beskar7MachineList{}, n, s.isProvisioned, act) }

	awaitProvisioned(each, func() { s.createMachines(0, each) })
	for i, step := range []string{whileWriting, beforeNetboot} {
		holdAt.Store(step)
		s.createMachines((i+1)*each, (i+2)*each)
		require.Eventually(t, func() bool { return int(held.Load()) == (i+1)*each }, timeout, 20*time.Millisecond)
	}
	for _, r := range s.replicas {
		for _, line := range []string{"Sent a client to the inspector", "Served the boot script", "Accepted a report"} {
			assert.Contains(t, r.log(), line, "each replica serves each route")
		}
	}
	require.False(t, other.leads())
	s.createMachines(3*each, 4*each)
	leader.kill()
	close(killed)
	awaitProvisioned(each*stages, func() {
		s.createMachines(4*each, each*stages)
		require.Eventually(t, func() bool {
			return strings.Count(leader.log()+other.log(), "Accepted a report") >= 3*each
		}, timeout, 100*time.Millisecond, "the servers that were about to boot have not reported")
		s.cutLeaseShort()
	})

	var hosts infrav1.PhysicalHostList
	require.NoError(t, s.env.Client.List(t.Context(), &hosts))
	var consumers []string
	for i, v := range s.servers {
		consumer := hosts.Items[i].ConsumerName()
		consumers = append(consumers, consumer)
		v.Wait()
		assert.Equal(t, infrav1.StateReady, hosts.Items[i].Status.State, v.name)
		assert.Equal(t, []string{fakebmc.BootNetwork, fakebmc.BootDisk}, v.BMC.Boots(), v.name)
		assert.Equal(t, []string{userData(consumer)}, v.written, v.name)
	}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(consumers))), each*stages, "no machine has two hosts")
	s.release()
	assert.NotContains(t, leader.log()+other.log(), "DATA RACE")
}
