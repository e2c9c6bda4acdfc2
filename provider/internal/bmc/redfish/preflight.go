package redfish

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// CheckNetworkBoot reads whether the BMC has what a network boot needs, and else
// names what it lacks. A boot begins by cutting the power, so this comes first.
func (c *Client) CheckNetworkBoot(ctx context.Context) error {
	system, err := c.system(ctx)
	if err != nil {
		return err
	}
	why, err := c.unbootable(ctx, system)
	if why != "" {
		return queryFailed("%s", why)
	}
	return err
}

// unbootable says why the server cannot be booted from the network, if it cannot.
// A BMC that has a property, and lists no values for it, is taken to offer them all.
func (c *Client) unbootable(ctx context.Context, system *computerSystem) (string, error) {
	var lacks []string
	if pxe, err := c.offersNetworkBoot(ctx, system); err != nil {
		return "", err
	} else if !pxe {
		lacks = append(lacks, "no override to the boot target Pxe")
	}

	action := system.Actions.Reset
	if action.Target == "" && action.Info == "" && len(action.Allowed) == 0 {
		lacks = append(lacks, "no reset action (ComputerSystem.Reset)")
	}
	allowed, err := c.allowedResets(ctx, action, powerOn.types[0], forceOff.types[0])
	if err != nil {
		return "", err
	}
	if !allowed.permit(powerOn) {
		lacks = append(lacks, "no reset action that powers it on (On, ForceOn or PushPowerButton)")
	}
	if !allowed.permit(forceOff) {
		lacks = append(lacks, "no reset action that powers it off (ForceOff, GracefulShutdown or PushPowerButton)")
	}

	if !slices.Contains(powerStates, system.PowerState) {
		lacks = append(lacks, "no power state (PowerState is neither On nor Off)")
	}
	if len(lacks) == 0 {
		return "", nil
	}
	return fmt.Sprintf("The server cannot be provisioned: its BMC at %s shows %s. "+
		"Check the server's firmware settings and the BMC's version, and that the address picks the right system",
		c.transport.origin, strings.Join(lacks, " and ")), nil
}

// offersNetworkBoot asks the settings object too, unless the system lists Pxe.
func (c *Client) offersNetworkBoot(ctx context.Context, system *computerSystem) (bool, error) {
	boot := system.Boot
	if uri := string(system.Settings.SettingsObject); uri != "" && (len(boot.AllowedTargets) == 0 || !boot.offersNetworkBoot()) {
		var settings struct{ Boot bootProperty }
		if _, err := c.get(ctx, uri, &settings); err != nil && !dispensable(err) {
			return false, err
		}
		boot.hasOverride = boot.hasOverride || settings.Boot.hasOverride
		boot.AllowedTargets = slices.Concat(boot.AllowedTargets, settings.Boot.AllowedTargets)
		boot.AllowedEnabled = slices.Concat(boot.AllowedEnabled, settings.Boot.AllowedEnabled)
	}
	return boot.offersNetworkBoot(), nil
}

func (b bootProperty) offersNetworkBoot() bool {
	return b.hasOverride && offers(b.AllowedTargets, network) && (offers(b.AllowedEnabled, once) || offers(b.AllowedEnabled, continuous))
}

// permit reports whether the list has a way to make the change, or is empty.
func (r resetList) permit(change powerChange) bool {
	return len(r) == 0 || slices.ContainsFunc(change.types, r.has) || r.has(button)
}
