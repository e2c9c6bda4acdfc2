package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/caches"
)

func TestCacheIsListedAndCleared(t *testing.T) {
	own := t.TempDir()
	t.Setenv("B7LAB_CACHE", own)
	m := caches.Machine{Labs: t.TempDir(), Store: cache.Dir(filepath.Join(t.TempDir(), "never-made"))}
	got, err := cache.Dir(own).Get(t.Context(), cache.Key{Name: "tiny"}, func(string) error { return nil })
	require.NoError(t, err)
	old := filepath.Join(own, "tiny-0123456789abcdef")
	require.NoError(t, os.Mkdir(old, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(old, "disk"), []byte("x"), 0o600))
	require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-50*time.Hour)))

	var listing strings.Builder
	require.NoError(t, listCaches(t.Context(), &listing, m))
	assert.Regexp(t, `tiny-0123456789abcdef +1 MiB +2d +-\n`, listing.String())
	assert.Contains(t, listing.String(), "never-made: nothing\n\nIn all: 2 entries, 1 MiB\nUnused: 1 entry, 1 MiB\n")

	out, read := capture(t)
	require.NoError(t, (&app{Streams: Streams{Out: out, Err: out}}).clearCaches(t.Context(), m, false))
	assert.Equal(t, "Removed "+old+" (1 MiB)\nKept "+got+": used by a running command\nFreed: 1 entry, 1 MiB\n", read())
}

func TestTotalsMentionUnknownSizes(t *testing.T) {
	items := []caches.Item{{Bytes: caches.UnknownSize}, {Bytes: 3 << 29}}
	assert.Equal(t, "2 entries, 1.5 GiB without the 1 that only root can measure", total(items))
	assert.Equal(t, "1 entry that only root can measure", total(items[:1]))
}
