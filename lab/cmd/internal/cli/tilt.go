package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/tilt"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// tilt holds what the Tiltfile and the Makefile of the same checkout call. It is hidden,
// since it changes with them.
func (a *app) tilt() *cobra.Command {
	var loop *tilt.Loop
	// command opens the loop, and takes as many arguments as its usage line names.
	command := func(use string, run func(ctx context.Context, args []string) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Args: cobra.ExactArgs(strings.Count(use, " ")),
			RunE: interruptible(func(ctx context.Context, args []string) (err error) {
				if loop, err = tilt.Open(ctx, a.lab, a.bin, a.Err); err == nil {
					err = run(ctx, args)
				}
				return a.explainLabEnded(ctx, err)
			}),
		}
	}
	// withSettings loads the settings, and prints the result as JSON for Tilt.
	withSettings := func(use string, run func(context.Context, tilt.Settings) (any, error)) *cobra.Command {
		return command(use, func(ctx context.Context, _ []string) error {
			settings, err := tilt.LoadSettings()
			if err != nil {
				return err
			}
			result, err := run(ctx, settings)
			if err != nil {
				return err
			}
			return json.NewEncoder(a.Out).Encode(result)
		})
	}
	cmd := group("tilt", "For the Tiltfile; run make tilt",
		&cobra.Command{
			Use: "start up|ci [-- FLAG...]", Args: cobra.MinimumNArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				startLab := interruptible(func(ctx context.Context, _ []string) error { return tilt.StartLab(ctx, a.lab) })
				if err := startLab(cmd, args); err != nil {
					return err
				}
				return a.runTilt(cmd, append(args, "--context", lab.MgmtCluster))
			},
		},
		// This is the tilt on a lab's PATH.
		&cobra.Command{Use: "run -- [ARGUMENT...]", RunE: a.runTilt},
		&cobra.Command{
			Use: "inside -- SESSION TILT [ARGUMENT...]", Args: cobra.MinimumNArgs(2),
			RunE: func(cmd *cobra.Command, args []string) error {
				return a.standIn(cmd.Context(), args[1:], func(ctx context.Context, c lab.Command) (int, error) { return tilt.Inside(ctx, args[0], c) })
			},
		},
		&cobra.Command{
			Use: "outside -- COMMAND [ARGUMENT...]", Args: cobra.MinimumNArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error { return a.standIn(cmd.Context(), args, tilt.Outside) },
		},
		withSettings("plan", func(_ context.Context, s tilt.Settings) (any, error) { return loop.Plan(s) }),
		withSettings("manager", func(ctx context.Context, s tilt.Settings) (any, error) { return loop.Manager(ctx, s) }),
		command("inspector", func(ctx context.Context, _ []string) error { return loop.Inspector(ctx) }),
		command("restore", func(ctx context.Context, _ []string) error { return loop.Restore(ctx) }),
		command("status", func(ctx context.Context, _ []string) error { return a.watchStatus(ctx, "table", false) }),
		command("follow HOST", func(ctx context.Context, args []string) error { return loop.Follow(ctx, args[0], a.Out) }),
		command("provision HOST", func(ctx context.Context, args []string) error { return loop.Provision(ctx, args[0]) }),
		command("release HOST", func(ctx context.Context, args []string) error { return loop.Release(ctx, args[0]) }),
		command("inspect HOST", func(ctx context.Context, args []string) error { return loop.Inspect(ctx, args[0]) }),
		command("erase HOST", func(ctx context.Context, args []string) error { return loop.Erase(ctx, args[0]) }),
	)
	cmd.Hidden, cmd.Example = true, ""
	return cmd
}

func (a *app) runTilt(cmd *cobra.Command, args []string) error {
	return a.explainLabEnded(cmd.Context(), a.standIn(cmd.Context(), args, func(ctx context.Context, c lab.Command) (int, error) {
		return tilt.Run(ctx, a.lab, a.bin, c)
	}))
}

// explainLabEnded replaces an error if its cause is that the lab has ended, which ends Tilt too.
func (a *app) explainLabEnded(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	if _, labErr := a.lab.RESTConfig(ctx); errors.Is(labErr, lab.ErrNotRunning) || errors.Is(labErr, control.ErrNoAnswer) {
		return fmt.Errorf("the lab %q has ended or died; its logs are in %s. To start again, run: make tilt", a.lab.Name(), a.lab.LogDir())
	}
	return err
}
