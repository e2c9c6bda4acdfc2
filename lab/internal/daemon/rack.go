package daemon

import (
	"context"
	"net/netip"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// rack is the lab's invariant.Rack.
type rack struct {
	daemon *daemon
	// servers has the name of each, by the address of its BMC.
	servers map[netip.Addr]string
}

func (d *daemon) rack() rack {
	r := rack{d, map[netip.Addr]string{}}
	for _, host := range d.hosts {
		r.servers[host.BMC.Address.Addr()] = host.Name
	}
	return r
}

func (r rack) ServerAt(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // The lab gives its BMCs no names.
	return r.servers[ip.Unmap()]
}

func (r rack) Current(server string, names []string) (hosts []*infrav1.PhysicalHost, machines []*infrav1.Beskar7Machine, complete bool) {
	ctx, cancel := context.WithTimeout(r.daemon.ctx, 10*time.Second)
	defer cancel()
	own, _ := r.daemon.host(server) // Only the lab's servers have BMC logs.
	cluster := r.daemon.holder(own).target.Client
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
		return r.ServerAt(host.Spec.RedfishConnection.Address) == server
	})
}
