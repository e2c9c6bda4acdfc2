package redfish

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/stmcginnis/gofish/redfish"
)

// How long a BMC may take to report an override: for the first variant that it
// accepts, and for each later one.
const (
	confirmTimeout     = 5 * time.Second
	nextConfirmTimeout = time.Second
)

// bootState is a system together with the settings that wait for its next boot.
type bootState struct {
	system  *computerSystem
	pending bootOverride
	// settings is nil if the system has no settings object.
	settings *resourceRef
}

func (c *Client) bootState(ctx context.Context) (*bootState, error) {
	system, err := c.system(ctx)
	if err != nil {
		return nil, err
	}
	state, uri := &bootState{system: system}, string(system.Settings.SettingsObject)
	if uri == "" {
		return state, nil
	}
	var resource struct{ Boot bootOverride }
	// A settings object may not exist until something is written to it.
	if state.settings, err = c.get(ctx, uri, &resource); isIgnorable(err) {
		state.settings, err = &resourceRef{uri: uri}, nil
	}
	state.pending = resource.Boot
	return state, err
}

func (s *bootState) isSettings(ref *resourceRef) bool {
	return s.settings != nil && ref.uri == s.settings.uri
}

// ignoreIfAlready drops the error of a write that would have changed nothing.
// Some BMCs reject such a write.
func (s *bootState) ignoreIfAlready(source redfish.BootSourceOverrideTarget, err error) error {
	already := overrideGoal{sources: []redfish.BootSourceOverrideTarget{source}}
	if isInvalidRequest(err) && already.metBy(s.system.Boot.bootOverride) && (!s.pending.isReported() || already.metBy(s.pending)) {
		return nil
	}
	return err
}

// overrideGoal describes the override that a caller wants.
type overrideGoal struct {
	// variants are the request bodies to try, the best first.
	variants []bootOverride
	// sources are the boot sources that a BMC may report once it is set.
	sources []redfish.BootSourceOverrideTarget
	// trustAccept means that the BMC need only accept a variant, and not report it.
	trustAccept bool
}

// ignoreUnconfirmed drops the error of a variant that was accepted but not
// reported, if the goal allows that.
func (g overrideGoal) ignoreUnconfirmed(err error) error {
	if g.trustAccept && responseOf(err).unconfirmed {
		return nil
	}
	return err
}

func (g overrideGoal) metBy(o bootOverride) bool {
	return o.isReported() && slices.Contains(g.sources, o.source())
}

// clearVariants returns the ways to clear an override that the BMC allows, the best first.
func clearVariants(boot bootProperty) (variants []bootOverride) {
	for _, variant := range []bootOverride{
		{Enabled: disabled, Target: noTarget}, // The standard way.
		{Enabled: disabled, Target: disk},     // Also right on a BMC that ignores Disabled.
		{Enabled: disabled},
		{Enabled: disabled, Target: boot.Target},
		{Target: noTarget},
	} {
		if (variant.Target == "" || allows(boot.AllowedTargets, variant.Target)) && !slices.Contains(variants, variant) {
			variants = append(variants, variant)
		}
	}
	return variants
}

// setOverride writes to the system. It also writes to the settings object if the
// system rejects or ignores the override, or if a pending override would undo it.
func (c *Client) setOverride(ctx context.Context, before *bootState, g overrideGoal) error {
	after, err := c.tryVariants(ctx, before.system.ref, before.system.Boot.Mode, g)
	if before.settings == nil {
		return err
	}
	onSettings := func(state *bootState) error {
		_, err := c.tryVariants(ctx, state.settings, cmp.Or(before.pending.Mode, before.system.Boot.Mode), g)
		return err
	}
	switch {
	case err == nil && after.settings != nil && after.pending.source() != noTarget && !g.metBy(after.pending):
		if err := onSettings(after); !isInvalidRequest(err) {
			return err
		}
		return nil
	case !isInvalidRequest(err) && !hadNoEffect(err):
		return err
	}
	second := onSettings(before)
	if isInvalidRequest(second) {
		second = err
	}
	// A BMC that keeps settings for the next boot need not report them.
	if responseOf(second).unconfirmed {
		return nil
	}
	return second
}

// tryVariants writes the variants to one resource until the BMC accepts one and
// reports it. Some BMCs reject the boot mode and some require it, so each
// variant is tried without the mode and then with it.
func (c *Client) tryVariants(ctx context.Context, to *resourceRef, mode redfish.BootSourceOverrideMode, g overrideGoal) (*bootState, error) {
	var failure error
	timeout := confirmTimeout
	for _, sentMode := range slices.Compact([]redfish.BootSourceOverrideMode{"", mode}) {
		for _, variant := range g.variants {
			variant.Mode = sentMode
			after, err := c.tryVariant(ctx, to, variant, g, timeout)
			switch {
			case err == nil:
				return after, c.keepMode(ctx, to, variant, mode, after)
			case !isRejected(err) || responseOf(err).busy:
				return nil, err
			case hadNoEffect(err):
				failure, timeout = err, nextConfirmTimeout
			// Prefer a server error to a rejection, so that the caller does not
			// conclude that it has written to the wrong resource.
			case failure == nil, isInvalidRequest(failure) && !isInvalidRequest(err):
				failure = err
			}
			if g.ignoreUnconfirmed(err) == nil {
				break
			}
		}
	}
	return nil, failure
}

// tryVariant writes one variant and reads it back. A BMC may accept it and do
// nothing, although another variant or resource would work.
func (c *Client) tryVariant(ctx context.Context, to *resourceRef, variant bootOverride, g overrideGoal, timeout time.Duration) (after *bootState, err error) {
	t, err := c.patchBoot(ctx, to, variant)
	if err != nil {
		return nil, err
	}
	c.cache.unconfirmed = variant
	shows := func() (bool, error) {
		var err error
		if after, err = c.bootState(ctx); err != nil {
			return false, err
		}
		onSystem := after.system.Boot.bootOverride
		if after.isSettings(to) && after.pending.isReported() {
			return g.metBy(after.pending), nil
		}
		return g.metBy(onSystem) || g.metBy(after.pending) || !onSystem.isReported(), nil
	}
	// Wait for the task to end, because the override may be reported before it is in effect.
	running, err := c.awaitTask(ctx, t, nil)
	if err != nil {
		return nil, err
	}
	done, err := poll(ctx, timeout, shows)
	if done && err == nil {
		c.cache.unconfirmed = bootOverride{}
	}
	if done || running || err != nil {
		return after, err
	}
	failure := noEffect("The BMC at %s accepted a boot override, but does not show it. Check the BMC's log and firmware", c.transport.origin)
	failure.unconfirmed = true
	return nil, failure
}

// keepMode restores the boot mode. Some BMCs switch to legacy boot after an
// override that names no mode.
func (c *Client) keepMode(ctx context.Context, to *resourceRef, variant bootOverride, mode redfish.BootSourceOverrideMode, after *bootState) error {
	current := after.system.Boot.Mode
	if after.isSettings(to) {
		current = after.pending.Mode
	}
	if variant.Mode != "" || mode == "" || current == "" || current == mode {
		return nil
	}
	variant.Mode = mode
	t, err := c.patchBoot(ctx, to, variant)
	if err == nil {
		_, err = c.awaitTask(ctx, t, nil)
	}
	if isInvalidRequest(err) {
		return nil
	}
	return err
}

// patchBoot replaces gofish's SetBoot, which writes only to the URI that the system
// gives for itself, and returns nil for a 202 without saying where the task is.
func (c *Client) patchBoot(ctx context.Context, to *resourceRef, override bootOverride) (task, error) {
	return c.write(ctx, http.MethodPatch, to.uri, to, map[string]bootOverride{"Boot": override})
}

// setInspectorBoot falls back to a Continuous override on a BMC that has no Once.
func (c *Client) setInspectorBoot(ctx context.Context, current *bootState, target redfish.BootSourceOverrideTarget) error {
	boot := current.system.Boot
	set := func(enabled redfish.BootSourceOverrideEnabled) error {
		variant := bootOverride{Enabled: enabled, Target: canonical(target, boot.AllowedTargets...)}
		g := overrideGoal{variants: []bootOverride{variant}, sources: []redfish.BootSourceOverrideTarget{target}, trustAccept: true}
		return current.ignoreIfAlready(target, g.ignoreUnconfirmed(c.setOverride(ctx, current, g)))
	}
	if !allows(boot.AllowedEnabled, once) && allows(boot.AllowedEnabled, continuous) {
		return set(continuous)
	}
	err := set(once)
	if isInvalidRequest(err) && len(boot.AllowedEnabled) == 0 {
		if second := set(continuous); !isInvalidRequest(second) {
			return second
		}
	}
	return err
}
