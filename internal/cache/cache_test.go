package cache_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestAnEntryIsNamedByItsInputs(t *testing.T) {
	file := func(content string) string { return filetest.Write(t, t.TempDir()+"/input", content) }
	path := func(values []string, files ...string) string {
		path, err := cache.Dir("/cache").Path(cache.Key{Name: "image", Values: values, Files: files})
		require.NoError(t, err)
		return path
	}
	assert.Equal(t, path(nil, file("one")), path(nil, file("one")), "a file's name is no input")
	assert.NotEqual(t, path(nil, file("one")), path(nil, file("two")))
	assert.NotEqual(t, path([]string{"ab", "c"}), path([]string{"a", "bc"}))
}

func TestOnlyOneOfManyBuilds(t *testing.T) {
	dir := cache.Dir(filepath.Join(t.TempDir(), "new"))
	var builds atomic.Int32
	var getting sync.WaitGroup
	for range 8 {
		getting.Go(func() {
			entry, err := dir.Get(t.Context(), cache.Key{Name: "image"}, func(dir string) error {
				builds.Add(1)
				return os.WriteFile(filepath.Join(dir, "disk"), nil, 0o600)
			})
			assert.NoError(t, err)
			assert.FileExists(t, filepath.Join(entry, "disk"))
		})
	}
	getting.Wait()
	assert.EqualValues(t, 1, builds.Load())
}

func TestAFailedOrKilledBuildLeavesNothingInTheEntry(t *testing.T) {
	dir, key, failure := cache.Dir(t.TempDir()), cache.Key{Name: "image"}, errors.New("no network")
	var partial string
	_, err := dir.Get(t.Context(), key, func(dir string) error {
		partial = dir
		return failure
	})
	require.ErrorIs(t, err, failure)
	assert.NoDirExists(t, partial)

	require.NoError(t, os.MkdirAll(filepath.Join(partial, "left-by-a-killed-build"), 0o755))
	entry, err := dir.Get(t.Context(), key, func(dir string) error { return os.WriteFile(filepath.Join(dir, "disk"), nil, 0o600) })
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(entry, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(entry, "disk")}, files)
}

func TestWaitingForAnotherBuildCanBeCancelled(t *testing.T) {
	dir, key := cache.Dir(t.TempDir()), cache.Key{Name: "image"}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := dir.Get(t.Context(), key, func(string) error {
		_, err := dir.Get(cancelled, key, func(string) error { return errors.New("built twice") })
		return err
	})
	assert.ErrorIs(t, err, context.Canceled)
}
