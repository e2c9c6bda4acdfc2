//go:build e2e

package cluster_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// TestMove starts a cluster, unless TestExampleCluster has left it one.
func TestMove(t *testing.T) {
	testenv.Test(t, features.New("clusterctl move").Assess("leaves a running cluster alone", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		var out strings.Builder
		cmd := suite.Command(t, "run", "--reports", suite.Reports(t), "move")
		cmd.Stdout = io.MultiWriter(os.Stdout, &out)
		cmd.Stderr = cmd.Stdout
		require.NoError(t, cmd.Run())

		for _, row := range []string{
			`Management cluster +mgmt +target +mgmt +mgmt`,
			`host-\d +Ready +Ready +Ready +Ready`,
			`host-\d Secrets +3 of 3 +3 of 3 +2 of 3 +3 of 3`,
			`host-\d BMC +RedfishConnected +RedfishConnected +MissingCredentials +RedfishConnected`,
			// A free host has a report too.
			`host-\d +Available +Available +Available +Available\n.*\nhost-\d report( +[0-9a-f]{8}){4}`,
			`Machine example-\S+( +Running){4}`,
			`Node boot ID( +[0-9a-f]{8}){4}`,
			`host-\d resets( +0){4}`, `host-\d BMC writes( +0){4}`, `host-\d downloads( +0){4}`,
		} {
			assert.Regexp(t, "(?m)^"+row+"$", out.String())
		}
		assert.Empty(t, suite.Shell(t.TempDir()).Run(t, "kubectl --context=target get physicalhosts,secrets,clusters --output=name"))
		return ctx
	}).Feature())
}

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
