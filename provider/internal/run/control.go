package run

import (
	"context"
	"errors"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// Timeouts are the limits of a run's phases.
type Timeouts = token.Timeouts

// restartAfter is how long a server may be Booting before being off means that it missed its power-on.
const restartAfter = 2 * time.Minute

// Action is what the owner of a run should do next.
type Action int

// The actions. The owner deals with a run that has ended or waits for its BMC before it asks.
const (
	// Wait means that it is the host controller's move.
	Wait Action = iota
	// Start calls for Store.Start, and then for Request with infrav1.RequestInspect.
	Start
	// Monitor calls for Run.Check.
	Monitor
	// Restart is Monitor, and calls for Store.Start again.
	Restart
	// Validate calls for a look at the report, and then for Request with infrav1.RequestInspectComplete.
	Validate
	// TimeOut means that the deadline has passed. Run.Failure explains it.
	TimeOut
)

// Next returns what the run calls for, and the time that is left until its deadline.
func (r *Run) Next(timeouts Timeouts, now time.Time) (Action, time.Duration) {
	var elapsed time.Duration
	began, limit := r.Purpose.clock(r, timeouts)
	if began != nil {
		elapsed = now.Sub(began.Time)
	}
	action := Monitor
	switch {
	case r.MayStart():
		action = Start
	case !r.Active(), !r.in(Writing) && r.hasSignal(requestSignal, reportSignal):
		action = Wait
	case r.in(Validating):
		action = Validate
	case elapsed >= limit:
		action = TimeOut
	case r.in(Booting) && elapsed > restartAfter && r.Host.Status.ObservedPowerState == "Off":
		action = Restart
	}
	return action, limit - elapsed
}

// MayStart reports whether the server should be booted, and nobody has said that it has been.
func (r *Run) MayStart() bool { return r.in(Starting) && !r.hasSignal(requestSignal) && r.wanted() }

// MayValidate reports whether the server has reported, and has yet to be told to go on.
func (r *Run) MayValidate() bool {
	return r.in(Validating) && !r.hasSignal(requestSignal) && r.wanted()
}

// MayRestart reports whether a server that was booted would still get its boot script or its medium.
func (r *Run) MayRestart() bool {
	return r.in(Booting) && r.allows(r.bootRoute()) == nil && !r.hasSignal(reportSignal)
}

// Start boots the inspector once, wherever an earlier try was cut short. current
// returns the run, or an error if it is no longer wanted.
//
// Credentials are issued only to a server that was seen off with its override set. So a
// server that is on, and whose credentials are this run's, was started by it and is left running.
// Run.OwnsBoot says the same for virtual media.
func (s Store) Start(ctx context.Context, server *redfish.Client, timeouts Timeouts, current func(context.Context) (*Run, error)) error {
	r, err := current(ctx)
	if err != nil {
		return err
	}
	if r.Credentials, err = s.Get(ctx, r.Host); err != nil && !errors.Is(err, token.ErrMissing) {
		return err
	}
	if r.OwnsBoot() {
		if off, err := server.IsOff(ctx); err != nil {
			return err
		} else if !off {
			return s.noteMediumBoot(ctx, r)
		}
	}
	medium, err := s.prepare(ctx, server, r)
	if err != nil {
		return err
	}
	if r.Issued() {
		// An inspector powers off after its last call, which may have come since the run was read.
		if _, err := current(ctx); err != nil {
			return err
		}
	}
	if !r.OwnsBoot() {
		if err := server.ForceOff(ctx); err != nil {
			return err
		}
	}

	if r.Host.UsesMedia() {
		return s.startFromMedium(ctx, server, r, medium, timeouts)
	}
	if err := server.SetNetworkBoot(ctx); err != nil {
		return err
	}
	if err := server.SetBootMode(ctx, r.Host.Spec.BootMode); err != nil {
		return err
	}
	if r.Credentials, err = s.Issue(ctx, r.Host, r.Purpose.name, r.Machine, timeouts, time.Now()); err != nil {
		return err
	}
	// An earlier try may have been with virtual media.
	if err := s.updateCredentials(ctx, r, func() error { return s.Unmount(ctx, r.Credentials) }); err != nil {
		return err
	}
	return server.PowerOn(ctx)
}

// prepare does all that can refuse a boot, before anything is written to the BMC.
func (s Store) prepare(ctx context.Context, server *redfish.Client, r *Run) (medium token.Medium, err error) {
	if err := checkBoot(ctx, server, r.Host); err != nil || !r.Host.UsesMedia() {
		return medium, err
	}
	if medium, err = s.media.Prepare(ctx, r); err != nil {
		return medium, MediumError{err}
	}
	return medium, s.confirmEject(ctx, server, r)
}

func checkBoot(ctx context.Context, server *redfish.Client, host *infrav1.PhysicalHost) error {
	problem, err := server.CheckBoot(ctx, redfish.PlanOf(host))
	if err != nil || consented(host, problem) {
		return err
	}
	return problem.Err()
}

// HasStarted reports whether the run has started the server, so that whatever runs there is its own.
func (s Store) HasStarted(ctx context.Context, r *Run) (bool, error) {
	if lifecycle.HasBooted(&r.Host.Status) {
		return true, nil
	}
	err := s.Load(ctx, r)
	return r.OwnsBoot(), err
}

// End lets the token of a run that is over expire. The server's power is the owner's business.
func (s Store) End(ctx context.Context, r *Run) error {
	if !r.Credentials.Current() {
		return nil
	}
	return s.CutExpiry(ctx, r.Credentials, time.Now())
}
