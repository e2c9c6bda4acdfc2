package supervisor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func TestRemoveCgroupsTakesOnlyTheLabsOwn(t *testing.T) {
	root := t.TempDir()
	ours := []string{"b7lab-a", "cpu/b7lab-a", "memory/b7lab-a"}
	others := []string{"b7lab-a2/node", "cpu/b7lab-a2/node", "system.slice/docker.service"}
	for _, group := range ours {
		require.NoError(t, os.MkdirAll(filepath.Join(root, group, "node", "kubelet.slice"), 0o755))
	}
	for _, group := range others {
		require.NoError(t, os.MkdirAll(filepath.Join(root, group), 0o755))
	}
	require.NoError(t, os.Symlink("cpu", filepath.Join(root, "cpuacct")))

	require.NoError(t, removeCgroups(root, "b7lab-a"))
	for _, group := range ours {
		assert.NoDirExists(t, filepath.Join(root, group))
	}
	for _, group := range others {
		assert.DirExists(t, filepath.Join(root, group))
	}
}

func TestCleanUpKeepsTheLogsAndWhatLinksPointAt(t *testing.T) {
	root := t.TempDir()
	paths := state.Paths{Name: "sweep-test", Dir: filepath.Join(root, "lab"), Logs: filepath.Join(root, "logs")}
	checkout := filepath.Join(root, "checkout", "bin")
	for _, dir := range []string{paths.In("vms", "disks"), paths.Logs, checkout} {
		require.NoError(t, os.MkdirAll(dir, 0o755))
	}
	require.NoError(t, os.Symlink(filepath.Dir(checkout), paths.In("link")))

	require.NoError(t, cleanUp(paths))
	assert.NoDirExists(t, paths.Dir)
	assert.DirExists(t, paths.Logs)
	assert.DirExists(t, checkout)
}
