// Package bootscript renders the iPXE script that boots the inspector.
package bootscript

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// StandInToken is as long as a token: 32 bytes in unpadded base64.
var StandInToken = strings.Repeat("x", 43)

// uefiPrefix is what iPXE puts before the parameters under UEFI.
const uefiPrefix = "vmlinuz "

// quiet keeps the kernel from printing its command line, and so the token, on the
// screen. It comes last, where it outranks an operator's "debug" or "loglevel=".
const quiet = " quiet"

// KernelArgs are an operator's additions to the inspector's kernel line.
type KernelArgs []string

// ParseKernelArgs splits text at white space. It refuses a word that iPXE would
// act on, and one that could choose a host's disk, image or NIC behind the back
// of its machine.
func ParseKernelArgs(text string) (KernelArgs, error) {
	words := strings.Fields(text)
	for i, word := range words {
		key, _, _ := strings.Cut(word, "=")
		switch {
		case !wire.IsScriptWord(word) || word[0] == '#' || slices.Contains([]string{"||", "&&", ";"}, word):
			return nil, fmt.Errorf(`word %d means something to iPXE; leave out quotes, "\", "${", "#", "||", "&&" and ";"`, i+1)
		case key == "beskar7.debug" || key == "beskar7.timeout":
		case key == "BOOTIF" || strings.HasPrefix(key, "beskar7."):
			return nil, fmt.Errorf("word %d is the manager's to set; of the inspector's parameters, give only beskar7.debug and beskar7.timeout", i+1)
		}
	}
	return words, nil
}

// Renderer holds what the scripts of all runs have in common.
type Renderer struct {
	// API is the manager's --bootstrap-url-base.
	API string
	// CA returns the PEM that the inspector is to trust.
	CA         func() []byte
	KernelArgs KernelArgs
}

// Check returns the error that Render could return for any token and boot MAC.
// It holds no secret and names the remedy, so it suits a condition's message.
func (s Renderer) Check(r *run.Run) error {
	if r.Host.UsesMedia() {
		// A medium has no limit on the line.
		_, _, err := s.Params(r, StandInToken, nil)
		return err
	}
	_, err := s.Render(r, StandInToken, make(net.HardwareAddr, 6))
	return err
}

// Params returns the URL of the run's inspector, and all that it is told. bootMAC may be nil.
func (s Renderer) Params(r *run.Run, token string, bootMAC net.HardwareAddr) (inspector string, params wire.Params, err error) {
	if err := run.CheckURL("--bootstrap-url-base", s.API); err != nil {
		return "", params, err
	}
	inspector, params, err = r.Boot()
	params.API = strings.TrimRight(s.API, "/") // An inspector may append the route as it is.
	params.Namespace, params.Host = r.Host.Namespace, r.Host.Name
	params.Token, params.CA, params.BootMAC = token, s.CA(), bootMAC
	return inspector, params, err
}

// Render returns the script, which holds the token and must not be logged.
// bootMAC may be nil.
func (s Renderer) Render(r *run.Run, token string, bootMAC net.HardwareAddr) (string, error) {
	ramdisk, params, err := s.Params(r, token, bootMAC)
	if err != nil {
		return "", err
	}
	line, err := params.KernelLine()
	if err != nil {
		return "", err
	}
	line += quiet
	remedy := "shorten the image URL"
	if len(s.KernelArgs) > 0 {
		line = strings.Join(s.KernelArgs, " ") + " " + line
		remedy += " or --inspector-kernel-args"
	}
	if room := wire.MaxKernelLine - len(uefiPrefix); len(line) > room {
		return "", fmt.Errorf("%w: %d bytes where %d fit under UEFI; %s", wire.ErrKernelLineTooLong, len(line), room, remedy)
	}
	return fmt.Sprintf("#!ipxe\nkernel %[1]s/vmlinuz %[2]s\ninitrd %[1]s/initrd.img\nboot\n", strings.TrimRight(ramdisk, "/"), line), nil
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
