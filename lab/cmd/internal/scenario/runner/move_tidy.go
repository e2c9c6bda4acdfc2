package runner

import (
	"context"
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
)

// prepare refuses a lab in which the move would fail, or take the user's things along.
func (m *move) prepare(ctx context.Context) error {
	if m.lab.target == nil {
		return fmt.Errorf("the lab has one cluster; start it anew with: %s && %s", m.lab.command("down"), m.lab.command("up --clusters 2"))
	}
	m.kube, m.holder = map[string]client.Client{lab.MgmtCluster: m.lab.kube, lab.TargetCluster: m.lab.target}, lab.MgmtCluster
	if err := m.play.prepare(ctx); err != nil {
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
					cluster.Name, name, m.lab.command("exec -- "+kubectl(name, "delete cluster "+cluster.Name)))
			}
			m.reused = true
		}
	}
	now, err := m.census(ctx, lab.MgmtCluster)
	if err != nil {
		return err
	}
	free, needed := 0, 2
	if m.reused {
		needed = 1
	}
	for _, host := range now.Hosts {
		if isFree(host) {
			free++
		}
	}
	if free < needed {
		return fmt.Errorf("it needs a host for the cluster and a free one beside it; see %s, or start the lab anew with more --hosts", m.lab.command("status"))
	}
	m.dir, err = os.MkdirTemp("", "b7lab-move-")
	return err
}

// cleanUp leaves everything on mgmt, and deletes what the rehearsal has created.
func (m *move) cleanUp(ctx context.Context) error {
	defer func() { _ = os.RemoveAll(m.dir) }()
	if m.node != nil {
		m.node.stop()
	}
	if m.halfway {
		return fmt.Errorf("the move has not ended, so both clusters are left as they are; when you have seen enough: %s", m.lab.command("down"))
	}
	run := func(lines ...string) error {
		for _, line := range lines {
			m.show.Note("$ " + line)
			if err := m.shell(ctx, line); err != nil {
				return err
			}
		}
		return nil
	}
	if m.tiny != "" {
		if err := run(deleteTiny(m.holder, m.tiny) + " --ignore-not-found"); err != nil {
			return err
		}
	}
	if m.holder != lab.MgmtCluster {
		// clusterctl moves only what has settled.
		if err := await(ctx, moveTimeout, func() error { return m.settled(ctx) }); err != nil {
			return errors.Join(err, fmt.Errorf("everything is left on %s; bring it back with: %s", m.holder, m.lab.moveBack()))
		}
		if err := run(moveCommand(m.holder, lab.MgmtCluster)); err != nil {
			return err
		}
	}
	fix, err := m.stillToMend(ctx)
	if err == nil && !m.reused {
		fix = append(fix, kubectl(lab.MgmtCluster, "delete cluster "+movedCluster+" --ignore-not-found"))
	}
	return errors.Join(err, run(fix...))
}

// stillToMend returns those of fixCommands that have not taken effect.
func (m *move) stillToMend(ctx context.Context) ([]string, error) {
	if m.secret == "" {
		return nil, nil
	}
	commands, secret := fixCommands(m.secret), &corev1.Secret{ObjectMeta: named(m.secret)}
	if err := m.kube[lab.TargetCluster].Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	switch err := m.kube[lab.MgmtCluster].Get(ctx, client.ObjectKeyFromObject(secret), secret); {
	case apierrors.IsNotFound(err):
		return commands, nil
	case err != nil:
		return nil, err
	case !metav1.HasLabel(secret.ObjectMeta, deploy.MoveLabel):
		return commands[1:], nil
	}
	return commands[2:], nil
}
