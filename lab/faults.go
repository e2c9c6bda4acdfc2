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

// Fault is a way to break a lab, from outside the provider. Any name that b7lab fault
// takes is one, whether or not it has a constant.
type Fault string

// The faults of a host; docs/reference/faults.md describes each. All but PowerCut, OSHang
// and HostRestored last until they are healed. BMCSwapped and WrongAddress need FaultWith.
const (
	BMCKill      Fault = fault.BMCKill
	BMCBlackhole Fault = fault.BMCBlackhole
	BMCSlow      Fault = fault.BMCSlow
	BMCErrors    Fault = fault.BMCErrors
	BMCPassword  Fault = fault.BMCPassword
	BMCCert      Fault = fault.BMCCert
	BMCRedirect  Fault = fault.BMCRedirect
	BMCSwapped   Fault = fault.BMCSwapped
	WrongAddress Fault = fault.WrongAddress
	HostTwin     Fault = fault.HostTwin
	HostDeleted  Fault = fault.HostDeleted
	HostRestored Fault = fault.HostRestored
	DataDisk     Fault = fault.DataDisk
	EraseStall   Fault = fault.EraseStall
	PowerCut     Fault = fault.PowerCut
	OSHang       Fault = fault.OSHang
	DiskFailed   Fault = fault.DiskFailed
	Partition    Fault = fault.Partition
	LinkDown     Fault = fault.LinkDown
	LinkSlow     Fault = fault.LinkSlow
	ImageCorrupt Fault = fault.ImageCorrupt
	ImageCut     Fault = fault.ImageCut
)

// The faults of the whole lab. All but ManagerKill last until they are healed.
const (
	DHCPDown      Fault = fault.DHCPDown
	ManagerKill   Fault = fault.ManagerKill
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

// Power is what can be done at a server's own buttons.
type Power string

// The actions. None warns the OS, and none needs the BMC.
const (
	PowerOn  Power = control.PowerOn
	PowerOff Power = control.PowerOff
	Reboot   Power = control.Reboot
)

// Power switches a host on or off, or resets it. That breaks no invariant.
func (l *Lab) Power(ctx context.Context, host string, action Power) error {
	return l.ask(ctx, control.Request{Op: control.Power, Host: host, Power: string(action)}, nil)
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
