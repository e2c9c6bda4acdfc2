package ociimage

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func example(t *testing.T) Image {
	t.Helper()
	source := filetest.Write(t, t.TempDir()+"/built", "program")
	return Image{
		Name: "registry.example.com/a/b:v1", Source: source, Program: "/run", User: "7:7",
		Files: map[string][]byte{"etc/ssl/roots": []byte("roots"), "etc/other": []byte("other")},
	}
}

func TestLayoutHoldsTheImageUnderItsName(t *testing.T) {
	want, dir := example(t), t.TempDir()
	archive, err := want.Layout()
	require.NoError(t, err)
	untar := exec.CommandContext(t.Context(), "tar", "-xC", dir)
	untar.Stdin = bytes.NewReader(archive)
	require.NoError(t, untar.Run())

	index, err := layout.ImageIndexFromPath(dir)
	require.NoError(t, err)
	require.NoError(t, validate.Index(index))
	list, err := index.IndexManifest()
	require.NoError(t, err)
	require.Len(t, list.Manifests, 1)
	assert.Equal(t, map[string]string{"org.opencontainers.image.ref.name": want.Name, "io.containerd.image.name": want.Name}, list.Manifests[0].Annotations)

	image, err := index.Image(list.Manifests[0].Digest)
	require.NoError(t, err)
	manifest, err := image.Manifest()
	require.NoError(t, err)
	assert.Equal(t, []types.MediaType{types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer},
		[]types.MediaType{manifest.MediaType, manifest.Config.MediaType, manifest.Layers[0].MediaType})
	config, err := image.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, []string{"/run"}, config.Config.Entrypoint)
	assert.Equal(t, "7:7", config.Config.User)

	files, _ := filetest.Tar(t, mutate.Extract(image))
	assert.Equal(t, []string{
		"drwxr-xr-x etc=", "drwxr-xr-x etc/ssl=", "-rw-r--r-- etc/other=other", "-rw-r--r-- etc/ssl/roots=roots", "-rwxr-xr-x run=program",
	}, files)
}

func TestLayoutIsADockerArchiveToo(t *testing.T) {
	want := example(t)
	archive, err := want.Layout()
	require.NoError(t, err)
	tag, err := name.NewTag(want.Name)
	require.NoError(t, err)
	image, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }, &tag)
	require.NoError(t, err)
	assert.NoError(t, validate.Image(image))
}

func TestLayoutDependsOnContentAlone(t *testing.T) {
	first, err := example(t).Layout()
	require.NoError(t, err)
	older := example(t)
	require.NoError(t, os.Chtimes(older.Source, time.Time{}, time.Unix(1e9, 0)))
	require.NoError(t, os.Chmod(older.Source, 0o400))
	second, err := older.Layout()
	require.NoError(t, err)
	assert.Equal(t, first, second)
}

func TestAnArchiveRunsTheProgramOverItsBase(t *testing.T) {
	want, archive := example(t), filepath.Join(t.TempDir(), "image.tar")
	want.Files, want.Base = nil, filetest.Dir(t, map[string]string{"libc.so.6": "library"})
	require.NoError(t, os.Symlink("libc.so.6", filepath.Join(want.Base, "libc.so")))
	require.NoError(t, want.WriteUncompressed(archive))

	tag, err := name.NewTag(want.Name)
	require.NoError(t, err)
	image, err := tarball.ImageFromPath(archive, &tag)
	require.NoError(t, err)
	config, err := image.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, []string{"/run"}, config.Config.Entrypoint)

	// A strict umask must not keep a container's other user from running the program.
	files, _ := filetest.Tar(t, mutate.Extract(image))
	assert.ElementsMatch(t, []string{"-rwxr-xr-x run=program", "-rw------- libc.so.6=library", "Lrwxrwxrwx libc.so=libc.so.6"}, files)
}
