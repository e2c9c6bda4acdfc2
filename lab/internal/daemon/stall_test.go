package daemon

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type fakeDisks struct {
	refusal error
	stalled bool
	writes  int64
}

func (f *fakeDisks) CheckStall() error                     { return f.refusal }
func (f *fakeDisks) Writes(context.Context) (int64, error) { return f.writes, nil }

func (f *fakeDisks) StallWrites(_ context.Context, stalled bool) error {
	f.stalled = stalled
	return nil
}

func TestAVMIsStalledOnlyInAFreeBoot(t *testing.T) {
	ctx, disks := t.Context(), &fakeDisks{writes: 7}
	stall := &vmStall{vm: disks}
	waits := func() bool {
		waits, err := stall.EraseStalled(ctx)
		require.NoError(t, err)
		return waits
	}
	stall.setFree(ctx, true)
	assert.False(t, disks.stalled, "it has no fault")
	stall.setFree(ctx, false)
	require.NoError(t, stall.SetEraseStall(ctx, true))
	assert.False(t, disks.stalled, "a machine's writes go on")

	stall.setFree(ctx, true)
	assert.True(t, disks.stalled)
	assert.False(t, waits(), "the erase has not begun")
	disks.writes++
	stall.setFree(ctx, true)
	assert.True(t, waits())

	stall.setFree(ctx, false)
	assert.False(t, waits(), "it has lost power")
	stall.setFree(ctx, true)
	assert.True(t, disks.stalled, "so is the next try")
	require.NoError(t, stall.SetEraseStall(ctx, false))
	assert.False(t, disks.stalled)

	disks.refusal = errors.New("no virtio")
	assert.Equal(t, disks.refusal, stall.SetEraseStall(ctx, true))
}
