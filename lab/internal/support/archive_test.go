package support

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestAnArchiveReplacesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.tar.gz")
	archive, err := Create(path, "a")
	require.NoError(t, err)
	require.NoFileExists(t, path)
	require.NoError(t, os.WriteFile(path, []byte("mine"), 0o600))
	assert.ErrorContains(t, archive.Finish(), "exists already")
	archive.Discard()
	_, err = Create(path, "a")
	assert.ErrorContains(t, err, "exists already")

	assert.Equal(t, "mine", filetest.Read(t, path))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}
