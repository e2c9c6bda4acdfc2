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

// ErrOverrideKept is a PowerDown in which the server did power off.
var ErrOverrideKept = errors.New("its boot override could not be cleared")

// powerLag is how long a BMC may take to show that the power has changed.
const powerLag = time.Minute

// expectation is a power state that a reset has asked for, and that the BMC has
// yet to show. Until then what it shows may be stale.
type expectation struct {
	state redfish.PowerState
	until time.Time
}

func (e *expectation) open() bool { return time.Now().Before(e.until) }

func (e *expectation) saw(state redfish.PowerState) {
	if state == e.state || state == redfish.PoweringOnPowerState && e.state == redfish.OnPowerState {
		*e = expectation{}
	}
}

// IsOff reports whether the server is off. One that is changing state is not.
func (c *Client) IsOff(ctx context.Context) (bool, error) {
	system, err := c.systemOnceStarted(ctx)
	return err == nil && system.PowerState == redfish.OffPowerState, err
}

// systemOnceStarted reads the system, but does not believe an Off that comes
// soon after a power-on. That would boot the server twice, or leave it running.
func (c *Client) systemOnceStarted(ctx context.Context) (*computerSystem, error) {
	return c.awaitSystem(ctx, powerLag, func(*computerSystem) bool {
		return c.memory.expected.state != redfish.OnPowerState || !c.memory.expected.open()
	})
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
	// The start uses up a one-time override, shown or not.
	if err == nil && !c.memory.unseen.keepsNetworkBooting() {
		c.memory.unseen = bootOverride{}
	}
	return err
}

// ForceOff cuts the power, and returns once the BMC shows the server as off.
func (c *Client) ForceOff(ctx context.Context) error {
	if err := c.reset(ctx, forceOff); err != nil {
		return err
	}
	system, err := c.awaitSystem(ctx, powerLag, isOff)
	if err != nil || isOff(system) {
		return err
	}
	return queryFailed("The BMC at %s accepted a power-off, but after %s its power state is still %s. Check the BMC's log",
		c.transport.origin, powerLag, cmp.Or(c.transport.shown(string(system.PowerState)), "unknown"))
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
		case !refusedForm(err):
			return err
		}
	}
	return c.ForceOff(ctx)
}

// PowerDown leaves a server as a release should: with no boot override, and off.
// Its OS has until forceAt to shut down.
func (c *Client) PowerDown(ctx context.Context, forceAt time.Time) error {
	turnedDown := func(err error) bool { return isRejected(err) || isForbidden(err) }
	clearErr := c.ClearBootOverride(ctx)
	if clearErr != nil && !turnedDown(clearErr) {
		return clearErr
	}
	err := c.Shutdown(ctx, forceAt)
	if err == nil {
		// The wait is long, and the Off at its end may be another server's.
		err = c.guard(ctx, c, false)
	}
	if err != nil || clearErr == nil {
		return err
	}
	// Some BMCs lock the boot settings while the server starts.
	if err = c.ClearBootOverride(ctx); turnedDown(err) {
		return fmt.Errorf("%w. %s", ErrOverrideKept, err.Error())
	}
	return err
}
