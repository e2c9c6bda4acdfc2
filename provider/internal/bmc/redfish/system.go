package redfish

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"

	"github.com/stmcginnis/gofish/redfish"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// System is what a probe learns about a server.
type System struct {
	PowerState string
	Details    infrav1.HardwareDetails
	IPs        []netip.Addr
	// NICsUnknown means that the BMC would not list the interfaces this time,
	// so that Details.MACAddresses and IPs say nothing.
	NICsUnknown bool
	// NetworkBootProblem says what the BMC lacks for a network boot, if anything.
	NetworkBootProblem string
}

var powerStates = []redfish.PowerState{
	redfish.OnPowerState, redfish.OffPowerState, redfish.PoweringOnPowerState, redfish.PoweringOffPowerState, redfish.PausedPowerState,
}

// computerSystem is the part of the Redfish resource that the provider uses.
// Drafts of Redfish, which some BMCs still follow, had Power for PowerState and
// the interfaces under Links.
type computerSystem struct {
	Manufacturer, Model, SerialNumber, SKU, UUID string

	PowerState, Power  redfish.PowerState
	Status             struct{ Health, HealthRollup, State string }
	EthernetInterfaces link
	Links              struct{ EthernetInterfaces link }
	Boot               bootProperty
	Settings           struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions            struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}

	version *version
}

// system reads the ComputerSystem afresh.
func (c *Client) system(ctx context.Context) (*computerSystem, error) {
	if c.systemPath == "" && c.systemID != "" {
		// The collection is needed only if the BMC spells the path otherwise.
		if system, err := c.readSystem(ctx, c.prefix+systemsPath+"/"+c.systemID); !hasStatus(err, http.StatusNotFound) {
			return system, err
		}
	}
	path := c.systemPath
	if path == "" {
		var err error
		if path, err = c.findSystem(ctx); err != nil {
			return nil, err
		}
	}
	return c.readSystem(ctx, path)
}

func (c *Client) readSystem(ctx context.Context, path string) (*computerSystem, error) {
	system := &computerSystem{}
	var err error
	if system.version, err = c.get(ctx, path, system); err != nil {
		return nil, err
	}
	system.PowerState = spelled(cmp.Or(system.PowerState, system.Power), powerStates...)
	if system.PowerState == "" && system.Actions.Reset.Target == "" {
		return nil, queryFailed("%s on the BMC at %s has neither a power state nor a reset action. Point the address at a ComputerSystem",
			c.transport.shownPath(path), c.transport.origin)
	}
	c.systemPath = path
	c.memory.expected.saw(system.PowerState)
	return system, nil
}

// probe reads the server's state and identity.
func (c *Client) probe(ctx context.Context) (System, error) {
	system, err := c.system(ctx)
	if err != nil {
		return System{}, err
	}
	found := c.describe(system)
	if server := [2]string{found.Details.SerialNumber, found.Details.UUID}; c.memory.server != server {
		c.memory.nics, c.memory.server = nil, server
	}
	if found.NetworkBootProblem, err = c.unbootable(ctx, system); err != nil {
		return System{}, err
	}
	err = c.addInterfaces(ctx, system.interfaces(), &found)
	return found, err
}

func (s *computerSystem) interfaces() link {
	return cmp.Or(s.EthernetInterfaces, s.Links.EthernetInterfaces)
}

// describe returns what the system says of itself, without its interfaces.
func (c *Client) describe(system *computerSystem) System {
	shown := c.transport.shown
	return System{
		PowerState: shown(string(system.PowerState)),
		Details: infrav1.HardwareDetails{
			Manufacturer: shown(system.Manufacturer),
			Model:        shown(system.Model),
			SerialNumber: shown(system.SerialNumber),
			UUID:         shown(system.UUID),
			SKU:          shown(system.SKU),
			Status: infrav1.HardwareStatus{
				Health:       shown(system.Status.Health),
				HealthRollup: shown(system.Status.HealthRollup),
				State:        shown(system.Status.State),
			},
		},
	}
}
