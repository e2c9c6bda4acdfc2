//go:build e2e && long

package cluster_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

func TestUpAfterAMove(t *testing.T) {
	sh := suite.Shell(t.TempDir())
	held := func(t *testing.T, cluster string) []string {
		return strings.Fields(sh.Run(t, "kubectl --context "+cluster+" get physicalhosts --output jsonpath={.items[*].metadata.name}"))
	}
	testenv.Test(t, features.New("b7lab up").Assess("creates only the hosts that neither cluster has", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		sh.Run(t, `clusterctl move --to-kubeconfig "$KUBECONFIG" --to-kubeconfig-context target`)
		suite.B7lab(t, 0, "up")
		assert.Empty(t, held(t, "mgmt"))
		assert.Equal(t, "target", suite.Host(t, "host-0").Cluster)
		assert.Contains(t, suite.B7lab(t, 1, "run", "--reports", t.TempDir(), "cycle"), "host-0 is held by target")

		sh.Run(t, "kubectl --context target delete physicalhost host-1\nkubectl --context target delete secret host-1-bmc")
		suite.B7lab(t, 0, "up")
		assert.Equal(t, [][]string{{"host-1"}, {"host-0", "host-2"}}, [][]string{held(t, "mgmt"), held(t, "target")})
		return ctx
	}).Teardown(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		sh.Run(t, `clusterctl move --kubeconfig-context target --to-kubeconfig "$KUBECONFIG" --to-kubeconfig-context mgmt`)
		for _, name := range []string{"host-0", "host-1", "host-2"} {
			suite.WaitForHost(t, suite.ClusterTimeout, name, func(host lab.Host) bool { return host.State == "Available" && host.Cluster == "mgmt" })
		}
		return ctx
	}).Feature())
}

// TestExampleCluster leaves its cluster to TestMove, which would otherwise start its own.
func TestExampleCluster(t *testing.T) {
	sh := suite.Shell(t.TempDir())
	testenv.Test(t, features.New("the example cluster").Assess("gets all its pods ready", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		sh.Run(t, "b7lab example cluster | kubectl apply -f -")
		sh.WaitForCluster(t, cfg, "example", 1)
		sh.Run(t, "kubectl wait kubeadmcontrolplane/example --for=condition=Available --timeout=5m")
		for _, cluster := range []string{lab.MgmtCluster, lab.TargetCluster} {
			sh.WaitForPods(t, "--context="+cluster, "capi-controller-manager", "capi-kubeadm-bootstrap", "capi-kubeadm-control-plane", "capb7")
		}
		return ctx
	}).Assess("takes commands on its node's console", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		screen, err := os.Create(filepath.Join(string(sh), "screen"))
		require.NoError(t, err)
		defer screen.Close()
		console := suite.Command(t, "console", sh.Run(t, "kubectl get machines --output=jsonpath={.items[0].status.nodeRef.name}"))
		console.Stdout, console.Stderr = screen, screen
		keys, err := console.StdinPipe()
		require.NoError(t, errors.Join(err, console.Start()))
		_, err = io.WriteString(keys, "echo answer-$((6 * 7))\n")
		require.NoError(t, err)
		suite.WaitForFile(t, suite.ProvisionTimeout, screen.Name(), "answer-42")
		_, err = io.WriteString(keys, "\x1d")
		require.NoError(t, errors.Join(err, keys.Close(), console.Wait()))
		return ctx
	}).Feature())
}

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
