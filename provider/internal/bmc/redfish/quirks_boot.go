package redfish

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/stmcginnis/gofish/redfish"
)

// How long an override may take to show: in the first form that a BMC accepts,
// and in each further one.
const (
	showWait      = 5 * time.Second
	laterShowWait = time.Second
)

// bootState is a system together with the settings that wait for its next boot.
type bootState struct {
	system  *computerSystem
	pending bootOverride
	// settings is nil if the system has no settings object.
	settings *version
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
	if state.settings, err = c.get(ctx, uri, &resource); dispensable(err) {
		state.settings, err = &version{uri: uri}, nil
	}
	state.pending = resource.Boot
	return state, err
}

// unlessAlready drops the refusal of a write that would have changed nothing,
// which is why some BMCs refuse it.
func (s *bootState) unlessAlready(source redfish.BootSourceOverrideTarget, err error) error {
	already := goal{sources: []redfish.BootSourceOverrideTarget{source}}
	if refusedForm(err) && already.metBy(s.system.Boot.bootOverride) && (!s.pending.isShown() || already.metBy(s.pending)) {
		return nil
	}
	return err
}

// goal is an override that is wanted.
type goal struct {
	// forms are the ways to ask for it, the best first.
	forms []bootOverride
	// sources are what a BMC may show once it is set.
	sources []redfish.BootSourceOverrideTarget
	// onTrust means that it is enough for the BMC to accept a form.
	onTrust bool
}

// unlessTrusted drops the error of a form that was accepted and is not shown.
func (g goal) unlessTrusted(err error) error {
	if g.onTrust && refusalOf(err).unseen {
		return nil
	}
	return err
}

func (g goal) metBy(o bootOverride) bool {
	return o.isShown() && slices.Contains(g.sources, o.source())
}

// setOverride writes to the system, and to its settings object if the system
// will not have it or if a pending override would undo it.
func (c *Client) setOverride(ctx context.Context, before *bootState, g goal) error {
	after, err := c.tryForms(ctx, before.system.version, before.system.Boot.Mode, g)
	if before.settings == nil {
		return err
	}
	onSettings := func(state *bootState) error {
		_, err := c.tryForms(ctx, state.settings, cmp.Or(before.pending.Mode, before.system.Boot.Mode), g)
		return err
	}
	switch {
	case err == nil && after.settings != nil && after.pending.source() != noTarget && !g.metBy(after.pending):
		if err := onSettings(after); !refusedForm(err) {
			return err
		}
		return nil
	case !refusedForm(err) && !isIneffective(err):
		return err
	}
	second := onSettings(before)
	if refusedForm(second) {
		second = err
	}
	// A BMC that keeps settings for the next boot need not show them.
	if refusalOf(second).unseen {
		return nil
	}
	return second
}

// tryForms writes the forms of an override to one resource, until the BMC takes
// one and shows it. Some refuse the boot mode, and some insist on it.
func (c *Client) tryForms(ctx context.Context, to *version, mode redfish.BootSourceOverrideMode, g goal) (*bootState, error) {
	var failure error
	wait := showWait
	for _, sentMode := range slices.Compact([]redfish.BootSourceOverrideMode{"", mode}) {
		for _, form := range g.forms {
			form.Mode = sentMode
			after, err := c.tryForm(ctx, to, form, g, wait)
			switch {
			case err == nil:
				return after, c.keepMode(ctx, to, form, mode, after)
			case !isRejected(err) || refusalOf(err).busy:
				return nil, err
			case isIneffective(err):
				failure, wait = err, laterShowWait
			// A fault of the BMC outranks a refusal: it is no proof that the resource is the wrong one.
			case failure == nil, refusedForm(failure) && !refusedForm(err):
				failure = err
			}
			if g.unlessTrusted(err) == nil {
				break
			}
		}
	}
	return nil, failure
}

// tryForm reads the override back, since a BMC may accept one and do nothing,
// where another form or resource would work.
func (c *Client) tryForm(ctx context.Context, to *version, form bootOverride, g goal, wait time.Duration) (after *bootState, err error) {
	t, err := c.write(ctx, http.MethodPatch, to.uri, to, map[string]bootOverride{"Boot": form})
	if err != nil {
		return nil, err
	}
	c.memory.unseen = form
	shows := func() (bool, error) {
		var err error
		if after, err = c.bootState(ctx); err != nil {
			return false, err
		}
		onSystem := after.system.Boot.bootOverride
		if after.settings != nil && to.uri == after.settings.uri && after.pending.isShown() {
			return g.metBy(after.pending), nil
		}
		return g.metBy(onSystem) || g.metBy(after.pending) || !onSystem.isShown(), nil
	}
	// A task is followed to its end, since the override may show before it holds.
	running, err := c.follow(ctx, t, nil)
	if err != nil {
		return nil, err
	}
	done, err := poll(ctx, wait, shows)
	if done && err == nil {
		c.memory.unseen = bootOverride{}
	}
	if done || running || err != nil {
		return after, err
	}
	failure := ineffective("The BMC at %s accepted a boot override, but does not show it. Check the BMC's log and firmware", c.transport.origin)
	failure.unseen = true
	return nil, failure
}

// keepMode undoes the fall to legacy boot with which some BMCs answer an
// override that names no mode.
func (c *Client) keepMode(ctx context.Context, to *version, form bootOverride, mode redfish.BootSourceOverrideMode, after *bootState) error {
	now := after.system.Boot.Mode
	if after.settings != nil && to.uri == after.settings.uri {
		now = after.pending.Mode
	}
	if form.Mode != "" || mode == "" || now == "" || now == mode {
		return nil
	}
	form.Mode = mode
	t, err := c.write(ctx, http.MethodPatch, to.uri, to, map[string]bootOverride{"Boot": form})
	if err == nil {
		_, err = c.follow(ctx, t, nil)
	}
	if refusedForm(err) {
		return nil
	}
	return err
}
