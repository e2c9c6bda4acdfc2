package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/inventory"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
)

// The names of what the rehearsal creates.
const (
	movedCluster = "example"
	machineAfter = "after-move"
)

// The timeouts are several times what each takes without KVM.
const (
	nodeTimeout = 25 * time.Minute
	tinyTimeout = 10 * time.Minute
	moveTimeout = 10 * time.Minute
)

// move is the rehearsal of clusterctl move, while it runs. Whatever changes a
// cluster is a command line that it shows and then gives to a shell.
type move struct {
	*run
	kube map[string]client.Client

	// host runs the cluster's node. spare is where a tiny machine is provisioned.
	host, spare string
	node        *nodeWatch
	// since is the index in the lab's history from which host must be left alone.
	since   int
	columns []inventory.Column

	// holder is the cluster that has everything, unless a move has failed halfway.
	holder  string
	halfway bool
	// reused says that the workload cluster is the user's, and stays.
	reused bool
	// The clean-up has to delete the machine tiny, and put the move label back on secret.
	tiny, secret string
}

func (m *move) rehearse(ctx context.Context) {
	m.setUp(ctx)
	var before, moved inventory.Inventory
	m.note("\nMove everything to " + lab.TargetCluster + ":")
	m.check(ctx, "take an inventory", labclient.ClusterTimeout, func(now inventory.Inventory) error {
		before = now
		if err := now.CheckConnected(); err != nil {
			return err
		}
		return m.addColumn(ctx, "before", now)
	})
	m.moveTo(ctx, lab.TargetCluster)
	m.awaitArrival(ctx, "moved", before, "")

	m.note("\nProvision and release a server from " + lab.TargetCluster + ":")
	m.cycle(ctx, machineAfter)

	m.note("\nMove back, and forget the credentials of the node's BMC:")
	m.check(ctx, "take an inventory", labclient.ClusterTimeout, func(now inventory.Inventory) error {
		moved, m.secret = now, now.Hosts[m.host].Secrets[0]
		return nil
	})
	m.command(ctx, kubectl(lab.TargetCluster, "label secret "+m.secret+" "+deploy.MoveLabel+"-"))
	m.moveTo(ctx, lab.MgmtCluster)
	m.awaitArrival(ctx, "moved back", moved, m.secret)

	m.note("\nFix the host:")
	for _, command := range fixCommands(m.secret) {
		m.command(ctx, command)
	}
	m.awaitArrival(ctx, "fixed", moved, "")
}

// setUp gives mgmt a running cluster, and a free host that has been inspected.
func (m *move) setUp(ctx context.Context) {
	m.note("\nHave a cluster to move:")
	if !m.reused {
		m.command(ctx, "b7lab example cluster | "+kubectl(lab.MgmtCluster, "apply -f -"))
	}
	inspected := false
	choose := func(now inventory.Inventory) error {
		err := m.chooseHosts(ctx, now)
		inspected = now.Hosts[m.spare].Report != ""
		return err
	}
	m.check(ctx, "wait until its control plane has a host", labclient.ClusterTimeout, choose)
	// A cluster of the user's may still be creating workers, which would claim the spare.
	if !inspected && !m.reused {
		m.inspect(ctx)
	}
	m.check(ctx, "wait until the Machines are Running (minutes, without KVM)", nodeTimeout, func(now inventory.Inventory) error {
		if err := m.checkSettled(ctx, now); err != nil {
			return err
		}
		if err := choose(now); err != nil {
			return labclient.Permanent(err)
		}
		return nil
	})
	if !inspected {
		m.inspect(ctx)
	}
	m.command(ctx, "clusterctl --kubeconfig-context "+lab.MgmtCluster+" get kubeconfig "+movedCluster+" > "+nodeKubeconfig)
	m.step(ctx, "wait until the Node "+m.host+" is Ready, and keep asking its API server from now on", func() (err error) {
		if m.node, err = m.watchNode(ctx); err != nil {
			return err
		}
		history, err := m.watch(ctx)
		m.since = len(history)
		return err
	})
	m.command(ctx, "kubectl --kubeconfig "+nodeKubeconfig+" get nodes")
}

// awaitArrival waits until the holder has all that the other cluster had, except
// an omitted Secret, and then checks that the move has not disturbed the node.
func (m *move) awaitArrival(ctx context.Context, title string, before inventory.Inventory, omitted string) {
	text := "wait until " + m.holder + " has every host with its Secrets and report, the Machines are Running, and nothing is left behind"
	if omitted != "" {
		text = "wait until " + m.host + " is Ready on " + m.holder + ", its Machine is Running, and its condition names the Secret " + omitted
	}
	var arrived inventory.Inventory
	m.check(ctx, text, moveTimeout, func(now inventory.Inventory) error {
		arrived = now
		source, err := m.inventory(ctx, other(m.holder))
		if err != nil {
			return err
		}
		return errors.Join(checkArrived(now, before, source.Left(before), m.host, omitted), m.checkSettled(ctx, now), m.checkDHCP(ctx))
	})
	if omitted != "" {
		m.note("    " + arrived.Hosts[m.host].Connection.Message)
	}
	m.step(ctx, "check that "+m.host+" had no reset, BMC write or download, and that its Node has stayed Ready", func() error {
		return m.addColumn(ctx, title, arrived)
	})
}

// checkArrived compares the two clusters after a move.
func checkArrived(now, before inventory.Inventory, left []string, host, omitted string) error {
	err := now.CheckHolds(before, omitted)
	if left = slices.DeleteFunc(left, func(name string) bool { return name == "secret/"+omitted }); len(left) > 0 {
		err = errors.Join(err, fmt.Errorf("%s still has %s", before.Cluster, strings.Join(left, ", ")))
	}
	if omitted == "" {
		return errors.Join(err, now.CheckConnected())
	}
	if c := now.Hosts[host].Connection; c.Reason != infrav1.MissingCredentialsReason || !strings.Contains(c.Message, omitted) {
		err = errors.Join(err, fmt.Errorf("expected: %s says %s, and names %s\nactual:   %s: %s",
			host, infrav1.MissingCredentialsReason, omitted, c.Reason, c.Message))
	}
	return err
}

// checkDHCP reports a host that the lab's DHCP does not send to the holder yet.
func (m *move) checkDHCP(ctx context.Context) error {
	status, err := m.lab.Status(ctx)
	for _, host := range status.Hosts {
		if host.Cluster != m.holder {
			return fmt.Errorf("the lab's DHCP sends %s to %s", host.Name, host.Cluster)
		}
	}
	return err
}

// moveTo is a step that lets clusterctl finish even after Ctrl-C, since nothing undoes half a move.
func (m *move) moveTo(ctx context.Context, to string) {
	line := step.MoveCommand(other(to), to)
	m.step(ctx, "$ "+line, func() error {
		m.halfway = true
		err := m.shell(context.WithoutCancel(ctx), line)
		if err == nil {
			m.holder, m.halfway = to, false
		}
		return err
	})
}

// moveBackCommand is the remedy for hosts that are left on another cluster than mgmt.
func (r *run) moveBackCommand(holder string) string {
	return r.lab.Command("exec -- sh -c '" + step.MoveCommand(holder, lab.MgmtCluster) + "'")
}

// fixCommands bring a Secret from the target, and leave it ready for the next move.
func fixCommands(secret string) []string {
	return []string{
		kubectl(lab.TargetCluster, "get secret "+secret+" -o yaml") + " | " + kubectl(lab.MgmtCluster, "create -f -"),
		kubectl(lab.MgmtCluster, "label secret "+secret+" "+deploy.MoveLabel+"="),
		kubectl(lab.TargetCluster, "delete secret "+secret),
	}
}

func kubectl(cluster, args string) string { return "kubectl --context " + cluster + " " + args }

func other(cluster string) string {
	if cluster == lab.MgmtCluster {
		return lab.TargetCluster
	}
	return lab.MgmtCluster
}

func (m *move) inventory(ctx context.Context, cluster string) (inventory.Inventory, error) {
	return inventory.Take(ctx, cluster, m.kube[cluster])
}

func (m *move) note(text string) {
	if m.result.Outcome == report.Passed {
		m.show.Note(text)
	}
}

// step records nothing after a failure, since its text may depend on the step that failed.
func (m *move) step(ctx context.Context, text string, do func() error) {
	if m.canContinue(ctx) {
		m.runStep(ctx, step.Step{Text: text}, do)
	}
}

// check is a step that waits until try accepts what the holder has.
func (m *move) check(ctx context.Context, text string, timeout time.Duration, try func(inventory.Inventory) error) {
	m.step(ctx, text, func() error {
		return labclient.AwaitEvery(ctx, time.Second, timeout, func() error {
			if _, err := m.watch(ctx); err != nil {
				return err
			}
			now, err := m.inventory(ctx, m.holder)
			if err != nil {
				return err
			}
			return try(now)
		})
	})
}

// command is a step that runs a command line. The names in one are Kubernetes names,
// so they need no quoting.
func (m *move) command(ctx context.Context, line string) {
	m.step(ctx, "$ "+line, func() error { return m.shell(ctx, line) })
}

func (m *move) shell(ctx context.Context, line string) error {
	return step.Exec{Args: []string{"bash", "-o", "pipefail", "-c", line}, Within: moveTimeout}.Run(ctx, m.env)
}
