package lab

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// Fault is a way to break a lab, from outside the provider.
type Fault string

// The faults of a host. All but PowerCut and HostRestored last until they are healed.
const (
	// BMCKill kills the BMC's process.
	BMCKill Fault = fault.BMCKill
	// BMCBlackhole drops every packet to the BMC.
	BMCBlackhole Fault = fault.BMCBlackhole
	// BMCSlow delays each request to the BMC by 5 s.
	BMCSlow Fault = fault.BMCSlow
	// BMCErrors answers each with 500.
	BMCErrors Fault = fault.BMCErrors
	// BMCPassword changes the BMC's password. Healing writes it into the host's Secret.
	BMCPassword Fault = fault.BMCPassword
	// BMCCert gives the BMC a certificate from an unknown authority.
	BMCCert Fault = fault.BMCCert
	// BMCRedirect redirects each request to the lab's decoy.
	BMCRedirect Fault = fault.BMCRedirect
	// BMCSwapped makes the BMCs of two hosts answer at each other's address. It needs FaultWith.
	BMCSwapped Fault = fault.BMCSwapped
	// WrongAddress gives a PhysicalHost another's BMC address and credentials. It needs FaultWith.
	WrongAddress Fault = fault.WrongAddress
	// HostTwin registers the BMC a second time, as HOST-twin, at another address.
	HostTwin Fault = fault.HostTwin
	// HostDeleted deletes the PhysicalHost. Healing registers it anew, with no claim.
	HostDeleted Fault = fault.HostDeleted
	// HostRestored replaces the PhysicalHost by a copy with a new UID and no status.
	HostRestored Fault = fault.HostRestored
	// DataDisk gives the server, from its next power-on, a smaller disk that holds somebody's files.
	DataDisk Fault = fault.DataDisk
	// PowerCut switches the server off without warning.
	PowerCut Fault = fault.PowerCut
	// LinkDown pulls a host's network cable. Its BMC stays reachable.
	LinkDown Fault = fault.LinkDown
	// ImageCorrupt changes a byte of the OS image that the host downloads.
	ImageCorrupt Fault = fault.ImageCorrupt
	// ImageCut breaks off each of its downloads after 30% of the image.
	ImageCut Fault = fault.ImageCut
)

// The faults of the whole lab. All but ManagerKill last until they are healed.
const (
	// DHCPDown stops the DHCP and TFTP server.
	DHCPDown Fault = fault.DHCPDown
	// ManagerKill kills the provider's manager, which Kubernetes restarts.
	ManagerKill Fault = fault.ManagerKill
	// APIServerDown kills the API server, and keeps it from restarting.
	APIServerDown Fault = fault.APIServerDown
)

// Fault breaks a host, or with "" the whole lab. It returns when the fault is in force.
func (l *Lab) Fault(ctx context.Context, fault Fault, host string) error {
	return l.FaultWith(ctx, fault, host, "")
}

// FaultWith is Fault for those that take a second host.
func (l *Lab) FaultWith(ctx context.Context, fault Fault, host, other string) error {
	return l.ask(ctx, control.Request{Op: control.Fault, Fault: string(fault), Host: host, With: other}, nil)
}

// Heal ends a host's faults and its hold. With "" it ends every fault and hold
// in the lab, and takes back the flags that a scenario has given the manager.
func (l *Lab) Heal(ctx context.Context, host string) error {
	return l.ask(ctx, control.Request{Op: control.Heal, Host: host}, nil)
}

// Hold makes the image server stop a host's download of an OS image at a
// percentage, until Resume or Heal. At 100 it keeps back the last byte.
func (l *Lab) Hold(ctx context.Context, host string, percent int) error {
	return l.ask(ctx, control.Request{Op: control.Hold, Host: host, Percent: percent}, nil)
}

// Resume ends a Hold.
func (l *Lab) Resume(ctx context.Context, host string) error {
	return l.ask(ctx, control.Request{Op: control.Resume, Host: host}, nil)
}

// Violations returns a line for each time, up to the first 1,000, that an
// invariant has been broken since the lab started. It also works after Down.
func (l *Lab) Violations(ctx context.Context) ([]string, error) {
	if err := l.shareLogs(ctx, control.ShareLogs); err != nil {
		return nil, err
	}
	return l.readViolations()
}

func (l *Lab) readViolations() ([]string, error) {
	text, err := os.ReadFile(l.paths.ViolationLog())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), err
}
