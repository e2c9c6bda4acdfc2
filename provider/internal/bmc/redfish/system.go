package redfish

import (
	"cmp"
	"context"
	"encoding/json"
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
	// so that Details.MACAddresses and IPs must be ignored.
	NICsUnknown bool
	// BootProblem says what keeps the server from booting by the host's plan, if anything.
	BootProblem BootProblem
	// SecureBoot is nil if the BMC does not say.
	SecureBoot *bool
}

// IsOff reports whether the server was seen off. One that is changing state is not.
func (s System) IsOff() bool { return s.PowerState == string(redfish.OffPowerState) }

var powerStates = []redfish.PowerState{
	redfish.OnPowerState, redfish.OffPowerState, redfish.PoweringOnPowerState, redfish.PoweringOffPowerState, redfish.PausedPowerState,
}

// systemFields is gofish's ComputerSystem without its UnmarshalJSON, which fails
// the whole resource on one mistyped property.
type systemFields redfish.ComputerSystem

// computerSystem adds the links and allowable values that gofish keeps private or drops.
type computerSystem struct {
	systemFields
	Boot                     bootProperty
	EthernetInterfaces       link
	VirtualMedia, SecureBoot link
	Settings                 struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions                  struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}

	// Drafts of Redfish, which some BMCs still follow, had Power and Links.EthernetInterfaces.
	Power redfish.PowerState
	Links struct {
		EthernetInterfaces link
		ManagedBy          []link
	}

	// These hide the fields of gofish's type in which a mistyped value stops decoding.
	HostedServices, KeyManagement, RawData json.RawMessage

	ref *resourceRef
}

// system reads the ComputerSystem again.
func (c *Client) system(ctx context.Context) (*computerSystem, error) {
	if c.systemPath != "" {
		return c.readSystem(ctx, c.systemPath)
	}
	if c.systemID != "" {
		// The collection is needed only if the BMC spells the path otherwise.
		if system, err := c.readSystem(ctx, c.prefix+systemsPath+"/"+c.systemID); !hasStatus(err, http.StatusNotFound) {
			return system, err
		}
	}
	path, err := c.findSystem(ctx)
	if err != nil {
		return nil, err
	}
	return c.readSystem(ctx, path)
}

func (c *Client) readSystem(ctx context.Context, path string) (*computerSystem, error) {
	system := &computerSystem{}
	var err error
	if system.ref, err = c.get(ctx, path, system); err != nil {
		return nil, err
	}
	system.PowerState = canonical(cmp.Or(system.PowerState, system.Power), powerStates...)
	if system.PowerState == "" && system.Actions.Reset.Target == "" {
		return nil, queryFailed("%s on the BMC at %s has neither a power state nor a reset action. Point the address at a ComputerSystem",
			c.transport.sanitizePath(path), c.transport.origin)
	}
	c.systemPath = path
	c.cache.pendingPower.observe(system.PowerState)
	return system, nil
}

// probe reads the server's state and identity.
func (c *Client) probe(ctx context.Context) (System, error) {
	system, err := c.system(ctx)
	if err != nil {
		return System{}, err
	}
	found := c.describe(system)
	if server := [2]string{found.Details.SerialNumber, found.Details.UUID}; c.cache.server != server {
		c.cache.nics, c.cache.server = nil, server
	}
	if found.SecureBoot, found.BootProblem, err = c.assessBoot(ctx, system, c.cache.plan); err != nil {
		return System{}, err
	}
	err = c.addInterfaces(ctx, system.interfaces(), &found)
	return found, err
}

func (s *computerSystem) interfaces() link {
	return cmp.Or(s.EthernetInterfaces, s.Links.EthernetInterfaces)
}

// describe returns the state and identity of the system, without its interfaces.
func (c *Client) describe(system *computerSystem) System {
	sanitize := c.transport.sanitize
	return System{
		PowerState: sanitize(string(system.PowerState)),
		Details: infrav1.HardwareDetails{
			Manufacturer: sanitize(system.Manufacturer),
			Model:        sanitize(system.Model),
			SerialNumber: sanitize(system.SerialNumber),
			UUID:         sanitize(system.UUID),
			SKU:          sanitize(system.SKU),
			Status: infrav1.HardwareStatus{
				Health:       sanitize(string(system.Status.Health)),
				HealthRollup: sanitize(string(system.Status.HealthRollup)),
				State:        sanitize(string(system.Status.State)),
			},
		},
	}
}

// Identify reads the server, and uses nothing from the cache.
func (c *Client) Identify(ctx context.Context, withNICs bool) (System, error) {
	system, err := c.system(ctx)
	if err != nil {
		return System{}, err
	}
	found := c.describe(system)
	if withNICs {
		c.cache.nics = nil
		err = c.addInterfaces(ctx, system.interfaces(), &found)
	}
	return found, err
}
