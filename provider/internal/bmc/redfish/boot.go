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
	cd       = redfish.CdBootSourceOverrideTarget
	// usbCD is Supermicro's, and in no standard.
	usbCD redfish.BootSourceOverrideTarget = "UsbCd"
)

// The targets that start the inspector, for each boot method.
var (
	networkTargets = []redfish.BootSourceOverrideTarget{network}
	mediaTargets   = []redfish.BootSourceOverrideTarget{cd, usbCD}
)

// bootOverride has the override properties of redfish.Boot. That type decodes to
// nothing if any other property is mistyped, and drops the allowable values.
type bootOverride struct {
	Enabled redfish.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled,omitempty"`
	Target  redfish.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget,omitempty"`
	Mode    redfish.BootSourceOverrideMode    `json:"BootSourceOverrideMode,omitempty"`
}

// isReported is false for a resource that does not say what its override is.
func (o bootOverride) isReported() bool {
	return o.Target != "" || canonical(o.Enabled, disabled) == disabled
}

// source returns the device to which the override sends the server, or noTarget.
func (o bootOverride) source() redfish.BootSourceOverrideTarget {
	if o.Target == "" || canonical(o.Enabled, disabled) == disabled {
		return noTarget
	}
	return canonical(o.Target, noTarget, network, disk, cd, usbCD)
}

// isInactive reports whether the BMC says that the override is disabled or has no target.
func (o bootOverride) isInactive() bool { return o.isReported() && o.source() == noTarget }

func (o bootOverride) bootsInspector() bool {
	return o.source() == network || slices.Contains(mediaTargets, o.source())
}

// keepsBootingInspector reports whether the override is to the network or a CD, and lasts beyond one boot.
func (o bootOverride) keepsBootingInspector() bool {
	return o.bootsInspector() && canonical(o.Enabled, once) != once
}

type bootProperty struct {
	bootOverride
	AllowedEnabled []redfish.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled@Redfish.AllowableValues"`
	AllowedTargets []redfish.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	AllowedModes   []redfish.BootSourceOverrideMode    `json:"BootSourceOverrideMode@Redfish.AllowableValues"`
	// showsMode is true if there is a mode, even a null one.
	showsMode bool
	// hasOverride is true if there is any property of an override, even a null one.
	hasOverride bool
}

var (
	overrideProperty = regexp.MustCompile(`(?i)"BootSourceOverride(Target|Enabled)`)
	modeProperty     = regexp.MustCompile(`(?i)"BootSourceOverrideMode`)
)

func (b *bootProperty) UnmarshalJSON(data []byte) error {
	type fields bootProperty
	decode(data, (*fields)(b))
	b.hasOverride, b.showsMode = overrideProperty.Match(data), modeProperty.Match(data)
	return nil
}

// allows reports whether value is allowable. An empty list allows every value.
func allows[T ~string](allowed []T, value T) bool {
	return len(allowed) == 0 || slices.Contains(allowed, canonical(value, allowed...))
}

// SetNetworkBoot makes the next boot a network boot. It writes even if the BMC
// already reports one, because some keep reporting an override that has expired.
// Others never report one, so it succeeds if the BMC has accepted the write.
func (c *Client) SetNetworkBoot(ctx context.Context) error {
	return c.changeBoot(ctx, func(current *bootState) error { return c.setInspectorBoot(ctx, current, network) })
}

// ClearBootOverride returns the server to its own boot order.
//
// An override that the BMC reports as inactive is left alone, because on Lenovo
// servers a write can undo a new UEFI boot entry. That report is ignored if the
// BMC did not report the override when it was set.
//
// Only a Continuous override must be confirmed as cleared. To insist on that for
// a one-time override could mean writing to the BMC of a live node for ever.
func (c *Client) ClearBootOverride(ctx context.Context) error {
	return c.changeBoot(ctx, func(current *bootState) error {
		boot := current.system.Boot
		cleared := overrideGoal{
			variants:    clearVariants(boot),
			sources:     []redfish.BootSourceOverrideTarget{noTarget, disk},
			trustAccept: !boot.keepsBootingInspector() && !current.pending.keepsBootingInspector(),
		}
		if boot.isInactive() && !c.cache.unconfirmed.bootsInspector() {
			if current.pending.source() == noTarget || cleared.metBy(current.pending) {
				return nil
			}
			// Some BMCs report the override on the settings object, but take writes
			// only on the system, which is tried next.
			_, err := c.tryVariants(ctx, current.settings, cmp.Or(current.pending.Mode, boot.Mode), cleared)
			if err = cleared.ignoreUnconfirmed(err); !isInvalidRequest(err) && !hadNoEffect(err) {
				return err
			}
		}
		return current.ignoreIfAlready(noTarget, cleared.ignoreUnconfirmed(c.setOverride(ctx, current, cleared)))
	})
}

// changeBoot calls change, and retries while the BMC is busy and the server is off.
// A server that is starting can keep its boot settings locked for minutes, so in
// that case the error is returned, and the caller can power the server off.
func (c *Client) changeBoot(ctx context.Context, change func(*bootState) error) error {
	return retryWhileBusy(ctx, func() (bool, error) {
		current, err := c.bootState(ctx)
		if err != nil {
			return false, err
		}
		err = change(current)
		return responseOf(err).busy && isOff(current.system), err
	})
}
