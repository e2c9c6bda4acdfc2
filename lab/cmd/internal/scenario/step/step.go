// Package step is the table of the steps that a scenario can have.
//
// Each step is in a file of its own, with its parsing, effect, undo and line in the
// manual. To add one, copy hold.go, add a row to TestEveryKindOfStep in
// ../runner/steps_test.go, and run make generate. The facts of wait and expect are
// a second table, in facts.go.
package step

import (
	"context"
	"maps"
	"slices"

	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

// Kind is an entry of the table of steps.
type Kind struct {
	// Name is the step's key in a scenario file.
	Name string
	// The step must have all of Required and one of OneOf, and may have Optional.
	Required, OneOf, Optional []string
	// Doc says in Markdown what the step does, for docs/reference/steps.md.
	Doc string

	// parse reads and validates the step's body, which may have these keys. It reports
	// problems on the nodes, and returns an Action even then.
	parse func(p *Parser, body yamlfile.Node, keys []string) Action
	// undo takes back what all the scenario's steps of this kind have done. It is
	// called even if there were none. A kind that leaves nothing behind has noUndo.
	undo undoFuncs
}

// Action is a parsed step.
type Action interface {
	// Scope says what the step touches.
	Scope() Scope
	// Run carries out the step. It records what to undo before it acts, since a
	// request that fails may still have taken effect.
	Run(ctx context.Context, e *Env) error
}

// An Action may also implement these.
type (
	// preflighter checks the lab before the scenario's first step.
	preflighter interface {
		preflight(ctx context.Context, e *Env) error
	}
	// summarizer replaces a body that must not be shown.
	summarizer interface {
		summary(body yamlfile.Node) string
	}
)

// Scope decides which scenarios may run at the same time, which hosts the clean-up
// waits for, and whose events a report shows.
type Scope struct {
	// These are the names in the step. Each may be empty.
	Host, OtherHost, Machine string
	// Creates and Deletes say what the step does to Machine.
	Creates, Deletes bool
	// ReadOnly is set for a step that only checks something.
	ReadOnly bool
	// WholeLab is set for a step that concerns more than the hosts that it names.
	WholeLab bool
	// Arbitrary is set for a step that can do anything, such as create machines.
	Arbitrary bool
}

// Step is one item of a scenario.
type Step struct {
	Line int
	// Kind is the Name of its entry in the table.
	Kind string
	// Text is the step on one line, much as it was written: `wait: {host: host-0, held: true}`.
	Text string
	// Action is nil for a step that is in no file, such as the clean-up.
	Action Action
}

// Scope returns that of the step's Action, if it has one.
func (s Step) Scope() Scope {
	if s.Action == nil {
		return Scope{}
	}
	return s.Action.Scope()
}

// Preflight returns an error if the lab is in a state in which the step must not run.
func (s Step) Preflight(ctx context.Context, e *Env) error {
	if action, ok := s.Action.(preflighter); ok {
		return action.preflight(ctx, e)
	}
	return nil
}

var table = map[string]Kind{}

func register(kind Kind) {
	if _, taken := table[kind.Name]; taken {
		panic("the step " + kind.Name + " is registered twice")
	}
	table[kind.Name] = kind
}

func kindNames() []string { return slices.Sorted(maps.Keys(table)) }

// Kinds returns the table of steps, sorted by name.
func Kinds() (kinds []Kind) {
	for _, name := range kindNames() {
		kinds = append(kinds, table[name])
	}
	return kinds
}
