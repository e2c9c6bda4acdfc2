//go:build e2e && long

// Package long_test makes a cluster of two nodes from the ClusterClass.
package long_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

func TestMain(m *testing.M) { suite.Main(m, lab.Config{}) }

func TestClusterClass(t *testing.T) {
	suite.Watch(t)
	sh := suite.NewShell(t)
	t.Setenv("TEMPLATES", suite.Checkout("provider", "config", "templates"))
	sh.Run(t, `kubectl apply -f "$TEMPLATES/clusterclass-beskar7.yaml"
		clusterctl generate cluster classy --from "$TEMPLATES/cluster-template-topology.yaml" --target-namespace default --worker-machine-count 1 |
			kubectl apply -f -`)
	workload := sh.AwaitCluster("classy", 2)
	sh.Run(t, "kubectl wait cluster/classy --for=condition=Available --timeout=10m")
	assert.Equal(t, "1", sh.Run(t, "kubectl get machinedeployments --output=jsonpath={.items[*].status.readyReplicas}"))
	assert.Len(t, sh.Run(t, "kubectl "+workload+" get nodes --selector='!node-role.kubernetes.io/control-plane' --output=name"), len("node/host-0"))

	sh.Run(t, "kubectl delete cluster classy --timeout=15m")
	sh.Await(suite.ReleaseTimeout, func(t *assert.CollectT) {
		for _, name := range []string{"host-0", "host-1", "host-2"} {
			host := suite.Host(t, name)
			assert.Equal(t, []string{"Available", "", "Off"}, []string{host.State, host.Consumer, host.Power}, name)
		}
	})
	assert.Empty(t, sh.Run(t, "kubectl get machines,beskar7machines,beskar7clusters --output=name"))
}
