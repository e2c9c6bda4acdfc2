package daemon

import (
	"context"
	"log"
	"net/netip"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
)

// ServerAt and the methods below make the daemon an invariant.Rack.
func (d *daemon) ServerAt(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // The lab gives its BMCs no names.
	for _, host := range d.hosts {
		if host.BMC.Address.Addr() == ip.Unmap() {
			return host.Name
		}
	}
	return ""
}

func (d *daemon) Current(server string, names []string) (hosts []*infrav1.PhysicalHost, machines []*infrav1.Beskar7Machine, complete bool) {
	ctx, cancel := context.WithTimeout(d.ctx, 10*time.Second)
	defer cancel()
	own, _ := d.host(server) // Only the lab's servers have BMC logs.
	cluster := d.holder(own).target.Client
	get := func(name string, object client.Object) error {
		return cluster.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, object)
	}
	for _, name := range names {
		host, machine := &infrav1.PhysicalHost{}, &infrav1.Beskar7Machine{}
		err := get(name, host)
		if err == nil {
			hosts = append(hosts, host)
		}
		if consumer := host.ConsumerName(); consumer != "" {
			if err = get(consumer, machine); err == nil {
				machines = append(machines, machine)
			}
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, nil, false
		}
	}
	var unwatched infrav1.PhysicalHostList
	err := cluster.List(ctx, &unwatched, client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.namespace", metav1.NamespaceDefault)})
	return hosts, machines, err == nil && !slices.ContainsFunc(unwatched.Items, func(host infrav1.PhysicalHost) bool {
		return d.ServerAt(host.Spec.RedfishConnection.Address) == server
	})
}

// IsReleased reports whether every cluster has the machine as released, or not at all.
func (d *daemon) IsReleased(name string, uid types.UID) bool {
	ctx, cancel := context.WithTimeout(d.ctx, 10*time.Second)
	defer cancel()
	return !slices.ContainsFunc(d.managers(), func(c *management) bool {
		var machine infrav1.Beskar7Machine
		if err := c.target.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, &machine); err != nil {
			return !apierrors.IsNotFound(err)
		}
		// One with another UID is a move's copy if it has a provider ID, and else a successor.
		return !invariant.Releasing(&machine) && (machine.UID == uid || machine.Spec.ProviderID != "")
	})
}

func (d *daemon) DiskVersions(server string) []int64 {
	host, _ := d.host(server) // Only the lab's servers have events.
	versions, err := host.server.DiskVersions()
	if err != nil {
		log.Printf("looking at the disks of %s: %v", server, err)
	}
	return versions
}

// IsBlank takes a disk that cannot be read for one that is not.
func (d *daemon) IsBlank(server string, disk int) bool {
	host, _ := d.host(server)
	blank, err := host.server.IsBlank(d.ctx, disk)
	if err != nil {
		log.Printf("reading disk %d of %s: %v", disk, server, err)
	}
	return blank && err == nil
}

// HasMedium takes a drive that cannot be read for an empty one.
func (d *daemon) HasMedium(server string) bool {
	host, err := d.host(server)
	if err != nil {
		return false
	}
	inserted, err := host.server.HasMedium(d.ctx)
	if err != nil {
		log.Printf("looking at the CD drive of %s: %v", server, err)
	}
	return inserted
}
