package daemon

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/interposer"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/vms"
)

// startWitness points the witness at every source of evidence.
func (s *site) startWitness(context.Context) error {
	s.witness.AskBeforeBlaming(s.letGo)
	s.witness.SetRack(s.wiring())
	leases := map[netip.Addr]string{}
	for _, host := range s.hosts {
		leases[host.address] = host.Name
		s.watchHost(host)
	}
	s.witness.FollowDHCP(s.paths.Log("dhcp"), leases)
	for _, c := range s.clusters {
		s.witness.Search("the manager's log", c.LogPattern(deploy.Manager.Namespace))
	}
	s.witness.Search("the image server's log", s.paths.Log("images"))
	go s.witness.ReadLogs(s.life)

	s.witness.Arrived = s.arrived
	for _, c := range s.clusters {
		watcher, err := deploy.NewWatcher(c.target.Config)
		if err != nil {
			return err
		}
		if err := s.witness.WatchCluster(s.life, c.name, watcher); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) watchHost(host *host) {
	host.downloads = s.images.Client(host.address, func(event journal.Event) {
		event.Host = host.Name
		s.witness.Record(event)
	})
	s.notePower(host, vms.PowerOff, false)
	// A simulated host tells the witness itself. A thousand files would be too many to follow.
	if !host.simulated {
		host.vm.WatchPower(func(power vms.Power, rebooted bool) { s.notePower(host, power, rebooted) })
		s.witness.FollowConsole(host.Name, s.paths.Log("console-"+host.Name))
		s.witness.FollowBMC(host.Name, s.paths.Log("bmc-"+host.Name))
	}
}

func (s *site) notePower(host *host, power vms.Power, rebooted bool) {
	host.downloads.Forget()
	s.checkDataDiskSoon(host)
	if rebooted {
		power = journal.Reboot
	}
	if host.simulated {
		s.witness.SimPower(host.Name, string(power))
	} else {
		s.witness.Power(host.Name, string(power))
	}
}

// letGo reports whether every cluster has the machine as released, or not at all.
func (s *site) letGo(name string, uid types.UID) bool {
	ctx, cancel := context.WithTimeout(s.life, 10*time.Second)
	defer cancel()
	return !slices.ContainsFunc(s.clusters, func(c *management) bool {
		var machine infrav1.Beskar7Machine
		if err := c.target.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, &machine); err != nil {
			return !apierrors.IsNotFound(err)
		}
		// One with another UID is a move's copy if it has a provider ID, and else a successor.
		return !invariant.Releasing(&machine) && (machine.UID == uid || machine.Spec.ProviderID != "")
	})
}

// startDecoy gives it a certificate that clients of the BMCs trust, so that only
// their own care keeps credentials from it.
func (s *site) startDecoy(rack *vms.Rack) error {
	certificate, err := rack.Certificate(network.Decoy.Addr())
	if err != nil {
		return err
	}
	return serve("decoy", network.Decoy, func(listener net.Listener) error {
		return interposer.ServeTLS(listener, func() *tls.Certificate { return &certificate }, s.witness.Decoy)
	})
}

func (s *site) startInterposer(rack *vms.Rack, host *host) error {
	address := host.BMC.Address.Addr()
	i := &interposer.Interposer{
		Has: func(kind string) bool { return s.faults.Has(fault.Fault{Kind: kind, Host: host.Name}) },
		BMC: host.BMC.Address, Roots: x509.NewCertPool(), Decoy: network.Decoy, Delay: interposer.Slowness,
	}
	i.Swapped = func() *interposer.Swap {
		name := s.faults.Partner(fault.BMCSwapped, host.Name)
		if name == "" {
			return nil
		}
		other, _ := s.host(name) // The request was checked.
		return &interposer.Swap{BMC: other.BMC.Address, Password: host.server.BMCPassword(), ItsPassword: other.server.BMCPassword()}
	}
	i.Roots.AppendCertsFromPEM(rack.CA())
	var errs [3]error
	i.Trusted, errs[0] = rack.Certificate(address)
	i.Foreign, errs[1] = vms.ForeignCertificate(address)
	if host.simulated {
		i.Log = s.simLog("bmc", host, s.witness.BMCLine)
	} else {
		i.Log, errs[2] = process.OpenLog(s.paths.Log("bmc-" + host.Name))
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return serve("interposer of "+host.Name, netip.AddrPortFrom(address, network.InterposerPort), i.Serve)
}

// serve runs one of the lab's own servers for as long as the lab does.
func serve(name string, address netip.AddrPort, run func(net.Listener) error) error {
	listener, err := net.Listen("tcp", address.String())
	if err == nil {
		go func() { log.Printf("%s: %v", name, run(listener)) }()
	}
	return err
}

func (s *site) look(ctx context.Context, request control.Request) (sight control.Sight, err error) {
	host, err := s.host(request.Host)
	if err != nil {
		return sight, err
	}
	sight = control.Sight{Power: string(host.server.Power()), Held: host.downloads.Held()}
	if request.Op == control.ReadDisk {
		var disk vms.DiskContent
		disk, err = host.server.ReadDisk(ctx)
		sight.Checksum, sight.Bootable = disk.Checksum, disk.Bootable
		err = errors.Join(err, s.checkDataDisk(ctx, host))
	}
	return sight, err
}

// dumpEvents writes the journal among the logs.
func (s *site) dumpEvents() error {
	file, err := os.Create(s.paths.Log("events"))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for _, event := range s.witness.Events(0, math.MaxInt) {
		fmt.Fprintf(out, "%s %-8s %s\n", event.Time.UTC().Format(journal.TimeLayout), event.Host, event.Text)
	}
	return errors.Join(out.Flush(), file.Close())
}
