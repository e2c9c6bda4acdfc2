package run

import (
	"context"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// The reasons for which a run closes a route.
const (
	ErrOtherPurpose token.Denied = "the host's credentials are for another kind of run"
	ErrWrongPhase   token.Denied = "the host's run is not in a phase that allows this"
	ErrEnded        token.Denied = "the host's run has ended"
	// ErrNotYet means that the route will open if the run goes well, so a request may be held.
	ErrNotYet token.Denied = "the host's hardware has not been validated yet"
)

// rule says when a route serves a run.
type rule struct {
	// open has the phases in which it serves, and hold those in which a request waits for them.
	open, hold Phase
	until      until
}

// until is what closes a route that hands out a secret. It counts as soon as its signal is on
// the host, before the status shows it. Such a route also closes when the owner gives up.
type until int

const (
	untilReport until = iota + 1
	untilOutcome
)

// rule gives the medium the rule of the boot script, since it holds the same secret.
func (r *Run) rule(route wire.Route) (rule, bool) {
	if route == wire.RouteMedia {
		route = wire.RouteBoot
	}
	found, ok := r.Purpose.routes[route]
	return found, ok
}

// bootRoute returns the one route by which the host gets its token.
func (r *Run) bootRoute() wire.Route {
	if r.Host.UsesMedia() {
		return wire.RouteMedia
	}
	return wire.RouteBoot
}

// HasRoute reports whether the run's credentials are good for a route in any phase.
func (r *Run) HasRoute(route wire.Route) bool {
	_, ok := r.Purpose.routes[route]
	return ok
}

// Holds reports whether a request for a route would be held, as far as the host alone shows.
func (r *Run) Holds(route wire.Route) bool {
	return r.in(r.Purpose.routes[route].hold) && !r.hasSignal(outcomeSignals...)
}

// AwaitsReport reports whether the inspector's next call should be its report.
func (r *Run) AwaitsReport() bool {
	return r.HasRoute(wire.RouteInspection) && r.in(Starting|Booting) && !lifecycle.Reported(&r.Host.Status) && !r.hasSignal(reportSignal)
}

// allows is Admit, without the report that may be on its way to the status.
func (r *Run) allows(route wire.Route) error {
	rule, ok := r.rule(route)
	switch {
	case !ok:
		return ErrOtherPurpose
	case (route == wire.RouteBoot || route == wire.RouteMedia) && route != r.bootRoute():
		return ErrOtherMethod
	case rule.until != 0 && !r.wanted(),
		rule.until == untilOutcome && (r.signed(succeededSignal) || r.signed(failedSignal)):
		return ErrEnded
	case rule.until == untilReport && lifecycle.Reported(&r.Host.Status):
		return ErrWrongPhase
	case rule.open == anyPhase || r.in(rule.open):
		return nil
	case r.in(rule.hold):
		return ErrNotYet
	}
	return ErrWrongPhase
}

// Admit returns a token.Denied unless a route may serve the run now. It reads the owner if
// the route hands out a secret. After a conflict, the caller opens the run again and starts over.
func (s Store) Admit(ctx context.Context, r *Run, route wire.Route) (err error) {
	rule, _ := r.rule(route)
	until := rule.until
	if until != 0 {
		if r.Machine, err = s.Machine(ctx, r.Credentials); err != nil {
			return err
		}
	}
	if err := r.allows(route); err != nil || until != untilReport || !r.hasSignal(reportSignal) {
		return err
	}
	// A denial here costs the host its run, so only a genuine report counts.
	switch report, _, err := s.PendingReport(ctx, r); {
	case err != nil:
		return err
	case report != nil:
		return ErrWrongPhase
	}
	// A genuine report looks forged too, if the controller has just taken it.
	return s.hostUnchanged(ctx, r)
}
