package daemon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"math"
	"net"
	"net/netip"
	"os"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/bmcproxy"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/vms"
)

// startMonitor points the monitor at the lab's logs, servers and clusters.
func (d *daemon) startMonitor(context.Context) error {
	leases := map[netip.Addr]string{}
	for _, host := range d.hosts {
		leases[host.address] = host.Name
		d.watchHost(host)
	}
	d.monitor.FollowDHCP(d.paths.Log("dhcp"), leases)
	for _, c := range d.clusters {
		d.monitor.Search("the manager's log", c.LogPattern(deploy.Manager.Namespace))
	}
	d.monitor.Search("the image server's log", d.paths.Log("images"))
	go d.monitor.ReadLogs(d.ctx)

	for _, c := range d.clusters {
		watcher, err := deploy.NewWatcher(c.target.Config)
		if err != nil {
			return err
		}
		if err := d.monitor.WatchCluster(d.ctx, c.name, watcher); err != nil {
			return err
		}
	}
	return nil
}

func (d *daemon) watchHost(host *host) {
	host.downloads = d.images.Client(host.address, func(event journal.Event) {
		event.Host = host.Name
		d.monitor.Record(event)
	})
	d.recordPower(host, vms.PowerOff, false)
	// A simulated host calls the monitor directly. A thousand files would be too many to follow.
	if !host.simulated {
		host.vm.WatchPower(func(power vms.Power, rebooted bool) { d.recordPower(host, power, rebooted) })
		d.monitor.FollowConsole(host.Name, d.paths.Log("console-"+host.Name))
		d.monitor.FollowBMC(host.Name, d.paths.Log("bmc-"+host.Name))
	}
}

func (d *daemon) recordPower(host *host, power vms.Power, rebooted bool) {
	host.downloads.Forget()
	host.port.powerChanged(d.ctx)
	d.checkDataDiskSoon(host)
	if rebooted {
		power = journal.Reboot
	}
	if host.simulated {
		d.monitor.SimPower(host.Name, string(power))
	} else {
		d.monitor.Power(host.Name, string(power))
	}
}

// startDecoy gives the decoy a certificate that clients of the BMCs trust, so that
// TLS does not hide a client that would send it credentials.
func (d *daemon) startDecoy(rack *vms.Rack) error {
	certificate, err := rack.Certificate(network.Decoy.Addr())
	if err != nil {
		return err
	}
	return serve("decoy", network.Decoy, func(listener net.Listener) error {
		return bmcproxy.ServeTLS(listener, func() *tls.Certificate { return &certificate }, d.monitor.Decoy)
	})
}

func (d *daemon) startBMCProxy(rack *vms.Rack, host *host) error {
	address := host.BMC.Address.Addr()
	proxy := &bmcproxy.Proxy{
		Traffic: host.bmcTraffic, BMC: host.BMC.Address, TLS: rack.ClientConfig(), Decoy: network.Decoy, Replay: host.replay,
	}
	proxy.Swapped = func() *bmcproxy.Swap {
		other := host.swappedWith.Load()
		if other == nil {
			return nil
		}
		return &bmcproxy.Swap{BMC: other.BMC.Address, Password: host.server.BMCPassword(), ItsPassword: other.server.BMCPassword(), Replay: other.replay}
	}
	var errs [3]error
	proxy.Trusted, errs[0] = rack.Certificate(address)
	proxy.Foreign, errs[1] = vms.ForeignCertificate(address)
	proxy.Log, errs[2] = d.openBMCLog(host)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return serve("BMC proxy of "+host.Name, netip.AddrPortFrom(address, network.BMCProxyPort), proxy.Serve)
}

// serve runs one of the lab's own servers for as long as the lab does.
func serve(name string, address netip.AddrPort, run func(net.Listener) error) error {
	listener, err := net.Listen("tcp", address.String())
	if err == nil {
		go func() { log.Printf("%s: %v", name, run(listener)) }()
	}
	return err
}

func (d *daemon) readServer(ctx context.Context, request control.Request) (server control.ServerState, err error) {
	host, err := d.host(request.Host)
	if err != nil {
		return server, err
	}
	server = control.ServerState{Power: string(host.server.Power()), Held: host.downloads.Held()}
	if server.Medium, err = host.server.HasMedium(ctx); err != nil {
		return server, err
	}
	if server.EraseStalled, err = host.stall.EraseStalled(ctx); err == nil && request.Op == control.ReadDisk {
		var disk vms.DiskContent
		disk, err = host.server.ReadDisk(ctx)
		server.Checksum, server.Bootable, server.Blank = disk.Checksum, disk.Bootable, disk.Blank
		err = errors.Join(err, d.checkDataDisk(ctx, host))
	}
	return server, err
}

// addressHolder returns the host that has last answered for an address.
func (d *daemon) addressHolder(address string) (string, error) {
	parsed, err := netip.ParseAddr(address)
	if err != nil {
		return "", err
	}
	mac, err := network.Neighbour(parsed)
	for _, host := range d.hosts {
		if bytes.Equal(host.bootNIC().MAC, mac) {
			return host.Name, nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("no host holds %s", address))
}

// dumpEvents writes the journal among the logs.
func (d *daemon) dumpEvents() error {
	var text []byte
	for _, event := range d.monitor.Events(0, math.MaxInt) {
		text = fmt.Appendf(text, "%s %-8s %s\n", event.Time.UTC().Format(journal.TimeLayout), event.Host, event.Text)
	}
	return os.WriteFile(d.paths.Log("events"), text, 0o644)
}
