// Package run holds the rules of a run: one boot of the ramdisk, for one purpose, with
// credentials of its own. The controllers and the listeners ask it what may happen.
//
// A Run is a view of a host, its token Secret and its owner. It has no state of its own,
// so any replica can build it. purpose.go has the kinds of run.
package run

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// Run is a run as its objects show it. Its methods read nothing; those of Store do.
type Run struct {
	Purpose *Purpose
	Host    *infrav1.PhysicalHost
	// Machine owns the run. It is nil if the host does, and until Store.Admit has read it.
	Machine *infrav1.Beskar7Machine
	// Credentials are nil until they have been read, and if the host has none.
	Credentials *token.Credentials
}

// Of returns the run that a host shows, without its owner or credentials: that of its job,
// if it has one, and else a machine's.
func Of(host *infrav1.PhysicalHost) *Run {
	i := slices.IndexFunc(purposes, func(p *Purpose) bool { return p.phase(host) != 0 })
	if i < 0 {
		return ForMachine(host, nil)
	}
	return &Run{Purpose: purposes[i], Host: host}
}

// ForMachine returns the run that provisions a host for a machine.
func ForMachine(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) *Run {
	return &Run{Purpose: Provision, Host: host, Machine: machine}
}

// Phase is how far a run has come. Phases are bits, so that a rule can name several.
type Phase uint

// The phases, in order. The zero Phase is that of a host in an unknown state, and allows nothing.
const (
	// Pending lasts until the host's status shows that a run is wanted.
	Pending Phase = 1 << iota
	// Starting lasts until the server has been powered on.
	Starting
	// Booting lasts until the inspector's report is in.
	Booting
	// Validating lasts until the owner has accepted the report.
	Validating
	// Writing lasts until the inspector reports its outcome.
	Writing
	Succeeded
	Failed
	// Blocked is a BMC error before the inspector was heard from, and Interrupted one after.
	Blocked
	Interrupted

	active   = Booting | Validating | Writing
	anyPhase = ^Phase(0)
)

// Phase returns how far the run has come.
func (r *Run) Phase() Phase { return r.Purpose.phase(r.Host) }

func (r *Run) in(phases Phase) bool { return r.Phase()&phases != 0 }

// Active reports whether the server has been started, and the run has not ended.
func (r *Run) Active() bool { return r.in(active) }

// Ended reports whether the host's status has the run's outcome.
func (r *Run) Ended() bool { return r.in(Succeeded | Failed) }

// WaitsForBMC reports whether the run cannot go on until the BMC recovers.
func (r *Run) WaitsForBMC() bool { return r.in(Blocked | Interrupted) }

// wanted reports whether the owner still wants the run. A provisioned machine keeps its
// provider ID through a move, which its host's status does not survive.
func (r *Run) wanted() bool {
	m := r.Machine
	return m == nil || m.Spec.ProviderID == "" && m.Status.Phase != infrav1.PhaseFailed && m.DeletionTimestamp.IsZero()
}

// Issued reports whether the credentials were issued for this very run.
func (r *Run) Issued() bool {
	return r.Credentials.IssuedTo(r.Machine) && r.Credentials.Purpose() == r.Purpose.name
}

// Store reads and writes what runs keep in Secrets and ConfigMaps.
type Store struct {
	token.Store
	media Media
}

// NewStore returns a Store whose client caches nothing, as Admit and the methods that send a signal need.
func NewStore(c client.Client) Store { return NewControllerStore(c, c, nil) }

// NewControllerStore returns a Store that can start hosts that use virtual media.
// c must not cache Secrets or ConfigMaps, and live must not cache anything.
func NewControllerStore(c client.Client, live client.Reader, media Media) Store {
	return Store{Store: token.Store{Client: c, Live: live}, media: media}
}

// Open returns the run for which a host's credentials were issued, or a token.Denied.
func (s Store) Open(ctx context.Context, host *infrav1.PhysicalHost) (*Run, error) {
	credentials, err := s.Get(ctx, host)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(purposes, func(p *Purpose) bool { return p.name == credentials.Purpose() })
	if i < 0 {
		return nil, ErrOtherPurpose
	}
	return &Run{Purpose: purposes[i], Host: host, Credentials: credentials}, nil
}

// Load reads the run's credentials. It is no error if there are none.
func (s Store) Load(ctx context.Context, r *Run) (err error) {
	if r.Credentials, err = s.Get(ctx, r.Host); token.IsAbsent(err) {
		return nil
	}
	return err
}
