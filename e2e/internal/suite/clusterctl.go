package suite

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// UseRepository writes a clusterctl.yaml for the repository that make release wrote. With
// it, clusterctl installs into a context of the lab without the internet.
func (s Shell) UseRepository(t *testing.T, repository, kubeContext string) {
	t.Helper()
	module, err := Exec(t, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	require.NoError(t, err)
	t.Setenv("CAPI_METADATA", filepath.Join(strings.TrimSpace(string(module)), "metadata.yaml"))
	t.Setenv("REPOSITORY", repository)
	t.Setenv("OFFLINE", Checkout("e2e", "internal", "suite", "testdata"))
	s.Run(t, `{ cat "$REPOSITORY/clusterctl.yaml"; bash "$OFFLINE/offline.sh" "$CAPI_METADATA"; } > clusterctl.yaml
		kubectl --context `+kubeContext+` apply -f "$OFFLINE/cert-manager-kinds.yaml"`)
}
