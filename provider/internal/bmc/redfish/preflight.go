package redfish

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/redfish"
)

// overrideAndPowerProblem says what the BMC lacks for a boot from one of the targets, or returns "".
// A property with no list of allowable values is assumed to allow them all.
func (c *Client) overrideAndPowerProblem(ctx context.Context, system *computerSystem, targets []redfish.BootSourceOverrideTarget) (string, error) {
	var missing []string
	if boot, err := c.allowedBoot(ctx, system, targets); err != nil {
		return "", err
	} else if !boot.allowsBootFrom(targets) {
		missing = append(missing, "no override to the boot target "+string(targets[0]))
	}

	power, err := c.powerProblems(ctx, system)
	if missing = append(missing, power...); err != nil {
		return "", err
	}
	if len(missing) == 0 {
		return "", nil
	}
	return fmt.Sprintf("The server cannot be provisioned: its BMC at %s shows %s. "+
		"Check the server's firmware settings and the BMC's version, and that the address picks the right system",
		c.transport.origin, strings.Join(missing, " and ")), nil
}

// powerProblems says what the BMC lacks to switch the server on and off.
func (c *Client) powerProblems(ctx context.Context, system *computerSystem) (missing []string, err error) {
	action := system.Actions.Reset
	if action.Target == "" && action.Info == "" && len(action.Allowed) == 0 {
		missing = append(missing, "no reset action (ComputerSystem.Reset)")
	}
	allowed, err := c.allowedResets(ctx, action, powerOn.types[0], forceOff.types[0])
	if err != nil {
		return nil, err
	}
	if !allowed.canMake(powerOn) {
		missing = append(missing, "no reset action that powers it on (On, ForceOn or PushPowerButton)")
	}
	if !allowed.canMake(forceOff) {
		missing = append(missing, "no reset action that powers it off (ForceOff, GracefulShutdown or PushPowerButton)")
	}

	if !slices.Contains(powerStates, system.PowerState) {
		missing = append(missing, "no power state (PowerState is neither On nor Off)")
	}
	return missing, nil
}

// allowedBoot also reads the settings object, unless the system lists one of the targets.
func (c *Client) allowedBoot(ctx context.Context, system *computerSystem, targets []redfish.BootSourceOverrideTarget) (bootProperty, error) {
	boot := system.Boot
	if uri := string(system.Settings.SettingsObject); uri != "" && (len(boot.AllowedTargets) == 0 || !boot.allowsBootFrom(targets)) {
		var settings struct{ Boot bootProperty }
		if _, err := c.get(ctx, uri, &settings); err != nil && !isIgnorable(err) {
			return boot, err
		}
		boot.hasOverride = boot.hasOverride || settings.Boot.hasOverride
		boot.AllowedTargets = slices.Concat(boot.AllowedTargets, settings.Boot.AllowedTargets)
		boot.AllowedEnabled = slices.Concat(boot.AllowedEnabled, settings.Boot.AllowedEnabled)
	}
	return boot, nil
}

func (b bootProperty) allowsBootFrom(targets []redfish.BootSourceOverrideTarget) bool {
	listed := slices.ContainsFunc(targets, func(target redfish.BootSourceOverrideTarget) bool { return allows(b.AllowedTargets, target) })
	return b.hasOverride && listed && (allows(b.AllowedEnabled, once) || allows(b.AllowedEnabled, continuous))
}

// canMake reports whether the list has a reset type for the change, or is empty.
func (r resetList) canMake(change powerChange) bool {
	return len(r) == 0 || slices.ContainsFunc(change.types, r.has) || r.has(button)
}
