// Package bootscript renders the iPXE script that boots the inspector, and says
// when a host may be given it.
package bootscript

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/staticip"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// The CRDs check the same. They are checked again because an object may have
// been stored under another schema, and these values end up in a script.
var (
	digestPattern     = regexp.MustCompile(`^sha256:[a-f0-9]{64}$`)
	diskPattern       = regexp.MustCompile(`^([A-Za-z0-9._:/+-]+)?$`)
	providerIDPattern = regexp.MustCompile(`^b7://[a-z0-9.-]+/[a-z0-9.-]+$`)
	staticIPPattern   = regexp.MustCompile(strings.ReplaceAll(
		`^(Q::(Q)?:(Q|[0-9]{1,2})(:Q)?)?$`, "Q", `([0-9]{1,3}\.){3}[0-9]{1,3}`))
)

// tokenLength is that of 32 bytes in unpadded base64.
const tokenLength = 43

// uefiPrefix is what iPXE puts before the parameters under UEFI.
const uefiPrefix = "vmlinuz "

// quiet keeps the kernel from printing its command line, and so the token, on the
// screen. It comes last, where it outranks an operator's "debug" or "loglevel=".
const quiet = " quiet"

// Input is what a script is made from, apart from the token and the boot MAC.
type Input struct {
	// API is the manager's --bootstrap-url-base.
	API string
	// CA is the PEM that the inspector is to trust.
	CA         []byte
	KernelArgs KernelArgs
	Host       *infrav1.PhysicalHost
	Machine    *infrav1.Beskar7Machine
}

// Check returns the error that Render could return for any token and boot MAC.
// It holds no secret and names the remedy, so it suits a condition's message.
func (in Input) Check() error {
	_, err := in.Render(strings.Repeat("x", tokenLength), make(net.HardwareAddr, 6))
	return err
}

// Render returns the script, which holds the token and must not be logged.
// bootMAC may be nil.
func (in Input) Render(token string, bootMAC net.HardwareAddr) (string, error) {
	spec := in.Machine.Spec
	disk := osdisk.For(in.Host, spec.TargetDisk)
	params := wire.Params{
		API:          strings.TrimRight(in.API, "/"), // An inspector may append the route as it is.
		Namespace:    in.Host.Namespace,
		Host:         in.Host.Name,
		Token:        token,
		Target:       spec.TargetImageURL,
		TargetDigest: cmp.Or(spec.TargetImageDigest, in.Machine.Status.TargetImageDigest),
		ProviderID:   wire.ProviderID(in.Host.Namespace, in.Host.Name),
		CA:           in.CA,
		Disk:         disk.Name,
		DiskHints:    disk.Hints,
		StaticIP:     spec.StaticIP,
		BootMAC:      bootMAC,
	}
	// It matters only where the inspector has to choose, and room on the line is short.
	if disk.Last != nil && disk.Hints == nil && disk.Name == "" {
		params.LastDisk = cmp.Or(disk.Last.ID(), disk.Last.Name)
	}
	if err := cmp.Or(
		checkURL("--bootstrap-url-base", params.API),
		checkURL("spec.inspectionImageURL", spec.InspectionImageURL),
		checkURL("spec.targetImageURL", params.Target),
		checkPattern("spec.targetImageDigest", params.TargetDigest, digestPattern),
		checkPattern("spec.targetDisk", params.Disk, diskPattern),
		checkPattern("spec.staticIP", params.StaticIP, staticIPPattern),
		checkPattern("the provider ID", params.ProviderID, providerIDPattern),
	); err != nil {
		return "", err
	}
	if _, err := staticip.Parse(params.StaticIP); err != nil && params.StaticIP != "" {
		return "", fmt.Errorf("spec.staticIP: %w; set it to %s", err, staticip.Form)
	}
	if strings.ContainsAny(spec.InspectionImageURL, "?#") {
		return "", errors.New("spec.inspectionImageURL names a directory, so it can have no query or fragment")
	}
	line, err := params.KernelLine()
	if err != nil {
		return "", err
	}
	line += quiet
	remedy := "shorten the image URL"
	if len(in.KernelArgs) > 0 {
		line = strings.Join(in.KernelArgs, " ") + " " + line
		remedy += " or --inspector-kernel-args"
	}
	if room := wire.MaxKernelLine - len(uefiPrefix); len(line) > room {
		return "", fmt.Errorf("%w: %d bytes where %d fit under UEFI; %s", wire.ErrKernelLineTooLong, len(line), room, remedy)
	}
	directory := strings.TrimRight(spec.InspectionImageURL, "/")
	return fmt.Sprintf("#!ipxe\nkernel %[1]s/vmlinuz %[2]s\ninitrd %[1]s/initrd.img\nboot\n", directory, line), nil
}

// checkURL does not repeat the value, which may hold a password or a signature.
func checkURL(name, value string) error {
	if !wire.IsScriptWord(value) {
		return fmt.Errorf(`%s holds white space, a control character, a quote, "\" or "${"; percent-encode it`, name)
	}
	if u, err := url.Parse(value); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return fmt.Errorf("%s must be an http or https URL with a host", name)
	}
	return nil
}

func checkPattern(name, value string, pattern *regexp.Regexp) error {
	if !pattern.MatchString(value) {
		return fmt.Errorf("%s must match %s", name, pattern)
	}
	return nil
}

// ParseMAC reads six colon-separated hex pairs, the form in which iPXE names an
// interface. It returns nil for anything else.
func ParseMAC(text string) net.HardwareAddr {
	mac, err := net.ParseMAC(text)
	if err != nil || len(mac) != 6 || strings.Count(text, ":") != 5 {
		return nil
	}
	return mac
}
