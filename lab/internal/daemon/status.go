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
	for _, c := range slices.Backward(d.clusters) { // mgmt goes last, since only it can have a fault that uses up the timeout.
		var held inventory
		if held.hosts, held.err = c.target.Hosts(ctx); held.err == nil {
			held.machines, held.err = c.target.Machines(ctx)
		}
		all[c] = held
	}
	return all
}

// status still reports what the lab observes when the cluster does not answer.
func (d *daemon) status(ctx context.Context) []control.Host {
	inventories := d.inventories(ctx)
	var statuses []control.Host
	for _, host := range d.hosts {
		held := inventories[d.holder(host)]
		status := control.Host{
			Name: host.Name, State: control.Unregistered, Cluster: cmp.Or(host.dhcpCluster.Load(), d.mgmt).name,
			Power: string(host.server.Power()), BMCHealthy: host.server.BMCHealthy(), Boots: host.server.Boots(), Faults: d.faults.On(host.Name),
			MAC: host.NICs[0].MAC.String(), Cores: host.Cores, MemoryMiB: host.MemoryMiB, DiskGiB: host.Disks[0].SizeGiB,
		}
		status.Simulated = host.simulated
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
		statuses = append(statuses, status)
	}
	return statuses
}

func (d *daemon) unplaced(ctx context.Context) []control.UnplacedMachine {
	unplaced, inventories := []control.UnplacedMachine{}, d.inventories(ctx)
	for _, c := range d.clusters {
		machines := inventories[c].machines
		for _, host := range inventories[c].hosts {
			if consumer := host.Spec.ConsumerRef; consumer != nil {
				delete(machines, consumer.Name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(machines)) {
			unplaced = append(unplaced, control.UnplacedMachine{Name: name, Waiting: d.monitor.Sanitize(diagnose.Unplaced(machines[name]))})
		}
	}
	return unplaced
}
