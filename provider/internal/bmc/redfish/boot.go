package redfish

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/stmcginnis/gofish/redfish"
)

const (
	disabled   = redfish.DisabledBootSourceOverrideEnabled
	once       = redfish.OnceBootSourceOverrideEnabled
	continuous = redfish.ContinuousBootSourceOverrideEnabled

	noTarget = redfish.NoneBootSourceOverrideTarget
	network  = redfish.PxeBootSourceOverrideTarget
	disk     = redfish.HddBootSourceOverrideTarget
)

type bootOverride struct {
	Enabled redfish.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled,omitempty"`
	Target  redfish.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget,omitempty"`
	Mode    redfish.BootSourceOverrideMode    `json:"BootSourceOverrideMode,omitempty"`
}

// isShown is false for a resource that does not say what its override is.
func (o bootOverride) isShown() bool {
	return o.Target != "" || spelled(o.Enabled, disabled) == disabled
}

// source returns the device to which the override sends the server, or noTarget.
func (o bootOverride) source() redfish.BootSourceOverrideTarget {
	if o.Target == "" || spelled(o.Enabled, disabled) == disabled {
		return noTarget
	}
	return spelled(o.Target, noTarget, network, disk)
}

// isSpent is true of an override that is shown, and sends the server nowhere.
func (o bootOverride) isSpent() bool { return o.isShown() && o.source() == noTarget }

// keepsNetworkBooting is true of an override that does not end by itself.
func (o bootOverride) keepsNetworkBooting() bool {
	return o.source() == network && spelled(o.Enabled, once) != once
}

type bootProperty struct {
	bootOverride
	AllowedEnabled []redfish.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled@Redfish.AllowableValues"`
	AllowedTargets []redfish.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	// hasOverride is true if there is any property of an override, even a null one.
	hasOverride bool
}

var overrideProperty = regexp.MustCompile(`(?i)"BootSourceOverride(Target|Enabled)`)

func (b *bootProperty) UnmarshalJSON(data []byte) error {
	type fields bootProperty
	decode(data, (*fields)(b))
	b.hasOverride = overrideProperty.Match(data)
	return nil
}

// offers reports whether a list of allowable values has value, or is empty.
func offers[T ~string](allowed []T, value T) bool {
	return len(allowed) == 0 || slices.Contains(allowed, spelled(value, allowed...))
}

// SetNetworkBoot makes the next boot a network boot. It writes even if the BMC
// shows one already, since some go on showing an override that has expired.
// Others never show one, so in the end it is enough that the BMC has accepted it.
func (c *Client) SetNetworkBoot(ctx context.Context) error {
	return c.changeBoot(ctx, func(now *bootState) error { return c.setNetworkBoot(ctx, now) })
}

// setNetworkBoot gives a lasting override to a BMC that has no one-time one.
func (c *Client) setNetworkBoot(ctx context.Context, now *bootState) error {
	boot := now.system.Boot
	set := func(enabled redfish.BootSourceOverrideEnabled) error {
		form := bootOverride{Enabled: enabled, Target: spelled(network, boot.AllowedTargets...)}
		g := goal{forms: []bootOverride{form}, sources: []redfish.BootSourceOverrideTarget{network}, onTrust: true}
		return now.unlessAlready(network, g.unlessTrusted(c.setOverride(ctx, now, g)))
	}
	if !offers(boot.AllowedEnabled, once) && offers(boot.AllowedEnabled, continuous) {
		return set(continuous)
	}
	err := set(once)
	if refusedForm(err) && len(boot.AllowedEnabled) == 0 {
		if second := set(continuous); !refusedForm(second) {
			return second
		}
	}
	return err
}

// ClearBootOverride returns the server to its own boot order.
//
// An override that the BMC shows as spent gets no write, which on Lenovo servers
// can undo a new UEFI boot entry. What a BMC shows proves nothing, though, if it
// did not show the override when that was set.
//
// The standard way is target None, which not every BMC takes. The disk is the
// next choice, since it is also right on a BMC that ignores "Disabled". Then
// comes the target as it is, and last the target None alone.
//
// Only a lasting override must be seen to go. To insist on it for any other
// would mean writing to the BMC of a live node for ever.
func (c *Client) ClearBootOverride(ctx context.Context) error {
	return c.changeBoot(ctx, func(now *bootState) error {
		boot := now.system.Boot
		cleared := goal{sources: []redfish.BootSourceOverrideTarget{noTarget, disk}}
		cleared.onTrust = !boot.keepsNetworkBooting() && !now.pending.keepsNetworkBooting()
		for _, form := range []bootOverride{
			{Enabled: disabled, Target: noTarget},
			{Enabled: disabled, Target: disk},
			{Enabled: disabled},
			{Enabled: disabled, Target: boot.Target},
			{Target: noTarget},
		} {
			if (form.Target == "" || offers(boot.AllowedTargets, form.Target)) && !slices.Contains(cleared.forms, form) {
				cleared.forms = append(cleared.forms, form)
			}
		}
		if boot.isSpent() && c.memory.unseen.source() != network {
			if now.pending.source() == noTarget || cleared.metBy(now.pending) {
				return nil
			}
			// Some BMCs show on the settings object what only the system takes.
			_, err := c.tryForms(ctx, now.settings, cmp.Or(now.pending.Mode, boot.Mode), cleared)
			if err = cleared.unlessTrusted(err); !refusedForm(err) && !isIneffective(err) {
				return err
			}
		}
		return now.unlessAlready(noTarget, cleared.unlessTrusted(c.setOverride(ctx, now, cleared)))
	})
}

// changeBoot calls change, and again while the BMC is busy with a server that
// is off. One that is starting can keep its boot settings locked for minutes,
// and the caller may have better things to do, such as to power it off.
func (c *Client) changeBoot(ctx context.Context, change func(*bootState) error) error {
	return whileBusy(ctx, busyWait, func() (bool, error) {
		now, err := c.bootState(ctx)
		if err != nil {
			return false, err
		}
		err = change(now)
		return refusalOf(err).busy && now.system.PowerState == redfish.OffPowerState, err
	})
}
