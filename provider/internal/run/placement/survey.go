package placement

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Survey is what there is for the next machine of a group.
type Survey struct {
	Cluster *clusterv1.Cluster
	Group   Group
	Members []clusterv1.Machine
	Hosts   []infrav1.PhysicalHost

	// Selector and Hardware are the machine's.
	Selector labels.Selector
	Hardware *infrav1.HardwareRequirements
	// Reuse means that the hosts that members give up are reserved for the group.
	Reuse bool
	// Releasing names the Beskar7Machines, of any group, that are about to give up their hosts.
	Releasing sets.Set[string]
}

// Survey looks at hosts for a machine of a group, which has a spec from the named template.
func (c Cache) Survey(ctx context.Context, cluster *clusterv1.Cluster, group Group, template string, spec *infrav1.Beskar7MachineSpec, hosts []infrav1.PhysicalHost) (*Survey, error) {
	var deleted infrav1.Beskar7MachineList
	members, membersErr := c.Members(ctx, group)
	reusing, reusingErr := c.Reusing(ctx)
	if err := errors.Join(membersErr, reusingErr, c.list(ctx, &deleted, client.MatchingFields{byDeleted: byDeleted})); err != nil {
		return nil, err
	}
	s := &Survey{Cluster: cluster, Group: group, Members: members, Hosts: hosts, Hardware: spec.HardwareRequirements, Reuse: reusing.Has(template), Releasing: sets.New[string]()}
	var invalid error
	if s.Selector, invalid = metav1.LabelSelectorAsSelector(cmp.Or(spec.HostSelector, &metav1.LabelSelector{})); invalid != nil {
		s.Selector = labels.Nothing()
	}
	for i := range deleted.Items {
		if machine := &deleted.Items[i]; time.Since(machine.DeletionTimestamp.Time) < patience {
			s.Releasing.Insert(machine.Name)
		}
	}
	// The template of the machine that leaves counts too.
	for name := range s.leaving() {
		if s.Reuse || len(reusing) == 0 {
			break
		}
		machine := &infrav1.Beskar7Machine{}
		if err := c.Reader.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: name}, machine); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		s.Reuse = reusing.Has(TemplateOf(machine))
	}
	return s, nil
}

// leaving names the Beskar7Machines of the members that are being deleted. Those are drained first.
func (s *Survey) leaving() sets.Set[string] {
	names := sets.New[string]()
	for i := range s.Members {
		if m := &s.Members[i]; !m.DeletionTimestamp.IsZero() {
			names.Insert(m.Spec.InfrastructureRef.Name)
		}
	}
	return names
}

// fits leaves out a host that is known to be too small, since it would only fail the machine.
func (s *Survey) fits(host *infrav1.PhysicalHost) bool {
	report := host.Status.InspectionReport
	return s.Selector.Matches(labels.Set(host.Labels)) && Unmatched(host, s.Hardware) == "" &&
		(report == nil || len(Shortfalls(report.Report, s.Hardware)) == 0)
}

// kept reports whether a host has the group's data. Such a host is waited for even if it is
// broken: only a person may decide to go on without the data, by maintenance or a new template.
func (s *Survey) kept(host *infrav1.PhysicalHost, leaving sets.Set[string]) bool {
	reservation := Reserved(host)
	return (reservation != nil && reservation.Bars(host, s.Cluster, s.Group) == "" || s.Reuse && leaving.Has(host.ConsumerName())) &&
		!host.Spec.Maintenance && host.DeletionTimestamp.IsZero() && s.fits(host)
}

// open reports whether the machine can have a host, now or soon.
func (s *Survey) open(host *infrav1.PhysicalHost, leaving sets.Set[string]) bool {
	if name := host.ConsumerName(); host.Spec.ConsumerRef != nil && !leaving.Has(name) && !s.Releasing.Has(name) {
		return false
	}
	return Reserved(host).Bars(host, s.Cluster, s.Group) == "" && s.fits(host) && Sound(host)
}

// Kept returns the hosts that have the group's data, and could be those of a member that has
// none. wait is false if each is due to an older member, as when the group grows in a rollout.
func (s *Survey) Kept(member *clusterv1.Machine) (hosts []*infrav1.PhysicalHost, wait bool) {
	leaving, placed, zone := s.leaving(), sets.New[string](), member.Spec.FailureDomain
	anywhere := zone == "" || Movable(member)
	for i := range s.Hosts {
		host := &s.Hosts[i]
		placed.Insert(host.ConsumerName())
		if (anywhere || host.Labels[infrav1.ZoneLabel] == zone) && s.kept(host, leaving) {
			hosts = append(hosts, host)
		}
	}
	older := 0
	for i := range s.Members {
		m := &s.Members[i]
		if current(m) && m.Spec.ProviderID == "" && !placed.Has(m.Spec.InfrastructureRef.Name) &&
			cmp.Or(m.CreationTimestamp.Compare(member.CreationTimestamp.Time), cmp.Compare(m.Name, member.Name)) < 0 {
			older++
		}
	}
	return hosts, older < len(hosts)
}

// ByZone returns the hosts that a Movable member can have, now or soon. Those of its own zone
// come first, then the other zones as its control plane would pick them, then hosts with no zone.
// Hosts whose last run has failed follow all those, in the same order.
func (s *Survey) ByZone(member *clusterv1.Machine) [][]*infrav1.PhysicalHost {
	type tier struct {
		zone   string
		failed bool
	}
	leaving, hosts := s.leaving(), map[tier][]*infrav1.PhysicalHost{}
	for i := range s.Hosts {
		if host := &s.Hosts[i]; s.open(host, leaving) {
			key := tier{host.Labels[infrav1.ZoneLabel], lastRunFailed(host)}
			hosts[key] = append(hosts[key], host)
		}
	}
	zones := s.zones()
	slices.SortStableFunc(zones, func(a, b *zone) int {
		own := member.Spec.FailureDomain
		return cmp.Or(first(a.name == own, b.name == own), first(a.name != "", b.name != ""), a.current-b.current, a.outdated-b.outdated)
	})
	var ordered [][]*infrav1.PhysicalHost
	for _, failed := range []bool{false, true} {
		for _, z := range zones {
			if found := hosts[tier{z.name, failed}]; len(found) > 0 {
				ordered = append(ordered, found)
			}
		}
	}
	return ordered
}

// lastRunFailed is false of a claimed host, whose release settles that anew.
func lastRunFailed(host *infrav1.PhysicalHost) bool {
	return host.Spec.ConsumerRef == nil && metav1.HasAnnotation(host.ObjectMeta, infrav1.LastRunFailedAnnotation)
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
