package cache_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/filetest"
)

const hash = "-0123456789abcdef"

var tiny = cache.Key{Name: "tiny"}

func noCheck() error { return nil }

// touch makes empty files, as another process would have.
func touch(t *testing.T, dir cache.Dir, files ...string) {
	for _, file := range files {
		filetest.Write(t, filepath.Join(string(dir), file), "")
	}
}

func only(t *testing.T, dir cache.Dir) cache.Entry {
	entries, err := dir.Entries()
	require.NoError(t, err)
	require.Len(t, entries, 1)
	return entries[0]
}

func builtElsewhere(t *testing.T) (cache.Dir, cache.Entry) {
	dir := cache.Dir(t.TempDir())
	path, err := dir.Path(tiny)
	require.NoError(t, err)
	touch(t, dir, ".tiny.lock", filepath.Base(path)+"/disk")
	return dir, only(t, dir)
}

func TestOnlyTheProjectsDirectoriesAreEntries(t *testing.T) {
	dir := cache.Dir(t.TempDir())
	touch(t, dir, ".tiny.lock", ".node.lock", ".thesis.lock", ".debian-libstdc++6.lock",
		"tiny"+hash+"/a", ".tiny.partial/a", ".tiny"+hash+".removed/a", "debian-libstdc++6"+hash+"/a",
		"thesis"+hash+"/a", ".thesis.partial/a", "kubeadm"+hash+"/no-lock", "tiny"+hash+"0/a", "tiny/a", "my-tiny"+hash+"/a",
		"tiny-ffffffffffffffff")
	require.NoError(t, os.Symlink("tiny", filepath.Join(string(dir), "node"+hash)))

	entries, err := dir.Entries()
	require.NoError(t, err)
	stages := map[string]cache.Stage{}
	for _, entry := range entries {
		stages[filepath.Base(entry.Path)] = entry.Stage
	}
	assert.Equal(t, map[string]cache.Stage{
		"tiny" + hash: cache.Complete, "debian-libstdc++6" + hash: cache.Complete,
		".tiny.partial": cache.Partial, ".tiny" + hash + ".removed": cache.Removed,
	}, stages)
}

func TestRemoveFollowsNoLink(t *testing.T) {
	dir, entry := builtElsewhere(t)
	touch(t, dir, "documents/letter")
	require.NoError(t, os.Symlink("../documents", filepath.Join(entry.Path, "link")))

	require.NoError(t, entry.Remove(noCheck))
	left, err := filepath.Glob(filepath.Join(string(dir), "*tiny*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(string(dir), ".tiny.lock")}, left)

	require.NoError(t, os.Symlink("documents", entry.Path))
	require.Error(t, entry.Remove(noCheck), "a link has taken the entry's place")
	assert.FileExists(t, filepath.Join(string(dir), "documents", "letter"))
}

func TestRemoveKeepsWhatIsBeingBuiltOrInUse(t *testing.T) {
	dir := cache.Dir(t.TempDir())
	_, err := dir.Get(t.Context(), tiny, func(string) error {
		assert.ErrorIs(t, only(t, dir).Remove(noCheck), cache.ErrBusy)
		return nil
	})
	require.NoError(t, err)
	assert.ErrorIs(t, only(t, dir).Remove(noCheck), cache.ErrBusy)

	dir, entry := builtElsewhere(t)
	assert.False(t, entry.Busy())
	_, err = dir.Get(t.Context(), tiny, func(string) error { return errors.New("built twice") })
	require.NoError(t, err)
	assert.True(t, entry.Busy())
}

func TestGetWaitsWhileRemoveChecks(t *testing.T) {
	dir, entry := builtElsewhere(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	err := entry.Remove(func() error {
		_, err := dir.Get(cancelled, tiny, nil)
		return err
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.FileExists(t, filepath.Join(entry.Path, "disk"))
}

func TestSizeCountsBlocksOnce(t *testing.T) {
	const mib = 1 << 20
	_, entry := builtElsewhere(t)
	in := func(name string) string { return filepath.Join(entry.Path, name) }
	require.NoError(t, os.Truncate(in("disk"), 100*mib))
	require.NoError(t, os.WriteFile(in("data"), bytes.Repeat([]byte("x"), mib), 0o600))
	require.NoError(t, os.Link(in("data"), in("again")))
	size, err := entry.Size()
	require.NoError(t, err)
	assert.Positive(t, size)
	assert.Less(t, size, int64(2*mib))
}
