package fault

import (
	"context"
	"errors"
	"time"
)

// Target is what a fault can act on. The daemon implements the interfaces.
type Target struct {
	Fault
	Services Services
	// The rest belong to Fault.Host, and are nil for a fault of the whole lab.
	BMC       BMC
	Server    Server
	Downloads Downloads
	Objects   Objects
}

// Services are shared by the whole lab.
type Services interface {
	SetDHCP(ctx context.Context, running bool) error
	SetAPIServer(ctx context.Context, running bool) error
	KillManager(context.Context) error
}

// BMC is a host's BMC, and the network in front of it.
type BMC interface {
	KillBMC()
	StartBMC(context.Context) error
	ChangePassword() error
	SetTraffic(context.Context, Traffic) error
	// Swap makes this BMC and another host's answer at each other's address, or undoes that.
	Swap(ctx context.Context, other string, swapped bool) error
}

// Traffic is what happens to requests on their way to a BMC. The zero value lets
// them through. Where several fields are set, they apply in this order.
type Traffic struct {
	Drop               bool
	ForeignCertificate bool
	Delay              time.Duration
	// Redirect answers with a redirect to the decoy, and Status with that HTTP error.
	Redirect bool
	Status   int
}

// NeedsProxy reports whether the firewall alone cannot do it.
func (t Traffic) NeedsProxy() bool { return t != Traffic{Drop: t.Drop} }

// Server is a host's hardware.
type Server interface {
	CutPower(context.Context) error
	Hang(context.Context) error
	SetDiskFailed(ctx context.Context, failed bool) error
	SetLink(ctx context.Context, up bool) error
	// SetPartitioned is SetLink for another fault, so that healing one does not end the other.
	SetPartitioned(ctx context.Context, partitioned bool) error
	SetSlowLink(ctx context.Context, slow bool) error
	SetDataDisk(ctx context.Context, present bool) error
	SetEraseStall(ctx context.Context, on bool) error
}

// Downloads are a host's requests for OS images.
type Downloads interface {
	SetCorrupt(bool)
	SetCut(bool)
}

// ErrAPIServerDown is wrapped by the error of an Objects method that has not tried its change.
var ErrAPIServerDown = errors.New("while the API server is down; heal the whole lab")

// Objects are a host's PhysicalHost and Secret, in the cluster that holds them.
type Objects interface {
	Create(context.Context) error
	// CreateAlias registers the same BMC under another name, at a second address.
	CreateAlias(ctx context.Context, name string) error
	Delete(ctx context.Context, name string) error
	// Restore replaces the PhysicalHost by a copy with a new UID and no status.
	Restore(context.Context) error
	// Connect gives the PhysicalHost the BMC address and credentials of a host.
	Connect(ctx context.Context, host string) error
	// WritePassword puts the BMC's current password into the Secret.
	WritePassword(context.Context) error
	// Probe asks the provider to look at a host's BMC now, unless the API server is down.
	Probe(ctx context.Context, host string) error
}
