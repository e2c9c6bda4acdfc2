package daemon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/diagnose"
)

// inventory is what one cluster holds.
type inventory struct {
	hosts    map[string]infrav1.PhysicalHost
	machines map[string]*infrav1.Beskar7Machine
	err      error
}

func (d *daemon) inventories(ctx context.Context) map[*management]inventory {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second+time.Duration(d.spec.Sim)*20*time.Millisecond)
	defer cancel()
	all := map[*management]inventory{}
	for _, c := range slices.Backward(d.managers()) { // mgmt goes last, since only it can have a fault that uses up the timeout.
		var held inventory
		if held.hosts, held.err = c.target.Hosts(ctx); held.err == nil {
			held.machines, held.err = c.target.Machines(ctx)
		}
		all[c] = held
	}
	return all
}

// status still reports what the lab observes when the cluster does not answer.
func (d *daemon) status(ctx context.Context) control.LabStatus {
	inventories := d.inventories(ctx)
	d.monitor.CatchUp()
	status := control.LabStatus{Unplaced: []control.UnplacedMachine{}}
	for _, host := range d.hosts {
		status.Hosts = append(status.Hosts, d.hostStatus(host, inventories[d.holder(host)]))
	}
	if !slices.ContainsFunc(status.Hosts, func(host control.Host) bool { return host.State == control.Unknown }) {
		for _, c := range d.managers() {
			status.Unplaced = append(status.Unplaced, d.unplaced(inventories[c])...)
		}
	}
	return status
}

func (d *daemon) hostStatus(host *host, held inventory) control.Host {
	counts := d.monitor.Counts(host.Name)
	status := control.Host{
		Boots: counts.Boots, FreeBoots: counts.FreeBoots, Erases: counts.Erases, FreeInspections: counts.FreeInspections,
		Name: host.Name, Simulated: host.simulated, State: control.Unregistered, Cluster: cmp.Or(host.dhcpCluster.Load(), d.mgmt).name,
		Power: string(host.server.Power()), BMCHealthy: host.server.BMCHealthy(), Faults: d.faults.On(host.Name),
		MAC: host.bootNIC().MAC.String(), Cores: host.Cores, MemoryMiB: host.MemoryMiB, DiskGiB: host.Disks[0].SizeGiB,
	}
	for _, quirk := range host.quirks {
		status.Quirks = append(status.Quirks, string(quirk))
	}
	facts := diagnose.Host{
		Name: host.Name, Unanswered: held.err != nil, Off: status.Power == "Off", Held: host.downloads.Held(),
		Faults: slices.Concat(status.Faults, d.faults.On("")),
	}
	if treatment := host.downloads.Treatment(); treatment.Hold {
		status.Faults = append(status.Faults, fmt.Sprintf("hold-%d%%", treatment.Percent))
	}
	if held.err != nil {
		status.State = control.Unknown
	}
	if object, ok := held.hosts[host.Name]; ok {
		status.State, facts.Object = string(object.Status.State), &object
		if consumer := object.Spec.ConsumerRef; consumer != nil {
			status.Consumer, facts.Machine = consumer.Name, held.machines[consumer.Name]
		}
	}
	status.Waiting = d.monitor.Sanitize(facts.Why())
	return status
}

// unplaced removes the machines that have a host from held, and describes the rest.
func (d *daemon) unplaced(held inventory) (unplaced []control.UnplacedMachine) {
	for _, host := range held.hosts {
		if consumer := host.Spec.ConsumerRef; consumer != nil {
			delete(held.machines, consumer.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(held.machines)) {
		unplaced = append(unplaced, control.UnplacedMachine{Name: name, Waiting: d.monitor.Sanitize(diagnose.Unplaced(held.machines[name]))})
	}
	return unplaced
}
