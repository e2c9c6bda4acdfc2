package images

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func TestTheManagersImageCanBeWritten(t *testing.T) {
	bin := filetest.Dir(t, map[string]string{tools.Manager: "program"})
	assert.NoError(t, WriteManager(filepath.Join(bin, "image.tar"), tools.Dir(bin)))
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
		assert.Equal(t, string(plain), filetest.Read(t, to))
	}
	require.NoError(t, os.WriteFile(from, packed.Bytes()[:packed.Len()-4], 0o600))
	assert.ErrorContains(t, Unzip(from, to), from+": unexpected EOF")
}
