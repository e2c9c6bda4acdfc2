package redfish

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/stmcginnis/gofish/redfish"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

var (
	// ErrNoRestart means that the BMC has no restart of the wanted mode. It is no *Error, since the BMC works.
	ErrNoRestart = errors.New("the BMC has no such restart")
	// ErrRestartUnconfirmed means that a restart has failed in a way that does not rule out its effect.
	ErrRestartUnconfirmed = errors.New("the BMC may have got the restart")
)

// restartTypes are in order of preference. A power-off and a power-on are no substitute: the
// manager may run on this server, and would not be there to send the second.
var restartTypes = map[infrav1.RebootMode]resetList{
	infrav1.RebootGraceful: {redfish.GracefulRestartResetType},
	infrav1.RebootHard:     {redfish.ForceRestartResetType, redfish.PowerCycleResetType},
}

// Restart restarts the server, or starts it if it is off. It calls prepare once it knows
// that the BMC can, and every write after that is an attempt at the restart.
//
// Unlike the client's other calls it is not safe to repeat, since no BMC reliably shows
// that a restart has happened. It tries again only after an answer that says that none has.
func (c *Client) Restart(ctx context.Context, mode infrav1.RebootMode, prepare func() error) error {
	system, err := c.steadySystem(ctx)
	if err != nil {
		return err
	}
	types := slices.Clone(restartTypes[mode])
	allowed, err := c.allowedResets(ctx, system.Actions.Reset, types[0])
	if err != nil {
		return err
	}
	// Some BMCs accept a type that they do not know, and do nothing.
	types = slices.DeleteFunc(types, func(t redfish.ResetType) bool { return len(allowed) > 0 && !allowed.has(t) })
	if len(types) == 0 && !isOff(system) {
		return fmt.Errorf("%w: it lists none of %s", ErrNoRestart, restartTypes[mode])
	}
	if err := prepare(); err != nil {
		return err
	}
	c.wroteMaybe = false
	if isOff(system) {
		return c.unconfirmedIfSent(c.PowerOn(ctx))
	}
	return c.sendRestart(ctx, system, types)
}

// steadySystem waits out a change of power, during which a restart would be lost.
func (c *Client) steadySystem(ctx context.Context) (*computerSystem, error) {
	steady := func(system *computerSystem) bool {
		return !c.cache.pendingPower.active() && system.PowerState != redfish.PoweringOnPowerState && system.PowerState != redfish.PoweringOffPowerState
	}
	system, err := c.awaitSystem(ctx, powerLag, steady)
	if err == nil && !steady(system) {
		err = queryFailed("The power state on the BMC at %s is still changing after %s. Check the BMC's log", c.transport.origin, powerLag)
	}
	return system, err
}

func (c *Client) sendRestart(ctx context.Context, system *computerSystem, types resetList) error {
	// The layers below repeat a write that is answered with Retry-After or a word about ETags, whatever its status.
	guard := c.guard
	defer func() { c.guard = guard }()
	c.guard = func(ctx context.Context, server *Client, writing bool) error {
		if c.wroteMaybe {
			return queryFailed("The BMC at %s answered the restart with a server error", c.transport.origin)
		}
		return guard(ctx, server, writing)
	}

	var accepted task
	err := retryWhileBusy(ctx, func() (again bool, err error) {
		accepted, err = c.postReset(ctx, system, types[0])
		switch answer := responseOf(err); {
		case c.wroteMaybe:
			return false, err
		case answer.unsupported && len(types) == 1:
			return false, fmt.Errorf("%w: it refuses %s", ErrNoRestart, types[0])
		case answer.unsupported:
			types = types[1:]
			return true, err
		default:
			return answer.busy, err
		}
	})
	if err != nil {
		return c.unconfirmedIfSent(err)
	}
	// The restart has been accepted, so only a task that says that it failed counts against it.
	if _, err := c.awaitTask(ctx, accepted, nil); isRejected(err) {
		return err
	}
	return nil
}

func (c *Client) unconfirmedIfSent(err error) error {
	if err != nil && c.wroteMaybe {
		return fmt.Errorf("%w. %w", ErrRestartUnconfirmed, err)
	}
	return err
}

// mayHaveActed reports whether a write that ended with err can have had its effect.
func mayHaveActed(err error) bool {
	failure, fault := errors.AsType[*Error](err)
	if !fault {
		// Any other error has stopped the write before it was sent.
		return err == nil
	}
	switch op, _ := errors.AsType[*net.OpError](err); {
	case op != nil && op.Op == "dial", failure.status == http.StatusNotImplemented,
		failure.status == http.StatusServiceUnavailable && failure.retryAfter > 0:
		return false
	}
	return failure.status < http.StatusBadRequest || failure.status >= http.StatusInternalServerError
}

// SetDiskBoot removes any override that would keep the server from its disk, whoever has set it.
// mode is the host's boot mode, or empty.
func (c *Client) SetDiskBoot(ctx context.Context, mode infrav1.BootMode) error {
	current, err := c.bootState(ctx)
	if err != nil {
		return err
	}
	if next, _ := current.next(); (next.source() == noTarget || next.source() == disk) && !c.cache.unconfirmed.bootsInspector() {
		return nil
	}
	if err := c.ClearBootOverride(ctx); err != nil || mode == "" {
		return err
	}
	return c.KeepBootMode(ctx, mode)
}
