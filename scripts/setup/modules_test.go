package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPackNodeFiles(t *testing.T) {
	file := &fstest.MapFile{Data: []byte("x"), Mode: 0o444, ModTime: time.Now()}
	archive, err := packNodeFiles(fstest.MapFS{"usr/local/bin/entrypoint": file, "kind/bin/a.sh": file, "kind/binary": file})
	require.NoError(t, err)

	var listing []string
	for entries := tar.NewReader(bytes.NewReader(archive)); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		content, err := io.ReadAll(entries)
		require.NoError(t, err)
		listing = append(listing, fmt.Sprintf("%o %s=%s", entry.Mode, entry.Name, content))
		assert.Zero(t, entry.ModTime.Unix())
		assert.Zero(t, entry.Uid+entry.Gid)
	}
	assert.Equal(t, []string{
		"755 kind/=", "755 kind/bin/=", "755 kind/bin/a.sh=x", "644 kind/binary=x",
		"755 usr/=", "755 usr/local/=", "755 usr/local/bin/=", "755 usr/local/bin/entrypoint=x",
	}, listing)
}

func TestPackNodeFilesFailsIfKindMovesThem(t *testing.T) {
	_, err := packNodeFiles(os.DirFS(t.TempDir() + "/images/base/files"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestGoModRequiresEveryToolsModule(t *testing.T) {
	_, err := (&setup{run: runCommand}).requiredModules(t.Context())
	assert.NoError(t, err)
}
