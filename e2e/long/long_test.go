//go:build e2e && long

// Package long_test makes a cluster of two nodes from the ClusterClass.
package long_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var testenv = suite.NewEnvironment(suite.UseLab(lab.Config{}), suite.CheckInvariants)

func TestMain(m *testing.M) { suite.Main(m, testenv) }

func TestClusterClass(t *testing.T) {
	sh := suite.Shell(t.TempDir())
	t.Setenv("TEMPLATES", suite.Checkout("provider", "config", "templates"))
	testenv.Test(t, features.New("a cluster with a worker").Assess("becomes available", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		sh.Run(t, `kubectl apply -f "$TEMPLATES/clusterclass-beskar7.yaml"
			clusterctl generate cluster classy --from "$TEMPLATES/cluster-template-topology.yaml" --target-namespace default --worker-machine-count 1 |
				kubectl apply -f -`)
		workload := sh.WaitForCluster(t, cfg, "classy", 2)
		sh.Run(t, "kubectl wait cluster/classy --for=condition=Available --timeout=10m")
		assert.Equal(t, "1", sh.Run(t, "kubectl get machinedeployments --output=jsonpath={.items[*].status.readyReplicas}"))
		assert.Regexp(t, `^node/host-\d$`, sh.Run(t, "kubectl "+workload+" get nodes --selector='!node-role.kubernetes.io/control-plane' --output=name"))
		return ctx
	}).Assess("frees its hosts when it is deleted", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		sh.Run(t, "kubectl delete cluster classy --timeout=15m")
		for _, name := range []string{"host-0", "host-1", "host-2"} {
			suite.WaitForHost(t, suite.ReleaseTimeout, name, suite.Released)
		}
		assert.Empty(t, sh.Run(t, "kubectl get machines,beskar7machines,beskar7clusters --output=name"))
		return ctx
	}).Feature())
}
