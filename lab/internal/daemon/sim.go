package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/sim"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

// simNetbootTimeout is how long a simulated host goes on trying to boot from the network,
// as firmware that loops does. A VM gives up within seconds, and starts its disk.
const simNetbootTimeout = 5 * time.Minute

// newSims returns hosts that report the hardware of default VMs.
func newSims(count int, recordings map[int]string) (hosts []*host) {
	for i := range count {
		like, quirks := state.DefaultHost(i), sim.Quirks(i)
		if recordings[i] != "" {
			quirks = nil // A recording needs a standard BMC behind it.
		}
		labels := map[string]string{deploy.SimLabel: "true"}
		if i < network.MaxSimNodes {
			labels[deploy.ContainerLabel] = "true"
		}
		hosts = append(hosts, &host{
			Spec: vms.Spec{
				Name: state.SimName(i), Cores: like.Cores, MemoryMiB: like.MemoryMiB,
				Disks: []vms.Disk{{SizeGiB: like.Disks[0].SizeGiB}}, NICs: []vms.NIC{{MAC: network.SimMAC(i)}},
				BMC: vms.BMC{Address: network.SimBMCAddress(i), Username: "admin", Password: rand.Text()},
			},
			simulated: true, container: i < network.MaxSimNodes, quirks: quirks, recording: recordings[i],
			zone: like.Zone, labels: labels, address: network.SimAddress(i),
		})
	}
	return hosts
}

func (d *daemon) startSim(rack *vms.Rack, host *host) error {
	certificate, err := rack.Certificate(host.BMC.Address.Addr())
	if err != nil {
		return err
	}
	console, bmc := d.simLog("console", host, d.monitor.ConsoleLine), d.simLog("bmc", host, d.monitor.BMCLine)
	if err := errors.Join(os.WriteFile(console.Path, nil, 0o600), os.WriteFile(bmc.Path, nil, 0o600)); err != nil {
		return err
	}
	host.sim, err = sim.Start(d.ctx, sim.Config{
		Spec: host.Spec, Address: host.address, Quirks: host.quirks, Certificate: certificate, Console: console, BMCLog: bmc,
		IsTiny:    func(digest string) bool { return digest == d.osImages.all()[control.TinyOS].Digest },
		System:    func(ctx context.Context, digest string) (string, error) { return d.containerSystem(ctx, host, digest) },
		NodeDir:   d.paths.In("nodes", host.Name),
		Lease:     func(ctx context.Context) (simhost.Lease, error) { return d.leaseSim(ctx, host) },
		AwaitDHCP: func(ctx context.Context) error { return d.awaitDHCP(ctx, host) },
		OnPower:   func(power vms.Power, rebooted bool) { d.recordPower(host, power, rebooted) },
	})
	host.server, host.stall = host.sim, host.sim
	return err
}

func (d *daemon) simLog(kind string, host *host, take func(host, line string)) sim.Log {
	return sim.Log{Path: d.paths.Log(kind + "-" + host.Name), Take: func(line string) { take(host.Name, line) }}
}

func (d *daemon) awaitDHCP(ctx context.Context, host *host) error {
	err := wait.PollUntilContextTimeout(ctx, time.Second, simNetbootTimeout, true, func(context.Context) (bool, error) {
		return !d.dhcp.down.Load() && !host.unplugged.Load(), nil
	})
	if err != nil {
		return errors.New("no DHCP server answers")
	}
	return nil
}

// leaseSim takes the place of dnsmasq for a simulated host.
func (d *daemon) leaseSim(ctx context.Context, host *host) (simhost.Lease, error) {
	if err := d.awaitDHCP(ctx, host); err != nil {
		return simhost.Lease{}, err
	}
	d.monitor.Netboot(host.Name)
	d.dhcp.mu.Lock()
	defer d.dhcp.mu.Unlock()
	c := d.holder(host)
	return simhost.Lease{Netboot: c.netboot().String(), CA: c.netbootCA, Retries: int(simNetbootTimeout / simhost.RetryPause)}, nil
}
