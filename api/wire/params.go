package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// MaxKernelLine is the length at which an x86 kernel cuts its command line.
const MaxKernelLine = 2047

// ErrKernelLineTooLong is returned for a line that the kernel would cut. The
// disk is among the last parameters, so a cut line could write the wrong one.
var ErrKernelLineTooLong = errors.New("the kernel command line is too long")

// Params is what the boot script tells the inspector on the kernel command line.
type Params struct {
	// API is the base URL of the callback server.
	API       string
	Namespace string
	Host      string
	// Token is the bearer token. It must not be logged.
	Token string
	// Mode is empty for a machine's run. With a mode there is no image and no disk to write.
	Mode Mode
	// Target is the URL of the OS image, and TargetDigest its "sha256:" or "sha512:" digest.
	Target       string
	TargetDigest string
	ProviderID   string
	// DataSource is empty to leave the choice to the inspector.
	DataSource DataSource
	// CA is the PEM of the only authority that the inspector trusts.
	CA []byte

	// Disk names the disk to write. Empty lets the inspector choose.
	Disk string
	// DiskHints describe the disk to write, and win over Disk.
	DiskHints *DiskHints
	// LastDisk is the ID, or else the name, of the disk that was last written on this host.
	LastDisk string
	// EraseOwed has a machine's run ask RouteErase once it has its bootstrap data, and
	// carry out the order before it writes the OS.
	EraseOwed bool
	// StaticIP replaces DHCP: "<ip>::[<gateway>]:<mask or prefix>[:<dns>]".
	StaticIP string
	// BootMAC is the interface that the host booted from, if it is known.
	BootMAC net.HardwareAddr

	// Timeout bounds the wait for bootstrap data; zero means the default. It
	// and Debug are for an operator to add to the line: KernelLine omits both.
	Timeout time.Duration
	Debug   bool
}

const (
	keyCA        = "beskar7.ca"
	keyMode      = "beskar7.mode"
	keyDiskHints = "beskar7.disk-hints"
	keyLastDisk  = "beskar7.last-disk"
	keyBootIF    = "BOOTIF"
	keyTimeout   = "beskar7.timeout"
	keyDebug     = "beskar7.debug"
	// ethernetPrefix is the hardware type with which a BOOTIF value starts.
	ethernetPrefix = "01-"
	ethernetSize   = 6
)

type field struct {
	key      string
	value    *string
	required bool
}

// encoded holds the text form of the parameters that Params keeps decoded.
type encoded struct{ ca, diskHints, lastDisk, eraseOwed, bootIF string }

// fields lists the parameters in the order of the line.
func (p *Params) fields(text *encoded) []field {
	provisions := p.Mode == ""
	return []field{
		{"beskar7.api", &p.API, true},
		{"beskar7.namespace", &p.Namespace, true},
		{"beskar7.host", &p.Host, true},
		{"beskar7.token", &p.Token, true},
		{keyMode, (*string)(&p.Mode), false},
		{"beskar7.target", &p.Target, provisions},
		{"beskar7.target-digest", &p.TargetDigest, provisions},
		{"beskar7.provider-id", &p.ProviderID, provisions},
		{keyCA, &text.ca, true},
		{"beskar7.data-source", (*string)(&p.DataSource), false},
		{"beskar7.disk", &p.Disk, false},
		{keyDiskHints, &text.diskHints, false},
		{keyLastDisk, &text.lastDisk, false},
		{"beskar7.erase-owed", &text.eraseOwed, false},
		{"beskar7.ip", &p.StaticIP, false},
		{keyBootIF, &text.bootIF, false},
	}
}

// KernelLine renders the parameters. It refuses a missing value, one that would
// not reach the kernel as it is, and a line longer than MaxKernelLine. Errors
// name the parameter, never its value.
func (p Params) KernelLine() (string, error) {
	line, err := p.Line()
	if len(line) > MaxKernelLine {
		return "", fmt.Errorf("%w: %d bytes where %d fit; shorten the image URL or use a smaller CA certificate",
			ErrKernelLineTooLong, len(line), MaxKernelLine)
	}
	return line, err
}

// Line is KernelLine with no limit on the length, for a boot medium.
func (p Params) Line() (string, error) {
	text := encoded{ca: base64.StdEncoding.EncodeToString(p.CA), diskHints: p.DiskHints.encode(), lastDisk: url.QueryEscape(p.LastDisk)}
	if p.Mode != "" && p.Target != "" {
		// An inspector that knows no modes would write it.
		return "", fmt.Errorf("a kernel line with %s must name no image", keyMode)
	}
	if p.EraseOwed {
		text.eraseOwed = "1"
	}
	if len(p.BootMAC) > 0 {
		if len(p.BootMAC) != ethernetSize {
			return "", fmt.Errorf("kernel parameter %s must be an Ethernet address", keyBootIF)
		}
		text.bootIF = ethernetPrefix + strings.ReplaceAll(p.BootMAC.String(), ":", "-")
	}
	var words []string
	for _, f := range p.fields(&text) {
		switch {
		case *f.value == "" && f.required:
			return "", fmt.Errorf("kernel parameter %s has no value", f.key)
		case *f.value == "":
		case !IsScriptWord(*f.value):
			return "", fmt.Errorf(`kernel parameter %s holds white space, a control character, a quote, "\" or "${"; percent-encode it`, f.key)
		default:
			words = append(words, f.key+"="+*f.value)
		}
	}
	return strings.Join(words, " "), nil
}

// IsScriptWord reports whether s passes through an iPXE script and the kernel
// as one word, unchanged. iPXE expands "${name}" and joins a line that ends in
// a backslash to the next; the kernel joins words between double quotes.
func IsScriptWord(s string) bool {
	return !strings.Contains(s, "${") && !strings.ContainsFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r == '"' || r == '\\'
	})
}

// ParseKernelLine reads the parameters from the content of /proc/cmdline. It
// ignores words that it does not know, and a BOOTIF that is no Ethernet address.
// Errors repeat nothing of the line, which holds the token.
func ParseKernelLine(line string) (Params, error) {
	values := map[string]string{}
	for word := range strings.FieldsSeq(line) {
		key, value, _ := strings.Cut(word, "=")
		values[key] = value
	}

	p := Params{Mode: Mode(values[keyMode])}
	var text encoded
	var missing []string
	for _, f := range p.fields(&text) {
		if *f.value = values[f.key]; *f.value == "" && f.required {
			missing = append(missing, f.key)
		}
	}
	if len(missing) > 0 {
		return Params{}, fmt.Errorf("the kernel command line lacks %s; boot the inspector with the manager's boot script",
			strings.Join(missing, ", "))
	}

	var err error
	if p.CA, err = base64.StdEncoding.DecodeString(text.ca); err != nil {
		return Params{}, fmt.Errorf("%s is not base64, so the line may have been cut: %w", keyCA, err)
	}
	if text.diskHints != "" {
		if p.DiskHints, err = decodeHints(text.diskHints); err != nil {
			return Params{}, err
		}
	}
	if p.LastDisk, err = url.QueryUnescape(text.lastDisk); err != nil {
		return Params{}, fmt.Errorf("%s is not percent-encoded, so the line may have been cut", keyLastDisk)
	}
	if address, ok := strings.CutPrefix(text.bootIF, ethernetPrefix); ok {
		if mac, err := net.ParseMAC(address); err == nil && len(mac) == ethernetSize {
			p.BootMAC = mac
		}
	}
	if timeout := values[keyTimeout]; timeout != "" {
		seconds, err := strconv.ParseUint(timeout, 10, 31)
		if err != nil {
			return Params{}, fmt.Errorf("%s must be a whole number of seconds, with no unit", keyTimeout)
		}
		p.Timeout = time.Duration(seconds) * time.Second
	}
	p.EraseOwed, p.Debug = text.eraseOwed == "1", values[keyDebug] == "true"
	return p, nil
}
