package runner

import (
	"context"
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
)

// cleanUp leaves everything on mgmt, and deletes what the rehearsal has created.
func (m *move) cleanUp(ctx context.Context) error {
	defer func() { _ = os.RemoveAll(m.env.Dir) }()
	if m.node != nil {
		m.node.stop()
	}
	if m.halfway {
		return fmt.Errorf("the move has not ended, so both clusters are left as they are; when you have seen enough: %s", m.lab.Command("down"))
	}
	runAll := func(lines ...string) error {
		for _, line := range lines {
			m.show.Note("$ " + line)
			if err := m.shell(ctx, line); err != nil {
				return err
			}
		}
		return nil
	}
	if m.tiny != "" {
		if err := runAll(deleteTiny(m.holder, m.tiny) + " --ignore-not-found"); err != nil {
			return err
		}
	}
	if m.holder != lab.MgmtCluster {
		// clusterctl moves only what has settled.
		err := labclient.Await(ctx, moveTimeout, func() error {
			now, err := m.inventory(ctx, m.holder)
			if err != nil {
				return err
			}
			return m.checkSettled(ctx, now)
		})
		if err != nil {
			return errors.Join(err, fmt.Errorf("everything is left on %s; bring it back with: %s", m.holder, m.moveBackCommand(m.holder)))
		}
		if err := runAll(step.MoveCommand(m.holder, lab.MgmtCluster)); err != nil {
			return err
		}
	}
	fix, err := m.remainingFixes(ctx)
	if err == nil && !m.reused {
		fix = append(fix, kubectl(lab.MgmtCluster, "delete cluster "+movedCluster+" --ignore-not-found"))
	}
	return errors.Join(err, runAll(fix...))
}

// remainingFixes returns those of fixCommands that have not taken effect.
func (m *move) remainingFixes(ctx context.Context) ([]string, error) {
	if m.secret == "" {
		return nil, nil
	}
	commands, secret := fixCommands(m.secret), &corev1.Secret{ObjectMeta: labclient.Named(m.secret)}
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
