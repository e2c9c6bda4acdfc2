package ownership

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Guard returns the check of a command that is meant for one server. It stops the
// command with a *Conflict if the BMC is another server's or another host or machine
// has the server. It also stops a write to a running server, unless that has been given up
// or started says that the claim itself has started it.
func (f Fleet) Guard(host *infrav1.PhysicalHost, meant identity.Identity, started func(context.Context) (bool, error)) redfish.Guard {
	host = host.DeepCopy()
	return func(ctx context.Context, server *redfish.Client, writing bool) error {
		s, seen, running, err := f.identify(ctx, host, server, false)
		// Interfaces take a request each, so they are read only if they can matter.
		if err == nil && !identity.SameUUID(meant, seen, s.Shared) {
			s, seen, running, err = f.identify(ctx, host, server, true)
		}
		if err != nil {
			return err
		}
		if conflict := s.Mismatch(meant, seen, running); conflict != nil {
			return conflict
		}
		if err := f.Confirm(ctx, s); err != nil {
			return err
		}
		if conflict := s.InUse(); conflict != nil {
			return conflict
		}
		if !writing || !running {
			return nil
		}
		if ours, err := started(ctx); ours || err != nil {
			return err
		}
		// Consent can be withdrawn, so it is read again.
		latest := &infrav1.PhysicalHost{}
		if err := f.Live.Get(ctx, client.ObjectKeyFromObject(host), latest); err != nil || GivenUp(latest, seen, s.Shared) {
			return err
		}
		return &Conflict{infrav1.PowerOffNotAllowedReason, host.Name, NotGivenUp}
	}
}

func (f Fleet) identify(ctx context.Context, host *infrav1.PhysicalHost, server *redfish.Client, withNICs bool) (s *Peers, seen identity.Identity, running bool, err error) {
	system, err := server.Identify(ctx, withNICs)
	if err != nil {
		return nil, seen, false, err
	}
	seen = identity.FromBMC(server.Address(), system.Details)
	s, err = f.Peers(ctx, host, seen)
	return s, seen, !system.IsOff(), err
}
