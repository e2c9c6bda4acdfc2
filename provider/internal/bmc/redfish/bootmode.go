package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stmcginnis/gofish/redfish"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// ErrModeNotKept means that the server would not start its disk in the mode that was asked for.
// It is no *Error, since another try would change nothing.
var ErrModeNotKept = errors.New("the BMC does not keep the boot mode beyond one boot")

const modeRemedy = "Remove spec.bootMode, and choose the mode in the server's firmware"

// modeProblem says why the server cannot be given a mode, as far as that shows without a write.
func (c *Client) modeProblem(system *computerSystem, mode infrav1.BootMode, secureBoot *bool) BootProblem {
	var why string
	switch boot := system.Boot; {
	case mode == "":
	case mode == infrav1.BootModeLegacy && secureBoot != nil && *secureBoot:
		why = "the server has Secure Boot on, which needs UEFI. Turn that off, or change spec.bootMode"
	case boot.hasMode(mode):
	case !allows(boot.AllowedModes, redfish.BootSourceOverrideMode(mode)):
		why = fmt.Sprintf("the BMC at %s does not list that mode. %s", c.transport.origin, modeRemedy)
	// A settings object may have the property, which only a write shows.
	case !boot.showsMode && system.Settings.SettingsObject == "":
		why = fmt.Sprintf("the BMC at %s has no BootSourceOverrideMode. %s", c.transport.origin, modeRemedy)
	}
	if why == "" {
		return BootProblem{}
	}
	return BootProblem{Reason: infrav1.BootModeUnavailableReason, Message: fmt.Sprintf("spec.bootMode is %s, but %s", mode, why)}
}

func (o bootOverride) hasMode(mode infrav1.BootMode) bool {
	wanted := redfish.BootSourceOverrideMode(mode)
	return canonical(o.Mode, wanted) == wanted
}

// next returns the override of the next boot, and the resources that may take a change to it, the likelier first.
func (s *bootState) next() (bootOverride, []*resourceRef) {
	onSystem, pending := s.system.Boot.bootOverride, s.pending
	switch {
	case s.settings == nil:
		return onSystem, []*resourceRef{s.system.ref}
	case pending.source() == noTarget:
		onSystem.Mode = cmp.Or(onSystem.Mode, pending.Mode)
		return onSystem, []*resourceRef{s.system.ref, s.settings}
	}
	pending.Mode = cmp.Or(pending.Mode, onSystem.Mode)
	return pending, []*resourceRef{s.settings, s.system.ref}
}

// SetBootMode gives the override that has just been set a mode. It writes only if the BMC shows
// another, because on some any write of the mode turns Secure Boot off. An empty mode does nothing.
//
// A mode that is accepted need not be shown: some BMCs apply it by a job during the next boot.
// The inspector's report tells whether the server has it.
func (c *Client) SetBootMode(ctx context.Context, mode infrav1.BootMode) error {
	if mode == "" {
		return nil
	}
	err := c.changeBoot(ctx, func(current *bootState) error { return c.setMode(ctx, current, mode) })
	if failure, ok := errors.AsType[*Error](err); ok && isInvalidRequest(err) {
		return (&Error{
			Reason: infrav1.BootModeUnavailableReason, Message: fmt.Sprintf(
				"spec.bootMode is %s, but the BMC at %s refuses that mode (HTTP %d). %s", mode, c.transport.origin, failure.status, modeRemedy),
		}).withBMCText(failure.bmcText)
	}
	return err
}

func (c *Client) setMode(ctx context.Context, current *bootState, mode infrav1.BootMode) (refusal error) {
	override, resources := current.next()
	if override.hasMode(mode) {
		return nil
	}
	// Some BMCs drop an override that is not repeated with the mode.
	if c.cache.unconfirmed.source() != noTarget {
		override = c.cache.unconfirmed
	}
	override.Mode = canonical(redfish.BootSourceOverrideMode(mode), current.system.Boot.AllowedModes...)
	accepted := false
	for _, to := range resources {
		t, err := c.patchBoot(ctx, to, override)
		if err == nil {
			_, err = c.awaitTask(ctx, t, nil)
		}
		if isInvalidRequest(err) {
			refusal = cmp.Or(refusal, err)
			continue
		} else if err != nil {
			return err
		}
		accepted = true
		shown, err := poll(ctx, confirmTimeout, func() (bool, error) {
			after, err := c.bootState(ctx)
			if err != nil {
				return false, err
			}
			next, _ := after.next()
			return next.hasMode(mode), nil
		})
		if shown || err != nil {
			return err
		}
	}
	if accepted {
		return nil
	}
	return refusal
}

// KeepBootMode has the server start its disk in a mode from now on. Redfish promises the mode only
// for a boot by override, so it sets a lasting override to the disk. A BMC that has no such override
// is believed if it still shows the mode, after the inspector's override has been used up.
func (c *Client) KeepBootMode(ctx context.Context, mode infrav1.BootMode) error {
	lasting := false
	err := c.changeBoot(ctx, func(current *bootState) error {
		boot := current.system.Boot
		next, _ := current.next()
		if lasting = next.source() == disk && canonical(next.Enabled, continuous) == continuous; lasting {
			return nil
		}
		if allows(boot.AllowedEnabled, continuous) && allows(boot.AllowedTargets, disk) {
			variant := bootOverride{Enabled: continuous, Target: canonical(disk, boot.AllowedTargets...)}
			g := overrideGoal{variants: []bootOverride{variant}, sources: []redfish.BootSourceOverrideTarget{disk}, trustAccept: true}
			err := g.ignoreUnconfirmed(c.setOverride(ctx, current, g))
			if lasting = err == nil; !isInvalidRequest(err) {
				return err
			}
		}
		if !next.hasMode(mode) {
			return ErrModeNotKept
		}
		return nil
	})
	if err != nil || !lasting {
		return err
	}
	err = c.changeBoot(ctx, func(current *bootState) error { return c.setMode(ctx, current, mode) })
	if isInvalidRequest(err) {
		return ErrModeNotKept
	}
	return err
}

// ClearInspectorOverride is ClearBootOverride, but leaves the override of KeepBootMode.
func (c *Client) ClearInspectorOverride(ctx context.Context) error {
	current, err := c.bootState(ctx)
	if err != nil {
		return err
	}
	if next, _ := current.next(); !next.bootsInspector() && !c.cache.unconfirmed.bootsInspector() {
		return nil
	}
	return c.ClearBootOverride(ctx)
}
