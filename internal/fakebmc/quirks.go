package fakebmc

import (
	"slices"
)

// Quirk is a way in which real BMCs differ from the standard, or from each
// other. Whatever its quirks, a careful client can still boot the server.
//
// To add one, declare it below, and test for it with b.has in the file that its
// section names. The client's tests and the simulated hosts then pick it up.
// The package comment of provider/internal/bmc/redfish says where the client
// handles it.
type Quirk string

// Quirks of conditional requests, in override.go and power.go.
var (
	// NeedsETag answers 428 to a PATCH without If-Match.
	NeedsETag = alternative("needs-etag", "patch-etag")
	// ETagInBody is NeedsETag, with the tag only in @odata.etag.
	ETagInBody = alternative("etag-in-body", "patch-etag")
	// StrongETagOnly gives a weak tag, and takes only its strong form.
	StrongETagOnly = alternative("strong-etag-only", "patch-etag")
	// WildcardETagOnly takes a PATCH only with "If-Match: *".
	WildcardETagOnly = alternative("wildcard-etag-only", "patch-etag")
	// RefusesETag gives a tag, and answers 412 to a PATCH with any.
	RefusesETag = alternative("refuses-etag", "patch-etag")
	// ResetRefusesETag answers 412 to a reset with If-Match.
	ResetRefusesETag = alternative("reset-refuses-etag", "reset-etag")
	// ResetNeedsETag answers 412 to a reset without If-Match.
	ResetNeedsETag = alternative("reset-needs-etag", "reset-etag")
)

// Quirks of the boot override, in override.go.
var (
	// SettingsOnly takes the override only on the settings object.
	SettingsOnly = alternative("settings-only", "settings")
	// UnusedSettings lists a settings object that takes no override.
	UnusedSettings = alternative("unused-settings", "settings")
	// DeferredOverride shows a PATCH of the system only on the settings object, until the next boot.
	DeferredOverride = alternative("deferred-override", "settings")
	// StaleSettings starts with a pending boot from disk, which beats the system's override.
	StaleSettings = alternative("stale-settings", "settings")
	// RefusesMode answers 400 to an override with a boot mode.
	RefusesMode = alternative("refuses-mode", "boot-mode")
	// NeedsMode answers 400 to an override without a boot mode.
	NeedsMode = alternative("needs-mode", "boot-mode")
	// SilentlyNeedsMode accepts an override without a boot mode, and does nothing.
	SilentlyNeedsMode = alternative("silently-needs-mode", "boot-mode")
	// ForgetsMode falls back to legacy boot after an override without a boot mode.
	ForgetsMode = alternative("forgets-mode", "boot-mode")
	// RefusesNone answers 400 to the target None.
	RefusesNone = alternative("refuses-none", "clearing")
	// DisablesWithoutTarget answers 400 to Disabled with any target.
	DisablesWithoutTarget = alternative("disables-without-target", "clearing")
	// AlwaysContinuous makes every override Continuous, and needs a device as its target.
	AlwaysContinuous = alternative("always-continuous", "clearing")
	// NoOnce neither lists nor takes a one-time override.
	NoOnce = alternative("no-once", "clearing")
	// LockedInPOST refuses an override for three lags after the server has started.
	LockedInPOST = independent("locked-in-post")
)

// Quirks of power, in power.go.
var (
	// PowerConflict answers 409 to a reset to the present state.
	PowerConflict = independent("power-conflict")
	// RestsAfterOff answers 409 to a power-on for one and a half lags after a power-off.
	RestsAfterOff = independent("rests-after-off")
	// PowerLag shows the old state after a change, then PoweringOn or PoweringOff, for one lag in all.
	PowerLag = independent("power-lag")
	// LowerCasePower spells the power state in lower case.
	LowerCasePower = independent("lower-case-power")
	// ForceOnOnly has ForceOn in place of On.
	ForceOnOnly = alternative("force-on-only", "reset-types")
	// PowerButton has PushPowerButton in place of On and GracefulShutdown, and no GracefulRestart.
	PowerButton = alternative("power-button", "reset-types")
	// NoGracefulShutdown can only cut the power.
	NoGracefulShutdown = alternative("no-graceful-shutdown", "reset-types")
	// NoForceOff can only ask the OS to power off.
	NoForceOff = alternative("no-force-off", "reset-types")
	// ActionInfo lists the reset types only in a resource of their own.
	ActionInfo = independent("action-info")
	// Tasks answers a write with 202, and carries it out a quarter of a lag later. It is in redfish.go.
	Tasks = independent("tasks")
)

// Quirks of the resource tree, in resources.go.
var (
	// GPUBoard lists another system before the server, so an address must end in SystemPath.
	GPUBoard = independent("gpu-board")
	// OddTypes gives properties the wrong JSON type.
	OddTypes = independent("odd-types")
	// OddMACs spells MACs with no separator, and gives 0.0.0.0 for no address.
	OddMACs = independent("odd-macs")
	// BrokenNIC lists one more interface, which answers 500.
	BrokenNIC = alternative("broken-nic", "bad-nic")
	// HungNIC lists one more interface, which never answers.
	HungNIC = alternative("hung-nic", "bad-nic")
	// AbsoluteLinks gives members as whole URLs.
	AbsoluteLinks = independent("absolute-links")
	// Paged gives one member to a page, and links the last page to the first.
	Paged = alternative("paged", "collections")
	// LegacyLinks lists members as drafts of Redfish did, under links.Member.
	LegacyLinks = alternative("legacy-links", "collections")
)

// Quirks of virtual media, in media.go and drives.go. They show only with Config.Media.
var (
	// MediaOnManager has the drives under the manager, and not under the system.
	MediaOnManager = independent("media-on-manager")
	// NoMediaTypes lists no media types, and calls an absent image "None".
	NoMediaTypes = independent("no-media-types")
	// RefusesInserted answers 400 to an insert with Inserted or WriteProtected.
	RefusesInserted = alternative("refuses-inserted", "insert")
	// NeedsProtocol answers 400 to an insert without TransferProtocolType.
	NeedsProtocol = alternative("needs-protocol", "insert")
	// NeedsTransferMethod is NeedsProtocol, and also wants TransferMethod.
	NeedsTransferMethod = alternative("needs-transfer-method", "insert")
	// NeedsMediaLogin answers 400 to an insert without a user and a password.
	NeedsMediaLogin = alternative("needs-media-login", "insert")
	// PatchOnlyMedia has no actions, and mounts an image only in a PATCH with Inserted.
	PatchOnlyMedia = alternative("patch-only-media", "insert")
	// ConsoleDrive lists first a CD drive that has no actions and takes no write.
	ConsoleDrive = alternative("console-drive", "first-drive")
	// RefusingDrive lists first a CD drive that answers 400 to every insert.
	RefusingDrive = alternative("refusing-drive", "first-drive")
	// NeedsISOName refuses an address that does not end in .iso, or has a query.
	NeedsISOName = independent("needs-iso-name")
	// EjectNeedsBody answers 415 to an eject without a JSON object.
	EjectNeedsBody = independent("eject-needs-body")
	// RefusesEmptyEject answers 400 to the eject of an empty drive.
	RefusesEmptyEject = independent("refuses-empty-eject")
	// SlowEject shows an ejected medium for half a lag, and answers 500 to an insert for a whole one.
	SlowEject = independent("slow-eject")
	// ShowsOnlyName shows the medium's file name, and not its address.
	ShowsOnlyName = alternative("shows-only-name", "media-name")
	// ShowsNoName shows only that some medium is inserted.
	ShowsNoName = alternative("shows-no-name", "media-name")
	// KeepsName still shows the address of a medium that has been ejected.
	KeepsName = alternative("keeps-name", "media-name")
	// BootsFromUsbCd takes the target Cd for a physical drive, and UsbCd for the virtual one.
	BootsFromUsbCd = alternative("boots-from-usb-cd", "cd-target")
	// NeedsDellAttributes takes Cd for a physical drive, unless the manager's attributes say otherwise.
	NeedsDellAttributes = alternative("needs-dell-attributes", "cd-target")
	// CDNeedsMedium answers 500 to an override to an empty drive.
	CDNeedsMedium = independent("cd-needs-medium")
	// ModeResetsSecureBoot turns Secure Boot off at any override that names a boot mode.
	ModeResetsSecureBoot = independent("mode-resets-secure-boot")
)

// Quirks of HTTP, in http.go, and of logins, in redfish.go.
var (
	// SlashRedirects sends every path to its form with a final slash, by a 301.
	SlashRedirects = alternative("slash-redirects", "slashes")
	// BareRoot has its service root only without the final slash.
	BareRoot = alternative("bare-root", "slashes")
	// Gzip compresses replies without being asked.
	Gzip = independent("gzip")
	// SloppyJSON puts a byte order mark before a reply, and garbage after it.
	SloppyJSON = independent("sloppy-json")
	// StrictHeaders insists on Accept, Content-Type and OData-Version.
	StrictHeaders = independent("strict-headers")
	// DropsConnections hangs up on the second request of a connection.
	DropsConnections = independent("drops-connections")
	// Throttles answers every seventh request with 429 and a Retry-After of a twentieth of a lag.
	Throttles = independent("throttles")
	// Lockout refuses every login after five bad ones, until none was tried for fifteen lags.
	Lockout = independent("lockout")
)

var (
	alternatives, independents []Quirk
	groupOf                    = map[Quirk]string{}
)

// independent declares a quirk that can be combined with any other.
func independent(name Quirk) Quirk {
	independents = append(independents, name)
	return name
}

// alternative declares a quirk that excludes the others of its group.
func alternative(name Quirk, group string) Quirk {
	alternatives, groupOf[name] = append(alternatives, name), group
	return name
}

// Quirks returns every quirk.
func Quirks() []Quirk { return slices.Concat(alternatives, independents) }

// Excludes reports whether one BMC cannot have both quirks.
func (q Quirk) Excludes(other Quirk) bool {
	return q != other && groupOf[q] != "" && groupOf[q] == groupOf[other]
}

// has reports whether the BMC has any of the quirks.
func (b *BMC) has(quirks ...Quirk) bool {
	return slices.ContainsFunc(quirks, func(q Quirk) bool { return slices.Contains(b.config.Quirks, q) })
}
