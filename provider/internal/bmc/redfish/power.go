package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stmcginnis/gofish/redfish"
)

// GracePeriod is how long an OS has to shut down before its power is cut.
const GracePeriod = 90 * time.Second

// ErrOverrideKept means that PowerDown turned the server off, but could not clear its override.
var ErrOverrideKept = errors.New("its boot override could not be cleared")

// IsOff reports whether the server is off. One that is changing state is not.
func (c *Client) IsOff(ctx context.Context) (bool, error) {
	system, err := c.settledSystem(ctx)
	return err == nil && isOff(system), err
}

// awaitSystem returns the system once ready accepts it or limit has passed.
func (c *Client) awaitSystem(ctx context.Context, limit time.Duration, ready func(*computerSystem) bool) (system *computerSystem, err error) {
	_, err = poll(ctx, limit, func() (_ bool, err error) {
		system, err = c.system(ctx)
		return err == nil && ready(system), err
	})
	return system, err
}

func isOff(system *computerSystem) bool { return system.PowerState == redfish.OffPowerState }

// PowerOn starts the server, unless it is running or starting.
func (c *Client) PowerOn(ctx context.Context) error {
	err := c.reset(ctx, powerOn)
	// A boot uses up a one-time override, even one that the BMC never reported.
	if err == nil && !c.cache.unconfirmed.keepsBootingInspector() {
		c.cache.unconfirmed = bootOverride{}
	}
	return err
}

// ForceOff cuts the power, and returns once the BMC shows the server as off.
func (c *Client) ForceOff(ctx context.Context) error {
	if err := c.resetIfHung(ctx); err != nil {
		return err
	}
	if err := c.reset(ctx, forceOff); err != nil {
		return err
	}
	system, err := c.awaitSystem(ctx, powerLag, isOff)
	if err != nil || isOff(system) {
		return err
	}
	return queryFailed("The BMC at %s accepted a power-off, but after %s its power state is still %s. Check the BMC's log",
		c.transport.origin, powerLag, cmp.Or(c.transport.sanitize(string(system.PowerState)), "unknown"))
}

// Shutdown asks the OS to power off, and cuts the power if it has not done so
// by forceAt, or if the BMC has no way to ask.
func (c *Client) Shutdown(ctx context.Context, forceAt time.Time) error {
	if time.Now().Before(forceAt) {
		switch err := c.reset(ctx, shutDown); {
		case err == nil:
			if system, err := c.awaitSystem(ctx, time.Until(forceAt), isOff); err != nil || isOff(system) {
				return err
			}
		case !isInvalidRequest(err):
			return err
		}
	}
	return c.ForceOff(ctx)
}

// PowerDown clears the boot override and turns the server off, for a release.
// The OS has until forceAt to shut down.
func (c *Client) PowerDown(ctx context.Context, forceAt time.Time) error {
	rejected := func(err error) bool { return isRejected(err) || isForbidden(err) }
	clearErr := c.ClearBootOverride(ctx)
	if clearErr != nil && !rejected(clearErr) {
		return clearErr
	}
	err := c.Shutdown(ctx, forceAt)
	if err == nil {
		// The wait is long enough for another server to have taken this address.
		err = c.guard(ctx, c, false)
	}
	if err != nil || clearErr == nil {
		return err
	}
	// Some BMCs lock the boot settings while the server starts.
	if err = c.ClearBootOverride(ctx); rejected(err) {
		// err is not wrapped, or the worker would record the BMC as failing.
		return fmt.Errorf("%w. %s", ErrOverrideKept, err.Error())
	}
	return err
}
