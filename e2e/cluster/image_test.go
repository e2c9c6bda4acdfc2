//go:build e2e

package cluster_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// The kubeadm image is cached by the bytes of the programs in it.
func TestCheckoutsShareTheKubeadmImage(t *testing.T) {
	for _, name := range []string{"coredns", "pause"} {
		program, err := os.ReadFile(suite.Checkout("bin", "tools", name))
		require.NoError(t, err)
		assert.False(t, bytes.Contains(program, []byte(suite.Checkout("lab", "cmd"))), "%s holds the path of the checkout", name)
	}
	id, err := suite.Exec(t, "go", "tool", "buildid", suite.Checkout("bin", "tools", "coredns")).Output()
	require.NoError(t, err)
	assert.Empty(t, strings.TrimSpace(string(id)), "without -trimpath, a build ID depends on that path")
}
