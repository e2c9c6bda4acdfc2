package custody

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/custody/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// Objection is why a server must be left alone.
type Objection struct {
	// Reason is that of a condition.
	Reason string
	Host   string
	// Why follows the host's name in a sentence, and names the remedy.
	Why string
}

func (o *Objection) Error() string { return "Host " + o.Host + " " + o.Why }

// IsObjection reports whether a condition's reason is that of an Objection.
func IsObjection(reason string) bool {
	return slices.Contains([]string{
		infrav1.IdentityMismatchReason, infrav1.DuplicateHostReason, infrav1.DuplicateBootMACReason, infrav1.PowerOffNotAllowedReason,
	}, reason)
}

// Survey is what the rest of the fleet says about one host's server.
type Survey struct {
	// Shared has those of the server's values that another server has too.
	Shared identity.Shared

	host     *infrav1.PhysicalHost
	accounts []identity.Identity
	// crowded has the values that too many hosts have to compare them.
	crowded identity.Shared
	// twins are other hosts of the same server, and strangers those of other
	// servers that have something in common with it.
	twins, strangers []*infrav1.PhysicalHost
	// occupants are the machines that have started the server, whether or not their hosts exist.
	occupants []*infrav1.Beskar7Machine
}

// Survey compares a host with the others. seen is what its address leads to
// now, which may be another server; it only helps to find shared values.
func (f Fleet) Survey(ctx context.Context, host *infrav1.PhysicalHost, seen ...identity.Identity) (*Survey, error) {
	s := &Survey{host: host, accounts: accountsOf(host)}
	keys := keysOf(host, s.accounts)
	others, crowded, err := f.HostsWith(ctx, keys)
	if err != nil {
		return nil, err
	}
	s.crowded, s.Shared = crowded, maps.Clone(crowded)
	s.sort(slices.DeleteFunc(others, func(h *infrav1.PhysicalHost) bool { return h.Namespace == host.Namespace && h.Name == host.Name }), seen)

	machines, err := f.machinesWith(ctx, slices.DeleteFunc(keys, func(key string) bool { return s.Shared[key] }))
	for _, machine := range machines {
		if pin := StoredPin(machine); pin != nil && s.matches(pin.Identity) {
			s.occupants = append(s.occupants, machine)
		}
	}
	return s, err
}

// sort finds the shared values, and by the rest tells twins from strangers.
func (s *Survey) sort(others []*infrav1.PhysicalHost, seen []identity.Identity) {
	witnesses := [][]identity.Identity{slices.Concat(s.accounts, seen)}
	for _, other := range others {
		witnesses = append(witnesses, accountsOf(other))
	}
	s.Shared.Learn(witnesses)
	for i, other := range others {
		if slices.ContainsFunc(witnesses[i+1], s.matches) {
			s.twins = append(s.twins, other)
		} else {
			s.strangers = append(s.strangers, other)
		}
	}
}

func (s *Survey) matches(other identity.Identity) bool {
	return slices.ContainsFunc(s.accounts, func(own identity.Identity) bool { return identity.Same(own, other, s.Shared) })
}

// HasTwins reports whether the server is registered more than once.
func (s *Survey) HasTwins() bool { return len(s.twins) > 0 }

// Confirm reads the twins again from the API server, since a cache may lack a new claim.
func (f Fleet) Confirm(ctx context.Context, s *Survey) error {
	var twins []*infrav1.PhysicalHost
	for _, cached := range s.twins {
		twin := &infrav1.PhysicalHost{}
		if err := f.Live.Get(ctx, client.ObjectKeyFromObject(cached), twin); err == nil {
			twins = append(twins, twin)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	s.twins = twins
	return nil
}

// Rival objects if the server is in use under another host or by another machine.
// A claim that has started the server does not yield to one that has not.
func (s *Survey) Rival() *Objection {
	return s.rival(s.host.Spec.ConsumerRef != nil && lifecycle.HasBooted(&s.host.Status))
}

// TakenOver reports whether the server has been started for another host or machine.
func (s *Survey) TakenOver() bool { return s.rival(true) != nil }

func (s *Survey) rival(onlyBooted bool) *Objection {
	object := func(format string, args ...any) *Objection {
		return &Objection{infrav1.DuplicateHostReason, s.host.Name, fmt.Sprintf(format, args...)}
	}
	for _, twin := range s.twins {
		if twin.Spec.ConsumerRef != nil && (!onlyBooted || lifecycle.HasBooted(&twin.Status)) {
			return object("is the same server (%s) as host %s, which is in use. Correct the address of one, or delete one", s.accounts[0], s.name(twin))
		}
	}
	for _, machine := range s.occupants {
		// A machine outlasts the release of its host by a moment.
		leaving := !machine.DeletionTimestamp.IsZero() && machine.Namespace == s.host.Namespace &&
			machine.Annotations[infrav1.ClaimedHostAnnotation] == s.host.Name
		if !leaving && !Holds(machine, s.host) {
			return object("is the server (%s) of machine %s, and is kept for it until that is deleted", s.accounts[0], s.name(machine))
		}
	}
	return nil
}

// Mismatch objects unless seen, a fresh answer from the host's address, is the server that is meant.
//
// Some BMCs say nothing of a server that is off, and then the address must do.
// Nothing is lost by that: the server's report is checked before its disk is touched.
func (s *Survey) Mismatch(meant, seen identity.Identity, running bool) *Objection {
	if identity.Same(meant, seen, s.Shared) && (!running || !identity.Withholds(seen, meant)) {
		return nil
	}
	return &Objection{infrav1.IdentityMismatchReason, s.host.Name, fmt.Sprintf(
		"is pinned to the server with %s, first seen at %s, but %s leads to one with %s. Nothing is written to it. "+
			"Correct the address; or, if it is the same server with new parts, give the host the annotation %s=true",
		meant, meant.Location(), seen.Location(), seen, infrav1.RepinAnnotation)}
}

// name leaves out the namespace of an object that is in the host's.
func (s *Survey) name(obj client.Object) string {
	if obj.GetNamespace() == s.host.Namespace {
		return obj.GetName()
	}
	return client.ObjectKeyFromObject(obj).String()
}
