//go:build e2e

package suite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// DiskFile returns the path of a VM's disk, which only root can open.
func DiskFile(t *testing.T, host string, index int) string {
	t.Helper()
	find := AsRoot("find", "/var/lib/b7lab/"+LabName, "-maxdepth", "4", "-path", fmt.Sprintf("*/%s/disk%d.raw", host, index))
	path := strings.TrimSpace(Run(t, 0, Exec(t, find...)))
	require.NotEmpty(t, path, "%s has no disk %d", host, index)
	return path
}

// PatchHost merges JSON into the spec of a host of the first cluster.
func PatchHost(t testing.TB, host, spec string) {
	t.Helper()
	B7lab(t, 0, "exec", "--", "kubectl", "patch", "physicalhost", host, "--type=merge", `--patch={"spec": `+spec+"}")
}

// SetCleaningMode sets what a host's releases erase.
func SetCleaningMode(t *testing.T, host string, mode infrav1.CleaningMode) {
	t.Helper()
	PatchHost(t, host, fmt.Sprintf(`{"cleaning": {"mode": %q}}`, mode))
}
