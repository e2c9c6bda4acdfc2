package fakebmc

// ModeScope says which boots get the mode that the BMC shows. The others get Config.BootMode.
type ModeScope int

// The scopes of the boot mode.
const (
	// EveryBoot is a mode that is a setting of the firmware.
	EveryBoot ModeScope = iota
	// OverrideBoots is all that Redfish promises.
	OverrideBoots
	// NoBoot is firmware that ignores its BMC.
	NoBoot
)

// StartedIn returns the mode of the last boot: UEFI or Legacy.
func (b *BMC) StartedIn() string { return read(b, func() string { return b.startedIn }) }

// modeOfBoot returns the mode of a boot with the override in effect.
func (b *BMC) modeOfBoot() string {
	overridden := b.override.Enabled != disabled && b.override.Target != noTarget
	if scope := b.config.ModeScope; scope == EveryBoot || scope == OverrideBoots && overridden {
		return b.bootMode
	}
	return b.config.BootMode
}
