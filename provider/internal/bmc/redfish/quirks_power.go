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
	// busyWait covers BMCs that refuse a write for some time after a change of power.
	busyWait = 40 * time.Second
	// resetAttempts bounds the tries of a reset whose refusal gives no reason.
	resetAttempts = 8

	button = redfish.PushPowerButtonResetType
)

type resetAction struct {
	Target  link      `json:"target"`
	Allowed resetList `json:"ResetType@Redfish.AllowableValues"`
	Info    link      `json:"@Redfish.ActionInfo"`
}

// resetList has the reset types that a BMC lists.
type resetList []redfish.ResetType

// has looks only at the start of each value, since one firmware runs two together.
func (r resetList) has(resetType redfish.ResetType) bool {
	return slices.ContainsFunc(r, func(value redfish.ResetType) bool {
		return strings.HasPrefix(strings.ToLower(string(value)), strings.ToLower(string(resetType)))
	})
}

// powerChange is a purpose for which a server is reset.
type powerChange struct {
	// types serve the purpose, the best first.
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
// there. A BMC may refuse one because that has just come about, or because it is
// still busy with the last, so a refusal leads to another look and another try.
func (c *Client) reset(ctx context.Context, change powerChange) error {
	system, err := c.systemOnceStarted(ctx)
	if err != nil || change.isDone(system) {
		return err
	}
	types, err := c.resetTypes(ctx, system.Actions.Reset, change)
	if err != nil {
		return err
	}
	refusals, unlisted := 0, len(system.Actions.Reset.Allowed) == 0 && system.Actions.Reset.Info == ""
	return whileBusy(ctx, busyWait, func() (again bool, err error) {
		if system, err = c.awaitReadiness(ctx, system, change, types[0]); err != nil || change.isDone(system) {
			return false, err
		}
		err = c.sendReset(ctx, system, change, types[0])
		system = nil
		switch refusal := refusalOf(err); {
		case refusal.busy:
			return true, err
		case refusal.unsupported:
			types = types[1:]
			return len(types) > 0, err
		case types[0] == button && !refusedForm(err):
			// The press may have happened all the same.
			return false, err
		}
		refusals++
		// A BMC that lists nothing may know a power-on only by its other name.
		if unlisted && change.starts() && refusals == resetAttempts/2 && len(types) > 1 && refusedForm(err) {
			types = types[1:]
		}
		return hasStatus(err, http.StatusBadRequest, http.StatusInternalServerError) && refusals < resetAttempts, err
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
	if _, err := c.get(ctx, string(action.Info), &info); err != nil && !dispensable(err) {
		return nil, err
	}
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			allowed = slices.Concat(allowed, parameter.AllowableValues)
		}
	}
	return allowed, nil
}

// awaitReadiness returns the system in a state in which the reset does what it
// should. last is the system as it was just read, or nil.
func (c *Client) awaitReadiness(ctx context.Context, last *computerSystem, change powerChange, resetType redfish.ResetType) (*computerSystem, error) {
	ready := func(system *computerSystem) bool {
		state := system.PowerState
		if resetType == button {
			return change.isDone(system) || !c.memory.expected.open() && (state == redfish.OnPowerState || state == redfish.OffPowerState)
		}
		// A power-on that overtakes a power-off is lost.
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

func (c *Client) sendReset(ctx context.Context, system *computerSystem, change powerChange, resetType redfish.ResetType) error {
	target := cmp.Or(string(system.Actions.Reset.Target), strings.TrimRight(c.systemPath, "/")+"/Actions/ComputerSystem.Reset")
	t, err := c.write(ctx, http.MethodPost, target, system.version, map[string]redfish.ResetType{"ResetType": resetType})
	if _, fault := errors.AsType[*Error](err); err != nil && !fault {
		return err
	}
	c.sentReset(string(resetType), err)
	if err == nil || resetType == button && !refusedForm(err) && !refusalOf(err).busy {
		c.memory.expected = expectation{state: change.done[0], until: time.Now().Add(powerLag)}
	}
	if err != nil {
		return err
	}
	_, err = c.follow(ctx, t, func() (bool, error) {
		system, err := c.system(ctx)
		return err == nil && change.isDone(system), err
	})
	if isRejected(err) {
		c.memory.expected = expectation{}
	}
	return err
}
