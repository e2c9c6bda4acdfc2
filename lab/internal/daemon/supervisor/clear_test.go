package supervisor

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/caches"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func storeOfOne(t *testing.T) (m caches.Machine, entry string) {
	store := t.TempDir()
	entry = filepath.Join(store, "node-0123456789abcdef")
	require.NoError(t, os.Mkdir(entry, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(store, ".node.lock"), nil, 0o600))
	return caches.Machine{Labs: t.TempDir(), Store: cache.Dir(store)}, entry
}

func TestRootIsAskedForOnlyIfSomethingCanGo(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	m, _ := storeOfOne(t)
	noPrograms := tools.Dir(t.TempDir())
	items, err := ClearStore(t.Context(), noPrograms, m, true, progress.To(io.Discard))
	require.NoError(t, err)
	assert.Len(t, items, 1)

	_, err = ClearStore(t.Context(), noPrograms, m, false, progress.To(io.Discard))
	assert.ErrorContains(t, err, "needs root to clear "+string(m.Store))
}

func TestTheClearStageFollowsItsRequest(t *testing.T) {
	for _, keepNewest := range []bool{true, false} {
		m, entry := storeOfOne(t)
		input, sender, err := os.Pipe()
		require.NoError(t, err)
		defer input.Close()
		defer sender.Close()
		require.NoError(t, json.NewEncoder(sender).Encode(request{KeepNewest: keepNewest}))

		_, err = clearStore(t.Context(), m, input)
		require.NoError(t, err)
		_, err = os.Stat(entry)
		assert.Equal(t, keepNewest, err == nil)
	}
}
