package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/inventory"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// chooseHosts finds the host of the control plane, and a free one: if possible,
// one that has been inspected.
func (m *move) chooseHosts(ctx context.Context, now inventory.Inventory) error {
	var machines clusterv1.MachineList
	err := m.kube[lab.MgmtCluster].List(ctx, &machines, client.InNamespace(metav1.NamespaceDefault), client.HasLabels{clusterv1.MachineControlPlaneLabel})
	if err != nil {
		return err
	}
	m.host, m.spare = "", ""
	for _, name := range slices.Sorted(maps.Keys(now.Hosts)) {
		host := now.Hosts[name]
		holds := func(machine clusterv1.Machine) bool { return machine.Spec.InfrastructureRef.Name == host.Consumer }
		if m.host == "" && slices.ContainsFunc(machines.Items, holds) {
			m.host = name
		}
		if isFree(host.State, host.Consumer) && (m.spare == "" || (host.Report != "" && now.Hosts[m.spare].Report == "")) {
			m.spare = name
		}
	}
	if m.host == "" || m.spare == "" {
		return fmt.Errorf("the control plane has no host, or none is free beside it; see: %s", m.lab.Kubectl("get beskar7machines,physicalhosts"))
	}
	return nil
}

// checkSettled reports why clusterctl could not move from the holder yet.
func (m *move) checkSettled(ctx context.Context, now inventory.Inventory) error {
	if now.Hosts[m.host].State == string(infrav1.StateError) {
		return labclient.Permanent(fmt.Errorf("%s is in the state Error; see: %s", m.host, m.lab.Kubectl("describe physicalhost", m.host)))
	}
	cluster := &clusterv1.Cluster{ObjectMeta: labclient.Named(movedCluster)}
	if err := m.kube[m.holder].Get(ctx, client.ObjectKeyFromObject(cluster), cluster); err != nil {
		return err
	}
	status, wanted := cluster.Status, 0
	if status.ControlPlane != nil && status.Workers != nil {
		wanted = int(ptr.Deref(status.ControlPlane.DesiredReplicas, 0) + ptr.Deref(status.Workers.DesiredReplicas, 0))
	}
	var err error
	switch {
	case !ptr.Deref(status.Initialization.InfrastructureProvisioned, false) || !meta.IsStatusConditionTrue(status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition):
		err = fmt.Errorf("the Cluster %s is not initialized", movedCluster)
	case len(now.Machines) < wanted:
		err = fmt.Errorf("the Cluster %s has %d of its %d Machines", movedCluster, len(now.Machines), wanted)
	}
	for _, name := range slices.Sorted(maps.Keys(now.Machines)) {
		if phase := now.Machines[name]; phase != string(clusterv1.MachinePhaseRunning) {
			err = errors.Join(err, fmt.Errorf("the Machine %s is %q; see: %s", name, phase, m.lab.Command("logs console "+m.host)))
		}
	}
	return err
}

// inspect gets the spare host a report.
func (m *move) inspect(ctx context.Context) {
	patch := fmt.Sprintf(string(deploy.InspectionRequest), strconv.Quote(deploy.NewRequest()))
	m.command(ctx, kubectl(m.holder, "patch physicalhost "+m.spare+" --type merge -p '"+patch+"'"))
	m.check(ctx, "wait until "+m.spare+" has a report, and is Available again", tinyTimeout, func(now inventory.Inventory) error {
		if host := now.Hosts[m.spare]; host.Report == "" || !isFree(host.State, host.Consumer) {
			return fmt.Errorf("%s is %s; see: %s", m.spare, host.State, m.lab.Kubectl("describe physicalhost", m.spare))
		}
		return nil
	})
}

// cycle provisions a tiny machine on the spare host, from the holder, and releases it.
func (m *move) cycle(ctx context.Context, name string) {
	create := "b7lab example machine " + name + " --os tiny --host " + m.spare + " | " + kubectl(m.holder, "apply -f -")
	m.step(ctx, "$ "+create, func() error {
		m.tiny = name
		return m.shell(ctx, create)
	})
	m.check(ctx, "wait until "+m.spare+" is Ready, and its console shows the OS of "+name, tinyTimeout, func(now inventory.Inventory) error {
		host, console := now.Hosts[m.spare], step.LastBoot(m.lab.CachedHistory(), m.spare).Console
		switch {
		case host.State == string(infrav1.StateError):
			return labclient.Permanent(fmt.Errorf("%s is in the state Error", m.spare))
		case host.State != string(infrav1.StateReady) || host.Consumer != name:
			return fmt.Errorf("%s is %s", m.spare, host.State)
		case !slices.Contains(console, tiny.ReadyLine) || !slices.Contains(console, tiny.ProviderIDPrefix+wire.ProviderID(metav1.NamespaceDefault, m.spare)):
			return fmt.Errorf("the OS is not up on %s", m.spare)
		}
		return nil
	})
	m.command(ctx, deleteTiny(m.holder, name))
	m.check(ctx, "wait until "+m.spare+" is erased and Available", tinyTimeout, func(now inventory.Inventory) error {
		switch host := now.Hosts[m.spare]; {
		case host.State == string(infrav1.StateError):
			return labclient.Permanent(fmt.Errorf("%s is in the state Error", m.spare))
		case !isFree(host.State, host.Consumer):
			return fmt.Errorf("%s is %s", m.spare, host.State)
		}
		m.tiny = ""
		return nil
	})
}

func deleteTiny(cluster, name string) string {
	return kubectl(cluster, "delete cluster/"+name+" secret/"+name+"-bootstrap")
}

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
