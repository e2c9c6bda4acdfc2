package redfish

import (
	"context"
	"errors"
	"net/http"

	"github.com/stmcginnis/gofish/redfish"
)

// Guard decides whether a command may go on with the server that the BMC turns
// out to have. It is asked as the command begins, since the state of the wrong
// server would mislead it too, and again before each write. An error stops the command.
type Guard func(ctx context.Context, server *Client, writing bool) error

// IsOff reports whether the server was seen off. One that is changing state is not.
func (s System) IsOff() bool { return s.PowerState == string(redfish.OffPowerState) }

// Address returns the address that the client was made for.
func (c *Client) Address() string {
	address := c.transport.grant.Address()
	return address.String()
}

// Identify reads the server afresh, and takes nothing from an earlier answer.
func (c *Client) Identify(ctx context.Context, withNICs bool) (System, error) {
	system, err := c.system(ctx)
	if err != nil {
		return System{}, err
	}
	found := c.describe(system)
	if withNICs {
		c.memory.nics = nil
		err = c.addInterfaces(ctx, system.interfaces(), &found)
	}
	return found, err
}

// vet asks the guard about a write. A read of the guard's that the BMC refuses
// must not pass for a refusal of the write, which would be tried in another form.
func (c *Client) vet(ctx context.Context) error {
	err := c.guard(ctx, c, true)
	if failure, ok := errors.AsType[*Error](err); ok && failure.status != http.StatusUnauthorized {
		failure.refusal = refusal{}
	}
	return err
}
