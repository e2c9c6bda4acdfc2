// Package scenario reads scenario files, and holds the built-in ones. Package step
// defines the steps, and package runner runs them.
package scenario

import (
	"slices"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
)

// Scenario is a file that has been parsed and validated.
type Scenario struct {
	Name, Description string
	// Source is the file's path as it was given, or the name of a built-in one.
	Source string
	// Dir is where commands run: the file's directory, or empty for the current one.
	Dir   string
	Steps []step.Step
	// Move marks the rehearsal of clusterctl move. It has no Steps, since what it
	// does depends on where the cluster's node lands.
	Move bool
}

// MoveRehearsal returns the one built-in scenario that has no file, and needs two clusters.
func MoveRehearsal() Scenario {
	return Scenario{
		Name: "move", Source: "move", Move: true,
		Description: "clusterctl move takes a live cluster to the target and back, and harms nothing.",
	}
}

// Hosts returns the hosts that the steps name, sorted.
func (s Scenario) Hosts() (names []string) {
	for _, item := range s.Steps {
		scope := item.Scope()
		names = append(names, scope.Host, scope.OtherHost)
	}
	return distinct(names)
}

// Machines returns the machines that the steps name, sorted.
func (s Scenario) Machines() (names []string) {
	for _, item := range s.Steps {
		names = append(names, item.Scope().Machine)
	}
	return distinct(names)
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
