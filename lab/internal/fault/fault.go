// Package fault has the ways in which a lab can be broken. Each is one entry in
// table.go, from which the Go API, the command line, scenarios, chaos and the
// manual all learn of it.
package fault

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/output/suggest"
)

// Kind is an entry of the table.
type Kind struct {
	Name string
	// WholeLab is set for a fault that takes no host.
	WholeLab bool
	// Pair is set for a fault that takes a second host, and Mutual if that one has it too.
	Pair, Mutual bool
	// Once is set for a fault that leaves nothing to heal.
	Once bool

	// Effect is the line in b7lab fault --help. Manual, if set, replaces it in the
	// manual, which lists the faults with OperatorError in a table of their own.
	Effect, Manual string
	OperatorError  bool
	Chaos          ChaosRole

	// A fault has inject and, unless it happens once, heal; or traffic; or both.
	// A BMC's Traffic is rebuilt from its active faults at each change, so that
	// healing one fault cannot undo another.
	inject, heal func(context.Context, Target) error
	traffic      func(*Traffic)

	// hint is what b7lab status says of a host that has this fault and one of the
	// symptoms in explains. HOST stands for its name.
	explains Symptom
	hint     string
}

// Usage returns the name with the hosts that it takes, as in "bmc-swapped HOST OTHER".
func (k Kind) Usage() string {
	switch {
	case k.WholeLab:
		return k.Name
	case k.Pair:
		return k.Name + " HOST OTHER"
	}
	return k.Name + " HOST"
}

// mustBeComplete keeps any program from starting with a fault that would do
// nothing, or could not be healed.
func mustBeComplete(kinds []Kind) []Kind {
	for i, k := range kinds {
		var problem string
		switch {
		case k.Name == "" || slices.ContainsFunc(kinds[:i], func(other Kind) bool { return other.Name == k.Name }):
			problem = "needs a name of its own"
		case k.Effect == "":
			problem = "needs a line in Effect"
		case k.inject == nil && (k.traffic == nil || k.heal != nil):
			problem = "needs inject, or only traffic"
		case k.inject != nil && k.Once == (k.heal != nil):
			problem = "needs either heal or Once"
		case k.traffic != nil && (k.Once || k.WholeLab || k.Pair):
			problem = "has traffic, so it takes one host, and does not happen once"
		case (k.explains == 0) != (k.hint == ""):
			problem = "needs both explains and hint, or neither"
		default:
			continue
		}
		panic(fmt.Sprintf("the fault %q %s", k.Name, problem))
	}
	return kinds
}

// Find returns the fault of that name.
func Find(name string) (Kind, bool) {
	i := slices.IndexFunc(Kinds, func(kind Kind) bool { return kind.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return Kinds[i], true
}

// Names returns the name of every fault.
func Names() []string {
	var names []string
	for _, kind := range Kinds {
		names = append(names, kind.Name)
	}
	return names
}

// ChaosRole says how b7lab chaos uses a fault.
type ChaosRole int

const (
	// OwnSequence is for a fault that a sequence in package chaos names.
	OwnSequence ChaosRole = iota
	// FailsBMC faults fail the next request to a BMC, and StallsBMC faults delay it.
	// Chaos picks from both in every sequence that breaks a BMC.
	FailsBMC
	StallsBMC
	// NotInChaos faults are left out.
	NotInChaos
)

// WithRole returns the names of the faults that have one of the roles, in the roles' order.
func WithRole(roles ...ChaosRole) (names []string) {
	for _, role := range roles {
		for _, kind := range Kinds {
			if kind.Chaos == role {
				names = append(names, kind.Name)
			}
		}
	}
	return names
}

// Symptom is a way in which a host makes no progress. Symptoms combine with |.
type Symptom int

// The symptoms.
const (
	NoAnswer    Symptom = 1 << iota // Its cluster does not answer.
	NoObject                        // It has no PhysicalHost.
	WrongServer                     // The provider has found another server at its address.
	StuckInspecting
	StuckDeploying
	StuckCleaning
)

// Hint returns the hint of the first active fault that explains a host's symptom, or "".
func Hint(symptom Symptom, host string, active []string) string {
	for _, kind := range Kinds {
		if kind.explains&symptom != 0 && slices.Contains(active, kind.Name) {
			return strings.ReplaceAll(kind.hint, "HOST", host)
		}
	}
	return ""
}

// Fault is one kind of fault, on a host or on the whole lab. With is the second
// host of a kind that takes a pair.
type Fault struct{ Kind, Host, With string }

// Check refuses an unknown kind, and a host that is missing or out of place.
func (f Fault) Check() error {
	switch kind, found := Find(f.Kind); {
	case !found:
		return fmt.Errorf("the lab has no fault %q; %s", f.Kind, suggest.Hint(f.Kind, Names()))
	case kind.WholeLab && f.Host != "":
		return fmt.Errorf("%s is a fault of the whole lab; leave out the host", f.Kind)
	case !kind.WholeLab && f.Host == "":
		return fmt.Errorf("%s needs a host, such as host-0", f.Kind)
	case kind.Pair && (f.With == "" || f.With == f.Host):
		return fmt.Errorf("%s needs two different hosts, such as host-0 and host-1", f.Kind)
	case !kind.Pair && f.With != "":
		return fmt.Errorf("%s takes no second host; leave out %s", f.Kind, f.With)
	}
	return nil
}

// Hosts returns the hosts that have the fault. For the whole lab that is "".
func (f Fault) Hosts() []string {
	if f.With != "" {
		if kind, _ := Find(f.Kind); kind.Mutual {
			return []string{f.Host, f.With}
		}
	}
	return []string{f.Host}
}

// Fits reports whether f matches pattern, in which an empty field matches anything.
func (f Fault) Fits(pattern Fault) bool {
	return (pattern.Kind == "" || pattern.Kind == f.Kind) && (pattern.Host == "" || slices.Contains(f.Hosts(), pattern.Host))
}
