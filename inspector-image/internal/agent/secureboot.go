package agent

import "github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"

// secureBoot returns what the report says of Secure Boot, which is nil if that is not known.
func (a Agent) secureBoot(bootMode string) *bool {
	if bootMode == hardware.BIOS {
		return new(false)
	}
	if a.Firmware == nil {
		return nil
	}
	on, err := withTimeout(func() (bool, error) {
		variables, err := a.Firmware()
		if err != nil {
			return false, err
		}
		return variables.SecureBoot()
	})
	if err != nil {
		a.Logf("warning: cannot tell whether Secure Boot is on: %v", err)
		return nil
	}
	if on {
		a.Logf("Secure Boot is on")
	}
	return &on
}
