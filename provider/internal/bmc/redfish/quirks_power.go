package redfish

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stmcginnis/gofish/redfish"
)

const (
	// busyTimeout covers BMCs that reject a write for some time after a change of power.
	busyTimeout = 40 * time.Second
	// maxResetAttempts bounds the tries of a reset that is rejected without a reason.
	maxResetAttempts = 8

	button = redfish.PushPowerButtonResetType
)

type resetAction struct {
	Target  link      `json:"target"`
	Allowed resetList `json:"ResetType@Redfish.AllowableValues"`
	Info    link      `json:"@Redfish.ActionInfo"`
}

// resetList has the reset types that a BMC lists.
type resetList []redfish.ResetType

// has compares only the start of each value, because one firmware joins two values into one string.
func (r resetList) has(resetType redfish.ResetType) bool {
	return slices.ContainsFunc(r, func(value redfish.ResetType) bool {
		return strings.HasPrefix(strings.ToLower(string(value)), strings.ToLower(string(resetType)))
	})
}

// powerChange is a change of power state, and the reset types that can make it.
type powerChange struct {
	// types are in order of preference.
	types []redfish.ResetType
	// done are the states in which there is nothing to send. The first is the goal.
	done []redfish.PowerState
}

var (
	powerOn = powerChange{
		[]redfish.ResetType{redfish.OnResetType, redfish.ForceOnResetType},
		[]redfish.PowerState{redfish.OnPowerState, redfish.PoweringOnPowerState, redfish.PausedPowerState},
	}
	forceOff = powerChange{
		[]redfish.ResetType{redfish.ForceOffResetType, redfish.GracefulShutdownResetType},
		[]redfish.PowerState{redfish.OffPowerState},
	}
	shutDown = powerChange{
		[]redfish.ResetType{redfish.GracefulShutdownResetType},
		[]redfish.PowerState{redfish.OffPowerState, redfish.PoweringOffPowerState},
	}
)

func (p powerChange) starts() bool { return p.done[0] == redfish.OnPowerState }

func (p powerChange) isDone(system *computerSystem) bool {
	return slices.Contains(p.done, system.PowerState)
}

// reset sends a reset unless the server is in the wanted state or on its way
// there. A BMC may reject a reset because the state has just been reached, or
// because it is busy with the last one, so the state is read again before a retry.
func (c *Client) reset(ctx context.Context, change powerChange) error {
	system, err := c.settledSystem(ctx)
	if err != nil || change.isDone(system) {
		return err
	}
	types, err := c.resetTypes(ctx, system.Actions.Reset, change)
	if err != nil {
		return err
	}
	rejections, unlisted := 0, len(system.Actions.Reset.Allowed) == 0 && system.Actions.Reset.Info == ""
	return retryWhileBusy(ctx, func() (again bool, err error) {
		if system, err = c.awaitResettable(ctx, system, change, types[0]); err != nil || change.isDone(system) {
			return false, err
		}
		err = c.sendReset(ctx, system, change, types[0])
		system = nil
		switch answer := responseOf(err); {
		case answer.busy:
			return true, err
		case answer.unsupported:
			types = types[1:]
			return len(types) > 0, err
		case types[0] == button && !isInvalidRequest(err):
			// The button may have been pressed despite the error, and a second press would undo it.
			return false, err
		}
		rejections++
		// A BMC that lists no reset types may have ForceOn in place of On.
		if unlisted && change.starts() && rejections == maxResetAttempts/2 && len(types) > 1 && isInvalidRequest(err) {
			types = types[1:]
		}
		return hasStatus(err, http.StatusBadRequest, http.StatusInternalServerError) && rejections < maxResetAttempts, err
	})
}

// resetTypes returns the types to try for a change, and at least one.
//
// The power button is a last resort, since it does the opposite if the state
// that the BMC shows is wrong. Lists are often incomplete, so the usual type is
// tried even if nothing is listed.
func (c *Client) resetTypes(ctx context.Context, action resetAction, change powerChange) ([]redfish.ResetType, error) {
	allowed, err := c.allowedResets(ctx, action, change.types[0])
	if err != nil {
		return nil, err
	}
	types := slices.DeleteFunc(slices.Clone(change.types), func(t redfish.ResetType) bool { return !allowed.has(t) })
	switch {
	case len(types) > 0:
		return types, nil
	case allowed.has(button):
		return []redfish.ResetType{button}, nil
	case len(allowed) > 0 && change.types[0] == redfish.GracefulShutdownResetType:
		failure := queryFailed("The BMC at %s has no graceful shutdown", c.transport.origin)
		failure.status = http.StatusNotImplemented
		return nil, failure
	}
	return change.types, nil
}

// resetIfHung is for a BMC that can only ask the OS to power off, and has done so in vain. After
// a reset, the firmware or the new OS obeys.
func (c *Client) resetIfHung(ctx context.Context) error {
	if asked := c.cache.pendingPower; asked.state != redfish.OffPowerState || asked.active() {
		return nil
	}
	system, err := c.system(ctx)
	if err != nil || system.PowerState != redfish.OnPowerState {
		return err
	}
	allowed, err := c.allowedResets(ctx, system.Actions.Reset, redfish.ForceOffResetType)
	if err != nil || allowed.has(redfish.ForceOffResetType) || !allowed.has(redfish.ForceRestartResetType) {
		return err
	}
	t, err := c.postReset(ctx, system, redfish.ForceRestartResetType)
	if err == nil {
		_, err = c.awaitTask(ctx, t, nil)
	}
	return err
}

// allowedResets returns the types that the BMC lists. It reads ActionInfo only
// if the action itself lacks one of those that are wanted.
func (c *Client) allowedResets(ctx context.Context, action resetAction, wanted ...redfish.ResetType) (resetList, error) {
	allowed := action.Allowed
	if action.Info == "" || !slices.ContainsFunc(wanted, func(t redfish.ResetType) bool { return !allowed.has(t) }) {
		return allowed, nil
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues resetList
		}
	}
	if _, err := c.get(ctx, string(action.Info), &info); err != nil && !isIgnorable(err) {
		return nil, err
	}
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			allowed = slices.Concat(allowed, parameter.AllowableValues)
		}
	}
	return allowed, nil
}

// awaitResettable waits for a power state in which the reset has the intended
// effect. last is the system as it was just read, or nil.
func (c *Client) awaitResettable(ctx context.Context, last *computerSystem, change powerChange, resetType redfish.ResetType) (*computerSystem, error) {
	ready := func(system *computerSystem) bool {
		state := system.PowerState
		if resetType == button {
			return change.isDone(system) || !c.cache.pendingPower.active() && (state == redfish.OnPowerState || state == redfish.OffPowerState)
		}
		// A power-on that is sent during a power-off is lost.
		return !change.starts() || state != redfish.PoweringOffPowerState
	}
	if last != nil && ready(last) {
		return last, nil
	}
	system, err := c.awaitSystem(ctx, powerLag, ready)
	if err == nil && !ready(system) {
		err = queryFailed("The power state on the BMC at %s is neither On nor Off after %s. Check the BMC's log", c.transport.origin, powerLag)
	}
	return system, err
}

// postReset replaces gofish's Reset, which works only on a system that gofish has
// decoded, will not send a type that the BMC's list omits or misspells, and
// returns nil for a 202 without saying where the task is.
func (c *Client) postReset(ctx context.Context, system *computerSystem, resetType redfish.ResetType) (task, error) {
	target := cmp.Or(string(system.Actions.Reset.Target), strings.TrimRight(c.systemPath, "/")+"/Actions/ComputerSystem.Reset")
	t, err := c.write(ctx, http.MethodPost, target, system.ref, map[string]redfish.ResetType{"ResetType": resetType})
	if _, fault := errors.AsType[*Error](err); err == nil || fault {
		c.sentReset(string(resetType), err)
	}
	return t, err
}

func (c *Client) sendReset(ctx context.Context, system *computerSystem, change powerChange, resetType redfish.ResetType) error {
	t, err := c.postReset(ctx, system, resetType)
	if _, fault := errors.AsType[*Error](err); err != nil && !fault {
		return err
	}
	if err == nil || resetType == button && !isInvalidRequest(err) && !responseOf(err).busy {
		c.cache.pendingPower = pendingPower{state: change.done[0], until: time.Now().Add(powerLag)}
	}
	if err != nil {
		return err
	}
	_, err = c.awaitTask(ctx, t, func() (bool, error) {
		system, err := c.system(ctx)
		return err == nil && change.isDone(system), err
	})
	if isRejected(err) {
		c.cache.pendingPower = pendingPower{}
	}
	return err
}

// powerLag is how long a BMC may take to show that the power has changed.
const powerLag = time.Minute

// pendingPower is the power state that a reset has asked for, and that the BMC has
// not reported yet. Until it does, the state that it reports may be stale.
type pendingPower struct {
	state redfish.PowerState
	until time.Time
}

func (p *pendingPower) active() bool { return time.Now().Before(p.until) }

func (p *pendingPower) observe(state redfish.PowerState) {
	if state == p.state || state == redfish.PoweringOnPowerState && p.state == redfish.OnPowerState {
		*p = pendingPower{}
	}
}

// settledSystem reads the system, and waits out a stale Off after a power-on.
// Acting on that Off would boot the server twice, or leave it running.
func (c *Client) settledSystem(ctx context.Context) (*computerSystem, error) {
	return c.awaitSystem(ctx, powerLag, func(*computerSystem) bool {
		return c.cache.pendingPower.state != redfish.OnPowerState || !c.cache.pendingPower.active()
	})
}
