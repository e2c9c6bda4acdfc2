package caches

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func machine(t *testing.T) (Machine, cache.Dir) {
	return Machine{Labs: t.TempDir(), Store: cache.Dir(t.TempDir())}, cache.Dir(t.TempDir())
}

func entry(t *testing.T, dir cache.Dir, key cache.Key) string {
	path, err := dir.Path(key)
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(path, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(string(dir), "."+key.Name+".lock"), nil, 0o600))
	return path
}

// start gives a lab a supervisor, which ends when the file is closed. Without images it has no spec yet.
func start(t *testing.T, m Machine, name string, images *state.Images) *os.File {
	paths := state.Paths{Name: name, Dir: filepath.Join(m.Labs, name)}
	lock, err := paths.Lock()
	require.NoError(t, err)
	t.Cleanup(func() { _ = lock.Close() })
	if images != nil {
		owner, err := state.Me()
		require.NoError(t, err)
		require.NoError(t, paths.SaveSpec(state.Spec{Owner: owner, Images: *images}))
	}
	return lock
}

// kept clears a cache, and returns why each entry that is still there is.
func kept(t *testing.T, m Machine, dir cache.Dir, keepNewest bool) map[string]string {
	items, err := m.Clear(t.Context(), dir, keepNewest)
	require.NoError(t, err)
	reasons := map[string]string{}
	for _, item := range items {
		if _, err := os.Stat(item.Path); err == nil {
			reasons[item.Path] = item.Kept(keepNewest)
		}
	}
	return reasons
}

func TestClearKeepsWhatARunningLabUses(t *testing.T) {
	m, dir := machine(t)
	node, tiny := entry(t, dir, cache.Key{Name: "node"}), entry(t, dir, cache.Key{Name: "tiny"})
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(string(dir), link))
	rootfs := filepath.Join(link, filepath.Base(node), "rootfs.tar")
	unpacked := entry(t, m.Store, cluster.StoreKey(rootfs))
	entry(t, m.Store, cache.Key{Name: "node"})
	start(t, m, "one", &state.Images{Node: rootfs})
	require.NoError(t, start(t, m, "killed", &state.Images{Tiny: tiny}).Close())

	assert.Equal(t, map[string]string{node: `used by the lab "one"`}, kept(t, m, dir, false))
	assert.Equal(t, map[string]string{unpacked: `used by the lab "one"`}, kept(t, m, m.Store, false))
}

func TestALabWhoseSpecIsUnknownKeepsEverything(t *testing.T) {
	m, dir := machine(t)
	tiny := entry(t, dir, cache.Key{Name: "tiny"})
	lock := start(t, m, "one", nil)
	assert.Equal(t, map[string]string{tiny: `used by perhaps the lab "one", which is starting`}, kept(t, m, dir, false))

	require.NoError(t, os.WriteFile(filepath.Join(lock.Name(), "spec.json"), []byte("{"), 0o600))
	assert.Contains(t, kept(t, m, dir, false)[tiny], "unreadable spec")
}

func TestALabThatCameUpAfterTheListingKeepsItsEntry(t *testing.T) {
	m, dir := machine(t)
	tiny := entry(t, dir, cache.Key{Name: "tiny"})
	items, err := m.List(t.Context(), dir)
	require.NoError(t, err)
	start(t, m, "late", &state.Images{Tiny: tiny})
	m.remove(&items[0])
	assert.DirExists(t, tiny)
	assert.Equal(t, `the lab "late"`, items[0].UsedBy)
}

func TestKeepingTheNewestStillRemovesLeftovers(t *testing.T) {
	m, dir := machine(t)
	old, newest := entry(t, dir, cache.Key{Name: "tiny"}), entry(t, dir, cache.Key{Name: "tiny", Values: []string{"2"}})
	node := entry(t, dir, cache.Key{Name: "node"})
	for path, age := range map[string]time.Duration{node: 3 * time.Hour, old: 2 * time.Hour, newest: time.Hour} {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	require.NoError(t, os.Mkdir(filepath.Join(string(dir), ".tiny.partial"), 0o755))
	assert.Equal(t, map[string]string{newest: "the newest of its name", node: "the newest of its name"}, kept(t, m, dir, true))
}
