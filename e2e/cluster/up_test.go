//go:build e2e && long

package cluster_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestUpAfterAMove(t *testing.T) {
	suite.Watch(t)
	sh := suite.NewShell(t)
	held := func(cluster string) []string {
		return strings.Fields(sh.Run(t, "kubectl --context "+cluster+" get physicalhosts --output jsonpath={.items[*].metadata.name}"))
	}
	sh.Run(t, `clusterctl move --to-kubeconfig "$KUBECONFIG" --to-kubeconfig-context target`)
	suite.B7lab(t, 0, "up")
	assert.Empty(t, held("mgmt"))
	assert.Equal(t, "target", suite.Host(t, "host-0").Cluster)
	assert.Contains(t, suite.B7lab(t, 1, "run", "--reports", t.TempDir(), "cycle"), "host-0 is held by target")

	sh.Run(t, "kubectl --context target delete physicalhost host-1\nkubectl --context target delete secret host-1-bmc")
	suite.B7lab(t, 0, "up")
	assert.Equal(t, [][]string{{"host-1"}, {"host-0", "host-2"}}, [][]string{held("mgmt"), held("target")})

	sh.Run(t, `clusterctl move --kubeconfig-context target --to-kubeconfig "$KUBECONFIG" --to-kubeconfig-context mgmt`)
	sh.Await(suite.ClusterTimeout, func(t *assert.CollectT) {
		for _, name := range []string{"host-0", "host-1", "host-2"} {
			host := suite.Host(t, name)
			assert.Equal(t, []string{"Available", "mgmt"}, []string{host.State, host.Cluster}, name)
		}
	})
}
