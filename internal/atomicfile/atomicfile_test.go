package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestAFailedWriteLeavesTheOldFileAndNoOther(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	require.NoError(t, WriteFile(path, []byte("old"), 0o644))
	full := errors.New("disk full")
	require.ErrorIs(t, Write(path, 0o644, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return full
	}), full)
	assert.Equal(t, "old", filetest.Read(t, path))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, files, 1)
}
