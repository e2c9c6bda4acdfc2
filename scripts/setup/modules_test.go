package main

import (
	"bytes"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestPackNodeFiles(t *testing.T) {
	file := &fstest.MapFile{Data: []byte("x"), Mode: 0o444, ModTime: time.Now()}
	archive, err := packNodeFiles(fstest.MapFS{"usr/local/bin/entrypoint": file, "kind/bin/a.sh": file, "kind/binary": file})
	require.NoError(t, err)

	listing, headers := filetest.Tar(t, bytes.NewReader(archive))
	for _, header := range headers {
		assert.Zero(t, header.ModTime.Unix())
		assert.Zero(t, header.Uid+header.Gid)
	}
	assert.Equal(t, []string{
		"drwxr-xr-x kind=", "drwxr-xr-x kind/bin=", "-rwxr-xr-x kind/bin/a.sh=x", "-rw-r--r-- kind/binary=x",
		"drwxr-xr-x usr=", "drwxr-xr-x usr/local=", "drwxr-xr-x usr/local/bin=", "-rwxr-xr-x usr/local/bin/entrypoint=x",
	}, listing)
}

func TestPackNodeFilesFailsIfKindMovesThem(t *testing.T) {
	_, err := packNodeFiles(os.DirFS(t.TempDir() + "/images/base/files"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestGoModRequiresEveryToolsModule(t *testing.T) {
	t.Chdir("../..")
	_, err := (&setup{run: runCommand}).requiredModules(t.Context())
	assert.NoError(t, err)
}
