// Package fakebmc is a Redfish service for one server that exists only in
// memory. It is an http.Handler, so its user picks the listener and the
// certificate. It records every request and every boot.
package fakebmc

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"
)

// SystemPath is the URI of the server's ComputerSystem.
const SystemPath = systemsPath + "/1"

// The sources from which a server can boot.
const (
	BootNetwork = "Pxe"
	BootDisk    = "Hdd"
	BootMedium  = "Cd"
)

// DefaultLag makes the quirks last about as long as on real servers.
const DefaultLag = 20 * time.Second

// Config describes a server and its BMC.
type Config struct {
	Username, Password string
	// Sessions, if set, takes the place of Basic authentication.
	Sessions *Sessions

	SerialNumber string
	// UUID and SKU are served only if they are set.
	UUID, SKU string
	// Manufacturer is Beskar7 unless it is set.
	Manufacturer string
	NICs         []NIC
	PoweredOn    bool
	// IgnoresPowerButton makes GracefulShutdown and GracefulRestart do nothing, as under a hung OS.
	IgnoresPowerButton bool
	// OnButton, if set, gets them otherwise, and reports whether an OS will carry them out in
	// its own time. It must not call the BMC.
	OnButton func(restart bool) bool
	// BootMode is the firmware's own, which the BMC shows at first. It is UEFI unless it is set.
	BootMode  string
	ModeScope ModeScope

	// Media gives the BMC virtual drives, and SecureBoot, unless it is nil, that resource.
	Media      *Media
	SecureBoot *bool

	Quirks []Quirk
	// Lag is the unit of time for the quirks that take time. Zero means DefaultLag.
	Lag time.Duration

	// OnPower, if set, is called at each start with the boot source, and at each
	// stop with "". It is called in order, with the BMC locked, so it must
	// neither block nor call the BMC.
	OnPower func(source string)

	// NoRequestLog keeps no record of requests, for a BMC that runs for long.
	NoRequestLog bool
}

// NIC is an Ethernet interface of the server. IPv4 may be empty.
type NIC struct {
	MAC, IPv4 string
}

// Request is the record of one HTTP request.
type Request struct {
	Method, Path, Body string
	// HadCredentials is true if it carried any, right or wrong.
	HadCredentials bool
}

// Override is the boot source override, in Redfish's words.
type Override struct {
	Enabled string `json:"BootSourceOverrideEnabled"`
	Target  string `json:"BootSourceOverrideTarget"`
}

// Fault stands between the network and the BMC. It may answer by itself, or
// pass the request, changed or not, to bmc.
type Fault func(w http.ResponseWriter, r *http.Request, bmc http.Handler)

// Hang takes every request and never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// Status answers every request with code.
func Status(code int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		writeError(w, code, "GeneralError")
	}
}

// BMC is one fake BMC. It is safe for concurrent use.
type BMC struct {
	config  Config
	service http.Handler

	mu sync.Mutex
	on bool
	// hung is Config.IgnoresPowerButton, until the next boot.
	hung bool
	// switchedAt is when the power last changed.
	switchedAt time.Time
	override   Override
	// pending, if set, replaces override at the next boot.
	pending  *Override
	bootMode string
	// startedIn is the mode of the last boot.
	startedIn string
	// version is the ETag. It counts changes.
	version int
	// tasks says of each task whether it is done.
	tasks []bool
	media mediaState

	badLogins   int
	lockedUntil time.Time
	lastPeer    string
	sessions    sessionTable

	fault    Fault
	served   int
	requests []Request
	resets   []string
	boots    []string
}

// New returns a BMC with no boot override.
func New(config Config) *BMC {
	config.Lag, config.BootMode = cmp.Or(config.Lag, DefaultLag), cmp.Or(config.BootMode, "UEFI")
	b := &BMC{config: config, on: config.PoweredOn, override: Override{Enabled: disabled, Target: noTarget}, bootMode: config.BootMode}
	if b.has(StaleSettings) {
		b.pending = &Override{Enabled: once, Target: BootDisk}
	}
	b.media.secureBoot = config.SecureBoot != nil && *config.SecureBoot
	b.service = b.overHTTP(b.newService())
	return b
}

// SetFault applies fault to all later requests. Nil removes it.
func (b *BMC) SetFault(fault Fault) { b.update(func() { b.fault = fault }) }

// CutPower turns the server off without a request to the BMC.
func (b *BMC) CutPower() { b.update(func() { b.switchPower(false) }) }

// SetHung makes the OS ignore graceful shutdowns and restarts, until the server's next boot.
func (b *BMC) SetHung(hung bool) { b.update(func() { b.hung = hung }) }

// PowerOn starts the server as its power button would. It does nothing if the server is on.
func (b *BMC) PowerOn() {
	b.update(func() {
		if !b.on {
			b.boot()
		}
	})
}

// SetIdentity changes the serial number, UUID and NICs, as new hardware does.
func (b *BMC) SetIdentity(serial, uuid string, nics []NIC) {
	b.update(func() { b.config.SerialNumber, b.config.UUID, b.config.NICs = serial, uuid, slices.Clone(nics) })
}

// Restart reboots the server as its own OS would. It does nothing if the server is
// off, or if wanted, which is called with the BMC locked, returns false.
func (b *BMC) Restart(wanted func() bool) {
	b.update(func() {
		if b.on && wanted() {
			b.boot()
		}
	})
}

// PowerOff switches the server off as its own OS would, on the same terms as Restart.
func (b *BMC) PowerOff(wanted func() bool) {
	b.update(func() {
		if b.on && wanted() {
			b.switchPower(false)
		}
	})
}

// BootFromNetwork starts the server from cold, as a person at the BMC would.
func (b *BMC) BootFromNetwork() {
	b.update(func() {
		b.switchPower(false)
		b.pending = &Override{Enabled: once, Target: BootNetwork}
		b.boot()
	})
}

// Password returns the password that the BMC accepts.
func (b *BMC) Password() string { return read(b, func() string { return b.config.Password }) }

// SetPassword changes the password that the BMC accepts.
func (b *BMC) SetPassword(password string) { b.update(func() { b.config.Password = password }) }

// PoweredOn reports whether the server is running.
func (b *BMC) PoweredOn() bool { return read(b, func() bool { return b.on }) }

// Override returns the boot override in effect.
func (b *BMC) Override() Override { return read(b, func() Override { return b.override }) }

// NextBoot returns the source from which the server would start now.
func (b *BMC) NextBoot() string {
	return read(b, func() string { return b.sourceOf(b.nextOverride()) })
}

// BootMode returns UEFI or Legacy.
func (b *BMC) BootMode() string { return read(b, func() string { return b.bootMode }) }

// Boots returns the source of each boot so far.
func (b *BMC) Boots() []string { return read(b, func() []string { return slices.Clone(b.boots) }) }

// Resets returns the type of each reset that was accepted.
func (b *BMC) Resets() []string { return read(b, func() []string { return slices.Clone(b.resets) }) }

// Requests returns every request so far, whether or not it was answered.
func (b *BMC) Requests() []Request {
	return read(b, func() []Request { return slices.Clone(b.requests) })
}

// Writes returns the requests that could have changed something.
func (b *BMC) Writes() []Request {
	return slices.DeleteFunc(b.Requests(), func(r Request) bool { return r.Method == http.MethodGet })
}

func read[T any](b *BMC, get func() T) T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return get()
}

// update calls change with the BMC locked.
func (b *BMC) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}
