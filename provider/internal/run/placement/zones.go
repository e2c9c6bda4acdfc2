package placement

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// maxFailureDomains is what a Cluster's status takes. With more, Cluster API
// could no longer write that status at all.
const maxFailureDomains = 100

// zone is one of the hosts' zones. That of hosts with no label has no name.
type zone struct {
	name string
	// current and outdated count the members that are not being deleted.
	current, outdated int
	// open and kept say whether it has such a host.
	open, kept bool
	// renewable means that it would be open without its outdated members.
	renewable bool
	withheld  bool
}

func (z *zone) occupied() bool { return z.current+z.outdated > 0 }

// zones returns them by name.
func (s *Survey) zones() []*zone {
	leaving, outdated := s.leaving(), sets.New[string]()
	for i := range s.Members {
		if m := &s.Members[i]; m.DeletionTimestamp.IsZero() && !current(m) {
			outdated.Insert(m.Spec.InfrastructureRef.Name)
		}
	}
	zones := map[string]*zone{}
	var lastResort []*zone
	anyOpen := false
	for i := range s.Hosts {
		host := &s.Hosts[i]
		name := host.Labels[infrav1.ZoneLabel]
		if zones[name] == nil {
			zones[name] = &zone{name: name}
		}
		z := zones[name]
		switch {
		case z.open || !s.open(host, leaving):
		case lastRunFailed(host):
			lastResort = append(lastResort, z)
		default:
			z.open, anyOpen = true, true
		}
		z.kept = z.kept || s.kept(host, leaving)
		z.renewable = z.renewable || outdated.Has(host.ConsumerName()) && s.fits(host) && Sound(host)
	}
	for _, z := range lastResort {
		z.open = z.open || !anyOpen
	}
	for i := range s.Members {
		m := &s.Members[i]
		switch z := zones[m.Spec.FailureDomain]; {
		case z == nil, !m.DeletionTimestamp.IsZero():
		case current(m):
			z.current++
		default:
			z.outdated++
		}
	}
	return slices.SortedFunc(maps.Values(zones), func(a, b *zone) int { return cmp.Compare(a.name, b.name) })
}

// FailureDomains lists every zone, and marks those that the control plane is offered. desired may be nil.
//
// A KubeadmControlPlane reads the marks for two things. It puts a new Machine in the offered zone with
// the fewest up-to-date ones. And it deletes Machines in other zones first. So a zone that has
// members but no free host is withheld only while the control plane's next step calls for it.
// At rest it is offered, because a scale-down can begin at any moment and cannot be undone,
// while a new Machine in a full zone is simply moved.
func (s *Survey) FailureDomains(desired *Desired) []clusterv1.FailureDomain {
	zones := s.zones()
	anyOpen := slices.ContainsFunc(zones, func(z *zone) bool { return z.open })
	anyKept := slices.ContainsFunc(zones, func(z *zone) bool { return z.kept })
	anyOccupied := slices.ContainsFunc(zones, (*zone).occupied)
	live, upToDate := len(s.Members)-len(s.leaving()), 0
	for i := range s.Members {
		if current(&s.Members[i]) {
			upToDate++
		}
	}
	rolling := desired != nil && upToDate < live
	growing := desired != nil && live < desired.Replicas || rolling && live < desired.Replicas+desired.MaxSurge
	for _, z := range zones {
		switch {
		case growing && anyKept:
			z.withheld = !z.kept
		case growing && anyOpen:
			z.withheld = !z.open
		// With no host anywhere, Machines still get a zone to wait in.
		case anyOpen || anyOccupied:
			z.withheld = !z.open && !z.occupied()
		}
	}
	if rolling && !growing {
		s.makeRoom(zones, desired.Replicas-upToDate)
	}

	zones = slices.DeleteFunc(zones, func(z *zone) bool { return z.name == "" })
	slices.SortStableFunc(zones, func(a, b *zone) int {
		return cmp.Or(first(a.occupied(), b.occupied()), first(!a.withheld, !b.withheld))
	})
	var domains []clusterv1.FailureDomain
	for _, z := range zones[:min(len(zones), maxFailureDomains)] {
		domains = append(domains, clusterv1.FailureDomain{Name: z.name, ControlPlane: new(!z.withheld)})
	}
	slices.SortFunc(domains, func(a, b clusterv1.FailureDomain) int { return cmp.Compare(a.Name, b.Name) })
	return domains
}

// makeRoom is for a rollout that is about to delete an outdated Machine, and has some still to
// make. If one of those belongs in a zone that is full, it has that zone's Machine go first.
// Were it to go last, its replacement would already be in another zone.
func (s *Survey) makeRoom(zones []*zone, toMake int) {
	// With reuse, the next machine gets the host that is given up and no other.
	open := func(z *zone) bool { return z.open && !s.Reuse && z.name != "" }
	fewest := math.MaxInt
	for _, z := range zones {
		if open(z) || z.renewable {
			fewest = min(fewest, z.current)
		}
	}
	var full []*zone
	others := false
	for _, z := range zones {
		if z.current == fewest && open(z) {
			toMake--
		}
		if z.current == fewest && !open(z) && z.renewable {
			full = append(full, z)
		} else if z.outdated > 0 {
			others = true
		}
	}
	for _, z := range full {
		z.withheld = toMake > 0 && others
	}
}
