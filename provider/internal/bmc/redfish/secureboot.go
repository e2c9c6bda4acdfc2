package redfish

import (
	"context"

	"github.com/stmcginnis/gofish/redfish"
)

// secureBoot reports whether the server's next boot will check signatures. It returns nil if the BMC does not say.
func (c *Client) secureBoot(ctx context.Context, system *computerSystem) (*bool, error) {
	if system.SecureBoot == "" {
		return nil, nil
	}
	var resource struct {
		// A mistyped value must count as none, and not as false.
		SecureBootEnable      any
		SecureBootCurrentBoot redfish.SecureBootCurrentBootType
		SecureBootMode        redfish.SecureBootModeType
	}
	if _, err := c.get(ctx, string(system.SecureBoot), &resource); err != nil {
		// A server in legacy mode has the link, and an error behind it.
		if isIgnorable(err) {
			err = nil
		}
		return nil, err
	}
	const enabled, notEnabled = redfish.EnabledSecureBootCurrentBootType, redfish.DisabledSecureBootCurrentBootType
	on, known := resource.SecureBootEnable.(bool)
	if current := canonical(resource.SecureBootCurrentBoot, enabled, notEnabled); !known {
		on, known = current == enabled, current == enabled || current == notEnabled
	}
	if !known {
		return nil, nil
	}
	// In these modes the firmware has no platform key, and starts anything.
	const setup, audit = redfish.SetupModeSecureBootModeType, redfish.AuditModeSecureBootModeType
	mode := canonical(resource.SecureBootMode, setup, audit)
	return new(on && mode != setup && mode != audit), nil
}
