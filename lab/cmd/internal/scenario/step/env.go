package step

import (
	"context"
	"reflect"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// Env is what a step can use of the scenario that is running.
type Env struct {
	Lab  *labclient.Client
	Show progress.Reporter
	// Dir is where commands run. If it is empty, they run in the current directory.
	Dir string
	// Start is the index in the lab's history at which the scenario began.
	Start int
	// Watch returns the lab's history, or a permanent error once an invariant is broken.
	Watch func(context.Context) ([]journal.Event, error)

	state stateMap
}

// stateMap holds what steps remember for later steps, with one value of each type.
// So a step declares its state in its own file, and not as a field of Env or Parser.
type stateMap map[reflect.Type]any

// stateOf returns the value of type T, which starts as zero.
func stateOf[T any](state *stateMap) *T {
	if *state == nil {
		*state = stateMap{}
	}
	key := reflect.TypeFor[T]()
	if (*state)[key] == nil {
		(*state)[key] = new(T)
	}
	return (*state)[key].(*T)
}

// mapOf is stateOf for a map, which starts empty.
func mapOf[M ~map[K]V, K comparable, V any](state *stateMap) M {
	m := stateOf[M](state)
	if *m == nil {
		*m = M{}
	}
	return *m
}

// Stage is a part of the clean-up.
type Stage int

// The stages, in their order.
const (
	stopWorkloads Stage = iota
	healFaults
	// No machine can be released without a manager.
	restartManager
	// All that follows expects the objects on mgmt.
	moveBack
	// PowerOff belongs to the runner, which knows the hosts that the scenario has used.
	PowerOff
	endHolds
	// A change may block a release, and a release may need an object that was created.
	revertChanges
	deleteMachines
	deleteObjects
	restoreManager
	// AwaitHosts belongs to the runner too.
	AwaitHosts
	// An erase that is under way needs its mode until then.
	restoreHosts
)

type undoFuncs map[Stage]func(context.Context, *Env) error

// noUndo differs from nil, so that a test can tell it from a forgotten undo.
var noUndo = undoFuncs{}

// CleanUp undoes the steps that have run, and calls the runner's own functions at
// their stages. It goes on after an error, unless the lab is lost.
func (e *Env) CleanUp(ctx context.Context, own map[Stage]func(context.Context) error) error {
	var funcs []func() error
	for stage := range restoreHosts + 1 {
		if do := own[stage]; do != nil {
			funcs = append(funcs, func() error { return do(ctx) })
		}
		for _, kind := range Kinds() {
			if undo := kind.undo[stage]; undo != nil {
				funcs = append(funcs, func() error { return undo(ctx, e) })
			}
		}
	}
	return labclient.TryEach(funcs, func(do func() error) error { return do() })
}
