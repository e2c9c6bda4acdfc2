package ownership

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Conflict is the reason why a server must be left alone.
type Conflict struct {
	// Reason is that of a condition.
	Reason string
	Host   string
	// Why follows the host's name in a sentence, and names the remedy.
	Why string
}

func (o *Conflict) Error() string { return "Host " + o.Host + " " + o.Why }

// IsConflictReason reports whether a condition's reason is that of a Conflict.
func IsConflictReason(reason string) bool {
	return slices.Contains([]string{
		infrav1.IdentityMismatchReason, infrav1.DuplicateHostReason, infrav1.DuplicateBootMACReason, infrav1.PowerOffNotAllowedReason,
	}, reason)
}

// Peers are the hosts and machines that have something in common with one host's server.
type Peers struct {
	// Shared has those of the server's values that another server has too.
	Shared identity.Shared

	host       *infrav1.PhysicalHost
	identities []identity.Identity
	// common has the values that so many hosts have that those are not compared.
	common identity.Shared
	// duplicates are other hosts of the same server. similar are hosts of other servers
	// that have a value in common with it.
	duplicates, similar []*infrav1.PhysicalHost
	// machines are the machines that have started the server, whether or not their hosts exist.
	machines []*infrav1.Beskar7Machine
}

// Peers compares a host with the others. seen is what its address leads to
// now, which may be another server; it only helps to find shared values.
func (f Fleet) Peers(ctx context.Context, host *infrav1.PhysicalHost, seen ...identity.Identity) (*Peers, error) {
	return f.peers(ctx, host, identitiesOf(host), seen)
}

func (f Fleet) peers(ctx context.Context, host *infrav1.PhysicalHost, identities, seen []identity.Identity) (*Peers, error) {
	s := &Peers{host: host, identities: identities}
	keys := keysOf(host, s.identities)
	others, common, err := f.HostsWith(ctx, keys)
	if err != nil {
		return nil, err
	}
	s.common, s.Shared = common, maps.Clone(common)
	s.sort(slices.DeleteFunc(others, func(h *infrav1.PhysicalHost) bool { return h.Namespace == host.Namespace && h.Name == host.Name }), seen)

	machines, err := f.machinesWith(ctx, slices.DeleteFunc(keys, func(key string) bool { return s.Shared[key] }))
	for _, machine := range machines {
		if pin := StoredPin(machine); pin != nil && s.matches(pin.Identity) {
			s.machines = append(s.machines, machine)
		}
	}
	return s, err
}

// sort finds the shared values, and by the rest tells duplicates from similar hosts.
func (s *Peers) sort(others []*infrav1.PhysicalHost, seen []identity.Identity) {
	known := [][]identity.Identity{slices.Concat(s.identities, seen)}
	for _, other := range others {
		known = append(known, identitiesOf(other))
	}
	s.Shared.AddFrom(known)
	for i, other := range others {
		if slices.ContainsFunc(known[i+1], s.matches) {
			s.duplicates = append(s.duplicates, other)
		} else {
			s.similar = append(s.similar, other)
		}
	}
}

func (s *Peers) matches(other identity.Identity) bool {
	return slices.ContainsFunc(s.identities, func(own identity.Identity) bool { return identity.Same(own, other, s.Shared) })
}

// HasDuplicates reports whether the server is registered more than once.
func (s *Peers) HasDuplicates() bool { return len(s.duplicates) > 0 }

// Confirm reads the duplicates again from the API server, since a cache may lack a new claim.
func (f Fleet) Confirm(ctx context.Context, s *Peers) error {
	var duplicates []*infrav1.PhysicalHost
	for _, cached := range s.duplicates {
		duplicate := &infrav1.PhysicalHost{}
		if err := f.Live.Get(ctx, client.ObjectKeyFromObject(cached), duplicate); err == nil {
			duplicates = append(duplicates, duplicate)
		} else if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	s.duplicates = duplicates
	return nil
}

// InUse returns a conflict if the server is in use under another host or by another machine.
// A claim that has started the server does not yield to one that has not.
func (s *Peers) InUse() *Conflict {
	return s.inUse(s.host.Spec.ConsumerRef != nil && lifecycle.HasBooted(&s.host.Status))
}

// TakenOver reports whether the server has been started for another host or machine.
func (s *Peers) TakenOver() bool { return s.inUse(true) != nil }

func (s *Peers) inUse(onlyBooted bool) *Conflict {
	conflict := func(format string, args ...any) *Conflict {
		return &Conflict{infrav1.DuplicateHostReason, s.host.Name, fmt.Sprintf(format, args...)}
	}
	for _, duplicate := range s.duplicates {
		if duplicate.Spec.ConsumerRef != nil && (!onlyBooted || lifecycle.HasBooted(&duplicate.Status)) || !onlyBooted && s.yieldsTo(JobOf(duplicate)) {
			return conflict("is the same server (%s) as host %s, which is in use. Correct the address of one, or delete one", s.identities[0], s.name(duplicate))
		}
	}
	for _, machine := range s.machines {
		// A machine outlasts the release of its host by a moment.
		leaving := !machine.DeletionTimestamp.IsZero() && machine.Namespace == s.host.Namespace &&
			machine.Annotations[infrav1.ClaimedHostAnnotation] == s.host.Name
		if !leaving && !Holds(machine, s.host) {
			return conflict("is the server (%s) of machine %s, and is kept for it until that is deleted", s.identities[0], s.name(machine))
		}
	}
	return nil
}

// yieldsTo reports whether a duplicate's job keeps the server from the host. An erase that is
// due or has failed keeps it from a new claim, whose machine could read what the last one left.
func (s *Peers) yieldsTo(job *Job) bool {
	idle := s.host.Spec.ConsumerRef == nil && JobOf(s.host) == nil
	return job.Running() || idle && job != nil && job.Cleaning != ""
}

// Mismatch returns a conflict unless seen, a fresh answer from the host's address, is the server that is meant.
//
// Some BMCs say nothing of a server that is off, and then the address has to be enough.
// Nothing is lost by that: the server's report is checked before its disk is touched.
func (s *Peers) Mismatch(meant, seen identity.Identity, running bool) *Conflict {
	if identity.Same(meant, seen, s.Shared) && (!running || !identity.OmitsAll(seen, meant)) {
		return nil
	}
	return &Conflict{infrav1.IdentityMismatchReason, s.host.Name, fmt.Sprintf(
		"is pinned to the server with %s, first seen at %s, but %s leads to one with %s. Nothing is written to it. "+
			"Correct the address; or, if it is the same server with new parts, give the host the annotation %s=true",
		meant, meant.Location(), seen.Location(), seen, infrav1.RepinAnnotation)}
}

// name leaves out the namespace of an object that is in the host's.
func (s *Peers) name(obj client.Object) string {
	if obj.GetNamespace() == s.host.Namespace {
		return obj.GetName()
	}
	return client.ObjectKeyFromObject(obj).String()
}
