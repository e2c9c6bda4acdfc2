package daemon

import (
	"context"
	"log"
	"reflect"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
)

// steering keeps DHCP sending each host to the cluster that holds it, with that
// cluster's address and CA, as an operator would after a move.
type steering struct {
	mu      sync.Mutex
	dnsmasq *process.Process
	// leases are those that dnsmasq was last started with.
	leases []dhcp.Host
	// down is set while a fault keeps it from running.
	down bool
	// cas has each cluster's CA, as last read.
	cas map[*management][]byte
}

// holder returns the cluster that holds a host, or held it last.
func (s *site) holder(host *host) *management {
	if c := host.cluster.Load(); c != nil {
		return c
	}
	return s.mgmt
}

// arrived is told by the witness that a cluster holds a host from now on.
func (s *site) arrived(hostName, clusterName string) {
	host, err := s.host(hostName)
	if err != nil {
		return // It is one of the user's own.
	}
	for _, c := range s.clusters {
		if c.name == clusterName && c != s.holder(host) {
			host.cluster.Store(c)
			go s.steer(hostName, clusterName)
		}
	}
}

// steer tries more than once, since a start that fails leaves the lab without DHCP.
func (s *site) steer(hostName, clusterName string) {
	for range 10 {
		err := s.startDHCP(s.life)
		if err == nil {
			s.act(hostName, "the lab's DHCP sends it to "+clusterName)
			return
		}
		log.Printf("pointing %s at %s: %v", hostName, clusterName, err)
		time.Sleep(time.Second)
	}
}

// startDHCP starts dnsmasq anew, unless it runs with the right leases or is to stay down.
func (s *site) startDHCP(ctx context.Context) error {
	d := &s.dhcp
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := s.readCAs(ctx); err != nil {
		return err
	}
	var leases []dhcp.Host
	holders := map[*host]*management{}
	for _, host := range s.hosts {
		c := s.holder(host)
		if holders[host] = c; !host.simulated {
			leases = append(leases, host.leases(c.netboot(), d.cas[c])...)
		}
	}
	if !d.down && (d.dnsmasq == nil || !reflect.DeepEqual(leases, d.leases)) {
		d.stop()
		// Not ctx: a client that goes away must not leave the lab without DHCP.
		dnsmasq, err := dhcp.Start(s.life, dhcp.Config{Dir: s.paths.In("dhcp"), LogDir: s.paths.Logs, IPXEDir: s.spec.Images.IPXE, Hosts: leases})
		if err != nil {
			return err
		}
		d.dnsmasq, d.leases = dnsmasq, leases
	}
	for host, c := range holders {
		host.steered.Store(c)
	}
	return nil
}

// readCAs keeps the CA that it knows for a cluster that does not answer. A provider
// that is installed anew has another.
func (s *site) readCAs(ctx context.Context) error {
	if s.dhcp.cas == nil {
		s.dhcp.cas = map[*management][]byte{}
	}
	for _, c := range s.clusters {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		ca, err := c.target.NetbootCA(ctx)
		cancel()
		if err == nil {
			s.dhcp.cas[c] = ca
		} else if s.dhcp.cas[c] == nil {
			return err
		}
	}
	return nil
}

func (d *steering) stop() {
	if d.dnsmasq != nil {
		d.dnsmasq.Kill()
		d.dnsmasq = nil
	}
}

// switchDHCP begins or ends the fault.
func (s *site) switchDHCP(ctx context.Context, down bool) error {
	s.dhcp.mu.Lock()
	s.dhcp.down = down
	s.dhcp.stop()
	s.dhcp.mu.Unlock()
	if down {
		return nil
	}
	return s.startDHCP(ctx)
}
