// Package filetest writes and reads files for tests.
package filetest

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Write makes a file, and its directories, and returns its path.
func Write(t testing.TB, file, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

// Dir returns a temporary directory with these files in it.
func Dir(t *testing.T, contents map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range contents {
		Write(t, filepath.Join(dir, name), content)
	}
	return dir
}

// Read returns the content of the file whose path has these parts.
func Read(t *testing.T, parts ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(parts...))
	require.NoError(t, err)
	return string(content)
}

// Tar lists an archive in its order, as "MODE NAME=CONTENT", with each entry's
// header. A link's content is its target.
func Tar(t *testing.T, archive io.Reader) (listing []string, headers []*tar.Header) {
	t.Helper()
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return listing, headers
		}
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		listing = append(listing, fmt.Sprintf("%s %s=%s%s", header.FileInfo().Mode(), path.Clean(header.Name), content, header.Linkname))
		headers = append(headers, header)
	}
}
