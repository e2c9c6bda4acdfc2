package fakebmc

import (
	"fmt"
	"slices"
	"strings"
)

// Quirk is a way in which real BMCs differ from the standard, or from each
// other. Whatever its quirks, a careful client can still boot the server.
type Quirk string

// Quirks of conditional requests.
const (
	// NeedsETag answers 428 to a PATCH without If-Match.
	NeedsETag Quirk = "needs-etag"
	// ETagInBody is NeedsETag, with the tag only in @odata.etag.
	ETagInBody Quirk = "etag-in-body"
	// StrongETagOnly gives a weak tag, and takes only its strong form.
	StrongETagOnly Quirk = "strong-etag-only"
	// WildcardETagOnly takes a PATCH only with "If-Match: *".
	WildcardETagOnly Quirk = "wildcard-etag-only"
	// RefusesETag gives a tag, and answers 412 to a PATCH with any.
	RefusesETag Quirk = "refuses-etag"
	// ResetRefusesETag answers 412 to a reset with If-Match.
	ResetRefusesETag Quirk = "reset-refuses-etag"
	// ResetNeedsETag answers 412 to a reset without If-Match.
	ResetNeedsETag Quirk = "reset-needs-etag"
)

// Quirks of the boot override.
const (
	// SettingsOnly takes the override only on the settings object.
	SettingsOnly Quirk = "settings-only"
	// UnusedSettings lists a settings object that takes no override.
	UnusedSettings Quirk = "unused-settings"
	// DeferredOverride shows a PATCH of the system only on the settings object, until the next boot.
	DeferredOverride Quirk = "deferred-override"
	// StaleSettings starts with a pending boot from disk, which beats the system's override.
	StaleSettings Quirk = "stale-settings"
	// RefusesMode answers 400 to an override with a boot mode.
	RefusesMode Quirk = "refuses-mode"
	// NeedsMode answers 400 to an override without a boot mode.
	NeedsMode Quirk = "needs-mode"
	// SilentlyNeedsMode accepts an override without a boot mode, and does nothing.
	SilentlyNeedsMode Quirk = "silently-needs-mode"
	// ForgetsMode falls back to legacy boot after an override without a boot mode.
	ForgetsMode Quirk = "forgets-mode"
	// RefusesNone answers 400 to the target None.
	RefusesNone Quirk = "refuses-none"
	// DisablesWithoutTarget answers 400 to Disabled with any target.
	DisablesWithoutTarget Quirk = "disables-without-target"
	// AlwaysContinuous makes every override Continuous, and needs a device as its target.
	AlwaysContinuous Quirk = "always-continuous"
	// NoOnce neither lists nor takes a one-time override.
	NoOnce Quirk = "no-once"
	// LockedInPOST refuses an override for three lags after the server has started.
	LockedInPOST Quirk = "locked-in-post"
)

// Quirks of power.
const (
	// PowerConflict answers 409 to a reset to the present state.
	PowerConflict Quirk = "power-conflict"
	// RestsAfterOff answers 409 to a power-on for one and a half lags after a power-off.
	RestsAfterOff Quirk = "rests-after-off"
	// PowerLag shows the old state after a change, then PoweringOn or PoweringOff, for one lag in all.
	PowerLag Quirk = "power-lag"
	// LowerCasePower spells the power state in lower case.
	LowerCasePower Quirk = "lower-case-power"
	// ForceOnOnly has ForceOn in place of On.
	ForceOnOnly Quirk = "force-on-only"
	// PowerButton has PushPowerButton in place of On and GracefulShutdown.
	PowerButton Quirk = "power-button"
	// NoGracefulShutdown can only cut the power.
	NoGracefulShutdown Quirk = "no-graceful-shutdown"
	// NoForceOff can only ask the OS to power off.
	NoForceOff Quirk = "no-force-off"
	// ActionInfo lists the reset types only in a resource of their own.
	ActionInfo Quirk = "action-info"
	// Tasks answers a write with 202, and carries it out a quarter of a lag later.
	Tasks Quirk = "tasks"
)

// Quirks of the resource tree.
const (
	// GPUBoard lists another system before the server, so an address must end in SystemPath.
	GPUBoard Quirk = "gpu-board"
	// OddTypes gives properties the wrong JSON type.
	OddTypes Quirk = "odd-types"
	// OddMACs spells MACs with no separator, and gives 0.0.0.0 for no address.
	OddMACs Quirk = "odd-macs"
	// BrokenNIC lists one more interface, which answers 500.
	BrokenNIC Quirk = "broken-nic"
	// HungNIC lists one more interface, which never answers.
	HungNIC Quirk = "hung-nic"
	// AbsoluteLinks gives members as whole URLs.
	AbsoluteLinks Quirk = "absolute-links"
	// Paged gives one member to a page, and links the last page to the first.
	Paged Quirk = "paged"
	// LegacyLinks lists members as drafts of Redfish did, under links.Member.
	LegacyLinks Quirk = "legacy-links"
)

// Quirks of HTTP.
const (
	// SlashRedirects sends every path to its form with a final slash, by a 301.
	SlashRedirects Quirk = "slash-redirects"
	// BareRoot has its service root only without the final slash.
	BareRoot Quirk = "bare-root"
	// Gzip compresses replies without being asked.
	Gzip Quirk = "gzip"
	// SloppyJSON puts a byte order mark before a reply, and garbage after it.
	SloppyJSON Quirk = "sloppy-json"
	// StrictHeaders insists on Accept, Content-Type and OData-Version.
	StrictHeaders Quirk = "strict-headers"
	// DropsConnections hangs up on the second request of a connection.
	DropsConnections Quirk = "drops-connections"
	// Throttles answers every seventh request with 429 and a Retry-After of a twentieth of a lag.
	Throttles Quirk = "throttles"
	// Lockout refuses every login after five bad ones, until none was tried for fifteen lags.
	Lockout Quirk = "lockout"
)

// alternatives are rows of quirks that exclude each other.
var alternatives = [][]Quirk{
	{NeedsETag, ETagInBody, StrongETagOnly, WildcardETagOnly, RefusesETag},
	{ResetRefusesETag, ResetNeedsETag},
	{SettingsOnly, UnusedSettings, DeferredOverride, StaleSettings},
	{RefusesMode, NeedsMode, SilentlyNeedsMode, ForgetsMode},
	{RefusesNone, DisablesWithoutTarget, AlwaysContinuous, NoOnce},
	{ForceOnOnly, PowerButton, NoGracefulShutdown, NoForceOff},
	{BrokenNIC, HungNIC},
	{Paged, LegacyLinks},
	{SlashRedirects, BareRoot},
}

// independent are the other quirks.
var independent = []Quirk{
	LockedInPOST, PowerConflict, RestsAfterOff, PowerLag, LowerCasePower, ActionInfo, Tasks,
	GPUBoard, OddTypes, OddMACs, AbsoluteLinks,
	Gzip, SloppyJSON, StrictHeaders, DropsConnections, Throttles, Lockout,
}

// Quirks returns every quirk.
func Quirks() []Quirk { return append(slices.Concat(alternatives...), independent...) }

// Excludes reports whether one BMC cannot have both quirks.
func (q Quirk) Excludes(other Quirk) bool {
	return q != other && slices.ContainsFunc(alternatives, func(row []Quirk) bool {
		return slices.Contains(row, q) && slices.Contains(row, other)
	})
}

// ParseQuirks returns the quirks with these names, if one BMC can have them all.
func ParseQuirks(names ...string) ([]Quirk, error) {
	var quirks []Quirk
	for _, name := range names {
		quirk := Quirk(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(Quirks(), quirk) {
			return nil, fmt.Errorf("there is no BMC quirk %q; choose from %v", name, Quirks())
		}
		if i := slices.IndexFunc(quirks, quirk.Excludes); i >= 0 {
			return nil, fmt.Errorf("the BMC quirks %s and %s exclude each other; drop one", quirks[i], quirk)
		}
		quirks = append(quirks, quirk)
	}
	return quirks, nil
}

// has reports whether the BMC has any of the quirks.
func (b *BMC) has(quirks ...Quirk) bool {
	return slices.ContainsFunc(quirks, func(q Quirk) bool { return slices.Contains(b.config.Quirks, q) })
}
