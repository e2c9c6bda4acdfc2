// Package invariant checks what a lab observes against rules that hold under any
// fault. It has its own copy of the rules, so that it does not share the provider's bugs.
package invariant

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/output/secrets"
)

// The invariants.
const (
	LegalTransitions  = "legal-transitions"
	OneConsumer       = "one-consumer"
	LeftAlone         = "provisioned-left-alone"
	ClaimedServerOnly = "claimed-server-only"
	ForeignDataKept   = "no-foreign-data-overwritten"
	ErasedOnlyWhenDue = "erased-only-when-due"
	NothingLeftBehind = "nothing-left-behind"
	NothingForDecoy   = "no-credential-to-decoy"
	NoSecretShown     = "no-secret-shown"
)

// Rack tells a checker what only the lab knows. A server has the name of the host
// that the lab registered for it.
type Rack interface {
	// ServerAt returns the server that has a BMC address, or "".
	ServerAt(address string) string
	// Current asks the cluster for some hosts and their consumers, since the provider
	// may act on a change before the checker is told. The answer is not complete if the cluster does
	// not answer, or has a host for the server in a namespace that is not watched.
	Current(server string, hosts []string) (_ []*infrav1.PhysicalHost, _ []*infrav1.Beskar7Machine, complete bool)
	// IsReleased asks the cluster, for the same reason, whether a machine has been released by now.
	IsReleased(machine string, uid types.UID) bool
	// DiskVersions has a value for each of a server's own disks, which changes when that is
	// written to. It must not wait. IsBlank reads the disk at an index.
	DiskVersions(server string) []int64
	IsBlank(server string, disk int) bool
	// HasMedium reports whether a server's virtual CD drive holds one.
	HasMedium(server string) bool
}

// Checker is told what happens, and reports each violation. Its methods may be
// called from any goroutine.
type Checker struct {
	rack     Rack
	violated func(journal.Event)

	mu       sync.Mutex
	hosts    map[string]host
	machines map[string]machine
	// adoptions are those not checked yet, by the name of their machine.
	adoptions map[string]adoption
	claims    claims
	// busyUntil is when a claim last allowed writes to a server, and offSince when
	// one that is off went off.
	busyUntil, offSince map[string]time.Time
	// erasableUntil is when a server could last be erased.
	erasableUntil map[string]time.Time
	disks         map[string]*disks
	// rebootedFor has the request for which a server was last reset.
	rebootedFor map[string]string
	// owesEject has the hosts whose last version admitted to a medium.
	owesEject map[string]types.UID
	drives    map[string]drive
	secrets   secrets.Set
	recent    []Text
}

// New returns a checker that gives violations to violated, which must not call it back.
func New(rack Rack, violated func(journal.Event)) *Checker {
	return &Checker{
		rack: rack, violated: violated,
		hosts: map[string]host{}, machines: map[string]machine{}, adoptions: map[string]adoption{}, secrets: secrets.Set{},
		claims: newClaims(), busyUntil: map[string]time.Time{}, offSince: map[string]time.Time{},
		rebootedFor:   map[string]string{},
		erasableUntil: map[string]time.Time{}, disks: map[string]*disks{}, owesEject: map[string]types.UID{}, drives: map[string]drive{},
	}
}

func (c *Checker) violate(invariant, host, format string, args ...any) {
	text := c.redact(Text{Content: invariant + ": " + fmt.Sprintf(format, args...)})
	c.violated(journal.Event{Kind: journal.Violation, Host: host, Value: invariant, Text: text})
}
