package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/bmcproxy"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/imageserver"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/sim"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/vms"
)

// server is what a VM and a simulated host have in common. vms.Server explains the methods.
type server interface {
	Power() vms.Power
	CutPower(context.Context) error
	PowerOn(context.Context) error
	Reset(context.Context) error
	Hang(context.Context) error
	SetDiskFailed(ctx context.Context, failed bool) error
	Type(io.Reader) error
	BootFromNetwork(context.Context) error
	ReadDisk(context.Context) (vms.DiskContent, error)
	DiskVersions() ([]int64, error)
	IsBlank(ctx context.Context, disk int) (bool, error)
	HasMedium(context.Context) (bool, error)
	KillBMC()
	StartBMC(context.Context) error
	BMCHealthy() bool
	BMCURL() string
	BMCPassword() string
	SetBMCPassword(string) error
}

// host is one of the lab's servers.
type host struct {
	vms.Spec
	// quirks are those of a simulated host's BMC.
	simulated bool
	quirks    []fakebmc.Quirk
	// container says that a simulated host can run the kubeadm OS.
	container bool
	zone      string
	labels    map[string]string
	address   netip.Addr
	server    server
	// virtualMedia is the boot method that it is registered with, in place of PXE.
	virtualMedia bool
	// One of vm and sim is the server.
	vm    *vms.Server
	sim   *sim.Server
	data  dataDiskSlot
	stall eraseStall
	port  switchPort
	// recording is the path of what replay serves. Most hosts have neither.
	recording string
	replay    *bmcproxy.Replay
	// startProxy starts its BMC proxy, once.
	startProxy func() error
	downloads  *imageserver.Client
	// Faults set these. traffic holds a fault.Traffic, and unplugged is for a simulated host.
	traffic     atomic.Value
	swappedWith atomic.Pointer[host]
	unplugged   atomic.Bool
	// cluster holds the host, and dhcpCluster is where DHCP sends it. nil means mgmt.
	cluster, dhcpCluster atomic.Pointer[management]
}

func newVMs(wanted []state.Host) []*host {
	var hosts []*host
	for i, want := range wanted {
		var disks []vms.Disk
		for _, disk := range want.Disks {
			disks = append(disks, vms.Disk{SizeGiB: disk.SizeGiB, Bus: disk.Bus})
		}
		var nics []vms.NIC
		for n, nic := range want.NICs {
			bridge := network.ProvisioningBridge
			if nic.Data {
				bridge = network.DataBridge
			}
			nics = append(nics, vms.NIC{Model: nic.Model, MAC: network.NICMAC(i, n), Bridge: bridge})
		}
		hosts = append(hosts, &host{
			Spec: vms.Spec{
				Name: state.HostName(i), Cores: want.Cores, MemoryMiB: want.MemoryMiB,
				UEFI: want.Firmware == state.UEFI, SecureBoot: want.SecureBoot, Disks: disks, NICs: nics,
				BMC: vms.BMC{Address: network.BMCAddress(i), Username: "admin", Password: rand.Text()},
			},
			zone:    want.Zone,
			labels:  want.Labels,
			address: network.HostAddress(i),

			recording:    want.Recording,
			virtualMedia: want.VirtualMedia,
		})
	}
	return hosts
}

func (d *daemon) startServers(ctx context.Context) error {
	rack, err := vms.Start(ctx, vms.Config{
		Dir: d.paths.In("vms"), LogDir: d.paths.Logs, FirmwareDir: d.spec.Images.Firmware, SushyPython: d.tool(tools.SushyPython),
		FactoryCertificates: d.spec.Factory,
	})
	if err != nil {
		return err
	}
	d.bmcCA = rack.CA()
	if err := d.startDecoy(rack); err != nil {
		return err
	}
	adding, ctx := errgroup.WithContext(ctx)
	adding.SetLimit(runtime.NumCPU())
	for _, host := range d.hosts {
		adding.Go(func() (err error) {
			host.startProxy = sync.OnceValue(func() error { return d.startBMCProxy(rack, host) })
			if host.simulated {
				return d.startSim(rack, host)
			}
			host.vm, err = rack.Add(ctx, host.Spec)
			host.server, host.stall = host.vm, &vmStall{vm: host.vm}
			return err
		})
	}
	return adding.Wait()
}

func (h *host) bmcTraffic() fault.Traffic {
	traffic, _ := h.traffic.Load().(fault.Traffic)
	return traffic
}

// leases returns a lease for each of the host's NICs on the provisioning network, which
// leads to the provider at netboot.
func (h *host) leases(netboot netip.AddrPort, ca []byte) []dhcp.Host {
	var leases []dhcp.Host
	for n, nic := range h.NICs {
		if isProvisioning(nic) {
			leases = append(leases, dhcp.Host{Name: h.Name, MAC: nic.MAC, Address: network.OtherNIC(h.address, n), Netboot: netboot, CA: ca})
		}
	}
	return leases
}

func isProvisioning(nic vms.NIC) bool { return nic.Bridge != network.DataBridge }

// bootNIC is the first on the provisioning network. A lab file gives each host one.
func (h *host) bootNIC() vms.NIC { return h.NICs[slices.IndexFunc(h.NICs, isProvisioning)] }

func (h *host) registration() deploy.Host {
	addressPath, bootMAC := h.replayed()
	return deploy.Host{
		Name: h.Name, Zone: h.zone, Labels: h.labels, BMC: h.BMC.Address.Addr(), URL: h.server.BMCURL() + addressPath, BootMAC: bootMAC,
		Username: h.BMC.Username, Password: h.server.BMCPassword(),
		VirtualMedia: h.virtualMedia, NetworkData: h.networkData(),
	}
}

// register gives mgmt the hosts that no cluster holds. A host that one does hold
// gets only the Secrets that it lacks, there.
func (d *daemon) register(ctx context.Context, report progress.Reporter) error {
	if d.spec.Factory {
		return report.Step(ctx, "Leaving the hosts to be enrolled from "+d.paths.Delivery(), d.deliver)
	}
	return report.Step(ctx, "Registering the hosts", func() error {
		holders := map[string]*management{}
		for _, c := range d.managers() {
			held, err := c.target.Hosts(ctx)
			if err != nil {
				return fmt.Errorf("%s does not say which hosts it holds: %w", c.name, err)
			}
			for name := range held {
				holders[name] = c
			}
		}
		hosts := map[*management][]deploy.Host{}
		for _, host := range d.hosts {
			c := cmp.Or(holders[host.Name], d.mgmt)
			hosts[c] = append(hosts[c], host.registration())
		}
		var tasks []task
		for c, own := range hosts {
			tasks = append(tasks, func(ctx context.Context) error { return c.target.RegisterHosts(ctx, own, d.bmcCA) })
		}
		return inOrder(inParallel(tasks...), d.startDHCP)(ctx)
	})
}

func (d *daemon) host(name string) (*host, error) {
	if err := control.CheckHost(name, d.description.Hosts); err != nil {
		return nil, err
	}
	return d.hosts[slices.Index(d.description.Hosts, name)], nil
}

func (d *daemon) typeInto(ctx context.Context, call control.Call) error {
	host, err := d.host(call.Host)
	if err != nil {
		return err
	}
	if host.simulated && !host.sim.Node.Runs() {
		return fmt.Errorf("%s is simulated, and takes keys only as a node; read its console with: %s", host.Name, state.Command(d.spec.Name, "logs console "+host.Name))
	}
	if len(call.Files) != 1 {
		return errors.New("typing needs one file")
	}
	// A read of the client's pipe cannot be interrupted, and must not keep the lab from ending.
	ended := make(chan error, 1)
	go func() { ended <- host.server.Type(call.Files[0]) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return errors.New("the lab has ended")
	}
}
