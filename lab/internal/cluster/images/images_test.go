package images

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/ociimage"
	"github.com/beskar7-lab/beskar7/internal/ociimage/ociimagetest"
)

func TestArchiveRunsTheProgramOverItsBase(t *testing.T) {
	base, dir := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(base, "libc.so.6"), []byte("library"), 0o644))
	require.NoError(t, os.Symlink("libc.so.6", filepath.Join(base, "libc.so")))
	// A strict umask must not keep a container's other user from running it.
	source, archive := filepath.Join(dir, "built"), filepath.Join(dir, "image.tar")
	require.NoError(t, os.WriteFile(source, []byte("program"), 0o700))
	require.NoError(t, ociimage.Image{Name: Manager, Base: base, Source: source, Program: "/manager"}.WriteUncompressed(archive))

	tag, err := name.NewTag(Manager)
	require.NoError(t, err)
	image, err := tarball.ImageFromPath(archive, &tag)
	require.NoError(t, err)
	config, err := image.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, []string{"/manager"}, config.Config.Entrypoint)

	assert.ElementsMatch(t, []string{"755 manager=program", "644 libc.so.6=library", "777 libc.so=libc.so.6"}, ociimagetest.Files(t, image))
}

func TestTheNodeAsksForOurPauseImage(t *testing.T) {
	config, err := nodeRecipe.ReadFile("node/files/etc/containerd/config.toml")
	require.NoError(t, err)
	assert.Contains(t, string(config), `sandbox_image = "`+pause+`"`)
}

func TestUnzip(t *testing.T) {
	plain := []byte("what stands for a tar file")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(plain)
	require.NoError(t, errors.Join(err, packer.Close()))

	from, to := filepath.Join(t.TempDir(), "from"), filepath.Join(t.TempDir(), "to")
	for _, content := range [][]byte{plain, packed.Bytes()} {
		require.NoError(t, errors.Join(os.WriteFile(from, content, 0o600), Unzip(from, to)))
		got, err := os.ReadFile(to)
		require.NoError(t, err)
		assert.Equal(t, plain, got)
	}
	require.NoError(t, os.WriteFile(from, packed.Bytes()[:packed.Len()-4], 0o600))
	assert.ErrorContains(t, Unzip(from, to), from+": unexpected EOF")
}
