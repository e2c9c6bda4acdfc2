package runner

import (
	"context"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
)

// prepare refuses a lab in which the move would fail, or take the user's things along.
func (m *move) prepare(ctx context.Context) error {
	if m.lab.Target == nil {
		return fmt.Errorf("the lab has one cluster; start it again with: %s && %s", m.lab.Command("down"), m.lab.Command("up --clusters 2"))
	}
	m.kube, m.holder = map[string]client.Client{lab.MgmtCluster: m.lab.Kube, lab.TargetCluster: m.lab.Target}, lab.MgmtCluster
	if err := m.run.prepare(ctx); err != nil {
		return err
	}
	for _, name := range []string{lab.MgmtCluster, lab.TargetCluster} {
		var clusters clusterv1.ClusterList
		if err := m.kube[name].List(ctx, &clusters, client.InNamespace(metav1.NamespaceDefault)); err != nil {
			return err
		}
		for _, cluster := range clusters.Items {
			if name != lab.MgmtCluster || cluster.Name != movedCluster || !cluster.Spec.ControlPlaneRef.IsDefined() {
				return fmt.Errorf("the Cluster %s on %s would be moved too; delete it with: %s",
					cluster.Name, name, m.lab.Command("exec -- "+kubectl(name, "delete cluster "+cluster.Name)))
			}
			m.reused = true
		}
	}
	now, err := m.inventory(ctx, lab.MgmtCluster)
	if err != nil {
		return err
	}
	free, needed := 0, 2
	if m.reused {
		needed = 1
	}
	for _, host := range now.Hosts {
		if isFree(host.State, host.Consumer) {
			free++
		}
	}
	if free < needed {
		return fmt.Errorf("it needs a host for the cluster and a free one beside it; see %s, or start the lab again with more --hosts", m.lab.Command("status"))
	}
	m.env.Dir, err = os.MkdirTemp("", "b7lab-move-")
	return err
}
