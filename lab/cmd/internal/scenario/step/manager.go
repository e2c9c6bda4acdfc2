package step

import (
	"context"
	"slices"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

func init() {
	register(Kind{
		Name: "manager", Optional: []string{"inspectionTimeout", "deploymentTimeout", "cleaningTimeout", "bmcPollInterval"},
		Doc:   "Restarts the manager with these [flags](flags.md). `manager: {}` takes them back",
		parse: parseManager,
		undo:  undoFuncs{restartManager: resetFlagsIf(flagsFailed), restoreManager: resetFlagsIf(flagsChanged)},
	})
}

// Manager restarts the manager with these settings. Zero means the lab's own.
type Manager struct{ InspectionTimeout, DeploymentTimeout, CleaningTimeout, BMCPollInterval time.Duration }

// flagState is what a scenario has done to the manager's flags.
type flagState int

const (
	flagsDefault flagState = iota
	flagsChanged
	// With flagsFailed, there may be no manager running.
	flagsFailed
)

func parseManager(_ *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	return Manager{
		InspectionTimeout: m.Get("inspectionTimeout").Duration(),
		DeploymentTimeout: m.Get("deploymentTimeout").Duration(),
		CleaningTimeout:   m.Get("cleaningTimeout").Duration(),
		BMCPollInterval:   m.Get("bmcPollInterval").Duration(),
	}
}

func (Manager) Scope() Scope { return Scope{WholeLab: true} }

func (a Manager) Run(ctx context.Context, e *Env) error {
	var flags []string
	for flag, value := range map[string]time.Duration{
		"--inspection-timeout=": a.InspectionTimeout,
		"--deployment-timeout=": a.DeploymentTimeout,
		"--cleaning-timeout=":   a.CleaningTimeout,
		"--bmc-poll-interval=":  a.BMCPollInterval,
	} {
		if value != 0 {
			flags = append(flags, flag+value.String())
		}
	}
	slices.Sort(flags)
	err := e.Lab.Ask(ctx, control.Request{Op: control.SetFlags, Flags: flags}, nil)
	switch state := stateOf[flagState](&e.state); {
	case err != nil:
		*state = flagsFailed
	case len(flags) > 0:
		*state = flagsChanged
	default:
		*state = flagsDefault
	}
	return err
}

func resetFlagsIf(state flagState) func(context.Context, *Env) error {
	return func(ctx context.Context, e *Env) error {
		if *stateOf[flagState](&e.state) != state {
			return nil
		}
		return Manager{}.Run(ctx, e)
	}
}
