package debian

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestRecipesGetGNUsCoreutilsWhereThereAreTwoKinds(t *testing.T) {
	bin, links := filetest.Dir(t, map[string]string{"comm": "Rust", "gnucomm": "GNU", "sed": "the only one"}), filepath.Join(t.TempDir(), "gnu")
	for _, name := range []string{"comm", "gnucomm", "sed"} {
		require.NoError(t, os.Chmod(filepath.Join(bin, name), 0o755))
	}
	for name, want := range map[string]string{"comm": "GNU", "sed": "the only one"} {
		path, err := preferGNU(bin, links)
		require.NoError(t, err)
		t.Setenv("PATH", path)
		found, err := exec.LookPath(name)
		require.NoError(t, err)
		assert.Equal(t, want, filetest.Read(t, found))
	}
}
