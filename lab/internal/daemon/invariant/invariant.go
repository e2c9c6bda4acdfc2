// Package invariant checks what a lab observes against rules that hold under any
// fault. It has its own copy of the rules, so that it does not share the provider's bugs.
package invariant

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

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
	NothingForDecoy   = "no-credential-to-decoy"
	NoSecretShown     = "no-secret-shown"
)

// Checker is told what happens, and reports each violation. Its methods may be
// called from any goroutine.
type Checker struct {
	// IsReleased, if set, asks the cluster whether a machine has been released by now. The
	// provider may learn of that, and act on it, before the checker is told.
	IsReleased func(machine string, uid types.UID) bool
	// Rack must be set for writes to be checked.
	Rack Rack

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
	secrets             secrets.Set
	recent              []Text
}

// New returns a checker that gives violations to violated, which must not call it back.
func New(violated func(journal.Event)) *Checker {
	return &Checker{
		violated: violated, hosts: map[string]host{}, machines: map[string]machine{}, adoptions: map[string]adoption{}, secrets: secrets.Set{},
		claims: newClaims(), busyUntil: map[string]time.Time{}, offSince: map[string]time.Time{},
	}
}

func (c *Checker) violate(invariant, host, format string, args ...any) {
	text := c.redact(Text{Content: invariant + ": " + fmt.Sprintf(format, args...)})
	c.violated(journal.Event{Kind: journal.Violation, Host: host, Value: invariant, Text: text})
}
