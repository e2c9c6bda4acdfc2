package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// linkCommands makes the directory of links that a running lab has, to programs in dir.
func linkCommands(t *testing.T, l *Lab, dir string) {
	require.NoError(t, os.MkdirAll(l.paths.Bin(), 0o700))
	for _, name := range []string{"b7lab", "tools/kubectl"} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\necho ours\n"), 0o700))
		require.NoError(t, os.Symlink(path, filepath.Join(l.paths.Bin(), filepath.Base(name))))
	}
}

func TestB7labIsStillOnThePathAfterDown(t *testing.T) {
	for _, directory := range []string{"my checkout/bin", ".local/lib/b7lab"} {
		l, other := absent(t), t.TempDir()
		linkCommands(t, l, filepath.Join(t.TempDir(), directory))
		for _, name := range []string{"b7lab", "kubectl"} {
			require.NoError(t, os.WriteFile(filepath.Join(other, name), []byte("#!/bin/sh\necho another\n"), 0o700))
		}
		path := l.searchPath(other + ":/usr/bin:/bin")
		assert.Equal(t, path, l.searchPath(path), "a second eval changes nothing")

		// The first call has bash remember where it found the command. rm stands for down.
		const script = `PATH=$1; b7lab; kubectl; rm -r "$2"; b7lab; hash -r; b7lab`
		out, err := exec.CommandContext(t.Context(), "bash", "-c", script, "bash", path, l.paths.Dir).CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, "ours\nours\nours\nours\n", string(out), directory)
	}
}

func TestADirectoryWithAColonStaysOffThePath(t *testing.T) {
	l := absent(t)
	linkCommands(t, l, filepath.Join(t.TempDir(), "a:b"))
	assert.Equal(t, l.paths.Bin()+":/bin", l.searchPath("/bin"))
}
