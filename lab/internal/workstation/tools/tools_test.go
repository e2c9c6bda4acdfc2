package tools_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// printKubectl makes the test binary act as a program that looks for kubectl.
const printKubectl = "TOOLS_TEST_PRINT_KUBECTL"

func TestMain(m *testing.M) {
	if os.Getenv(printKubectl) == "" {
		m.Run()
		return
	}
	dir, err := tools.Locate()
	if err != nil {
		fmt.Print(err)
		os.Exit(1)
	}
	fmt.Print(dir.Path(tools.Kubectl))
}

func TestLocateFollowsALinkToTheExecutable(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	link := filepath.Join(t.TempDir(), "b7lab")
	require.NoError(t, os.Symlink(self, link))

	cmd := exec.CommandContext(t.Context(), link)
	cmd.Env = append(os.Environ(), printKubectl+"=1")
	out, err := cmd.Output()

	require.NoError(t, err, "%s", out)
	require.Equal(t, filepath.Join(filepath.Dir(self), "tools", "kubectl"), string(out))
}
