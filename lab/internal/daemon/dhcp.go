package daemon

import (
	"cmp"
	"context"
	"log"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
)

// dhcpServer keeps DHCP sending each host to the cluster that holds it, with that
// cluster's address and CA, as an operator would after a move.
type dhcpServer struct {
	mu      sync.Mutex
	dnsmasq dhcp.Service
	// leases are those that dnsmasq was last started with.
	leases []dhcp.Host
	// down is set while a fault keeps it from running.
	down atomic.Bool
}

// holder returns the cluster that holds a host, or held it last.
func (d *daemon) holder(host *host) *management { return cmp.Or(host.cluster.Load(), d.mgmt) }

// HostArrived is called by the monitor when a cluster begins to hold a host.
func (d *daemon) HostArrived(hostName, clusterName string) {
	host, err := d.host(hostName)
	if err != nil {
		return // It is one of the user's own.
	}
	for _, c := range d.installed() {
		if c.name == clusterName && c != d.holder(host) {
			host.cluster.Store(c)
			go d.updateDHCP(hostName, clusterName)
		}
	}
}

// updateDHCP tries more than once, since a start that fails leaves the lab without DHCP.
func (d *daemon) updateDHCP(hostName, clusterName string) {
	err := retry.OnError(wait.Backoff{Steps: 10, Duration: time.Second}, func(err error) bool {
		log.Printf("pointing %s at %s: %v", hostName, clusterName, err)
		return true
	}, func() error { return d.startDHCP(d.ctx) })
	if err == nil {
		d.recordAction(hostName, "the lab's DHCP sends it to "+clusterName)
	}
}

// startDHCP starts dnsmasq again, unless it runs with the right leases or is to stay down.
func (d *daemon) startDHCP(ctx context.Context) error {
	server := &d.dhcp
	server.mu.Lock()
	defer server.mu.Unlock()
	if err := d.readCAs(ctx); err != nil {
		return err
	}
	var leases []dhcp.Host
	holders := map[*host]*management{}
	for _, host := range d.hosts {
		c := d.holder(host)
		if holders[host] = c; !host.simulated {
			leases = append(leases, host.leases(c.netboot(), c.netbootCA)...)
		} else if host.container {
			// Only its OS asks, and that needs no more than an address.
			leases = append(leases, host.leases(leases[0].Netboot, leases[0].CA)...)
		}
	}
	if !server.down.Load() && (server.dnsmasq == nil || !reflect.DeepEqual(leases, server.leases)) {
		server.stop()
		// Not ctx: a client that goes away must not leave the lab without DHCP.
		dnsmasq, err := dhcp.Start(d.ctx, dhcp.Config{
			Dir: d.paths.In("dhcp"), Log: d.paths.Log("dhcp"), IPXEDir: d.spec.Images.IPXE, Hosts: leases, Proxy: d.spec.ProxyDHCP,
		})
		if err != nil {
			return err
		}
		server.dnsmasq, server.leases = dnsmasq, leases
	}
	for host, c := range holders {
		host.dhcpCluster.Store(c)
	}
	return nil
}

// readCAs reads them each time, since a reinstalled provider has a new CA. For a
// cluster that does not answer, it keeps the last one.
func (d *daemon) readCAs(ctx context.Context) error {
	for _, c := range d.managers() {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		ca, err := c.target.NetbootCA(ctx)
		cancel()
		if err == nil {
			c.netbootCA = ca
		} else if c.netbootCA == nil {
			return err
		}
	}
	return nil
}

func (s *dhcpServer) stop() {
	s.dnsmasq.Kill()
	s.dnsmasq = nil
}

func (d *daemon) SetDHCP(ctx context.Context, running bool) error {
	d.dhcp.mu.Lock()
	d.dhcp.down.Store(!running)
	d.dhcp.stop()
	d.dhcp.mu.Unlock()
	if !running {
		return nil
	}
	return d.startDHCP(ctx)
}
