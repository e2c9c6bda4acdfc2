package bmc

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/stmcginnis/gofish/redfish"
)

const (
	// powerLag is how long a BMC may take to show that a forced power-off is done.
	powerLag = time.Minute
	// resetAttempts covers BMCs that refuse a reset for some seconds after the last.
	resetAttempts = 8
)

// IsOff reports whether the server is off. One that is changing state is not.
func (c *Client) IsOff(ctx context.Context) (bool, error) {
	system, err := c.system(ctx)
	return err == nil && system.PowerState == redfish.OffPowerState, err
}

// PowerOn starts the server, unless it is running or starting.
func (c *Client) PowerOn(ctx context.Context) error {
	return c.reset(ctx, redfish.OnResetType, redfish.OnPowerState, redfish.PoweringOnPowerState)
}

// ForceOff cuts the power, and returns once the BMC shows the server as off.
func (c *Client) ForceOff(ctx context.Context) error {
	if err := c.reset(ctx, redfish.ForceOffResetType, redfish.OffPowerState, redfish.OffPowerState); err != nil {
		return err
	}
	off, err := c.awaitOff(ctx, time.Now().Add(powerLag))
	if err == nil && !off {
		return queryFailed("The BMC at %s accepted a power-off, but the server is still on after %s. Check the BMC's log",
			c.transport.origin, powerLag)
	}
	return err
}

// Shutdown asks the OS to power off, and cuts the power if it has not done so
// by forceAt, or if the BMC has no way to ask.
func (c *Client) Shutdown(ctx context.Context, forceAt time.Time) error {
	if time.Now().Before(forceAt) {
		err := c.reset(ctx, redfish.GracefulShutdownResetType, redfish.OffPowerState, redfish.PoweringOffPowerState)
		off := false
		if err == nil {
			off, err = c.awaitOff(ctx, forceAt)
		}
		if off || err != nil && !hasStatus(err, http.StatusBadRequest, http.StatusNotImplemented) {
			return err
		}
	}
	return c.ForceOff(ctx)
}

// reset sends a reset unless the server is in the wanted state or on its way
// there. A BMC may refuse one because that has just come about, or because it is
// still busy with the last, so a refusal leads to another look and another try.
func (c *Client) reset(ctx context.Context, resetType redfish.ResetType, wanted, underWay redfish.PowerState) error {
	var pace pacer
	for attempt := 1; ; attempt++ {
		system, err := c.system(ctx)
		if err != nil || system.PowerState == wanted || system.PowerState == underWay {
			return err
		}
		target := cmp.Or(system.Actions.Reset.Target, strings.TrimRight(c.systemPath, "/")+"/Actions/ComputerSystem.Reset")
		_, _, err = c.request(http.MethodPost, target, map[string]redfish.ResetType{"ResetType": resetType}, nil)
		if _, fault := errors.AsType[*Error](err); err == nil || fault {
			c.sentReset(string(resetType), err)
		}
		if !hasStatus(err, http.StatusConflict, http.StatusBadRequest) || attempt == resetAttempts {
			return err
		}
		if interrupted := pace.wait(ctx); interrupted != nil {
			return interrupted
		}
	}
}

// awaitOff polls until the server is off or the deadline has passed.
func (c *Client) awaitOff(ctx context.Context, deadline time.Time) (bool, error) {
	var pace pacer
	for {
		off, err := c.IsOff(ctx)
		if off || err != nil || time.Now().After(deadline) {
			return off, err
		}
		if err := pace.wait(ctx); err != nil {
			return false, err
		}
	}
}
