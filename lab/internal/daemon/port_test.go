package daemon

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASlowPortBlocksAfterEachReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		var stopped atomic.Bool
		port := switchPort{forward: func(_ context.Context, on bool) error { stopped.Store(!on); return nil }}
		stoppedAfter := func(d time.Duration) bool {
			time.Sleep(d)
			synctest.Wait()
			return stopped.Load()
		}
		assert.False(t, port.reset(ctx), "without the fault")
		require.NoError(t, port.setSlow(ctx, true))
		assert.False(t, stoppedAfter(0), "before a reset")

		assert.True(t, port.reset(ctx))
		assert.True(t, stoppedAfter(30*time.Second))
		port.reset(ctx)
		assert.True(t, stoppedAfter(49*time.Second), "the second reset begins the wait again")
		assert.False(t, stoppedAfter(time.Second))

		port.reset(ctx)
		port.powerChanged(ctx)
		assert.False(t, stoppedAfter(0), "the boot ROM would give up")

		port.reset(ctx)
		require.NoError(t, port.setPulled(ctx, true))
		assert.True(t, stoppedAfter(time.Minute), "the end of the wait plugs no cable in")
		require.NoError(t, port.setPulled(ctx, false))
		assert.False(t, stoppedAfter(0))

		port.reset(ctx)
		require.NoError(t, port.setSlow(ctx, false))
		assert.False(t, stoppedAfter(0), "healed")
	})
}
