package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/tilt"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// tilt holds what the Tiltfile and the Makefile of the same checkout call. It is hidden,
// since it changes with them.
func (a *app) tilt() *cobra.Command {
	command := func(use string, args int, run func(context.Context, *tilt.Loop, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Args: cobra.ExactArgs(args), RunE: interruptible(func(ctx context.Context, args []string) error {
			loop, err := tilt.Open(ctx, a.lab, a.Err)
			if err == nil {
				err = run(ctx, loop, args)
			}
			return a.explainLabEnded(ctx, err)
		})}
	}
	plain := func(use string, run func(*tilt.Loop, context.Context) error) *cobra.Command {
		return command(use, 0, func(ctx context.Context, loop *tilt.Loop, _ []string) error { return run(loop, ctx) })
	}
	onHost := func(use string, run func(*tilt.Loop, context.Context, string) error) *cobra.Command {
		return command(use+" HOST", 1, func(ctx context.Context, loop *tilt.Loop, args []string) error { return run(loop, ctx, args[0]) })
	}
	// withSettings loads the settings, and prints the result as JSON for Tilt.
	withSettings := func(use string, run func(context.Context, *tilt.Loop, tilt.Settings) (any, error)) *cobra.Command {
		return plain(use, func(loop *tilt.Loop, ctx context.Context) error {
			settings, err := tilt.LoadSettings()
			if err != nil {
				return err
			}
			result, err := run(ctx, loop, settings)
			if err != nil {
				return err
			}
			return json.NewEncoder(a.Out).Encode(result)
		})
	}
	cmd := group("tilt", "For the Tiltfile; run make tilt",
		&cobra.Command{
			Use: "start up|ci [-- FLAG...]", Args: cobra.MinimumNArgs(1),
			RunE: interruptible(func(ctx context.Context, args []string) error { return tilt.Start(ctx, a.lab, args) }),
		},
		withSettings("plan", func(_ context.Context, loop *tilt.Loop, s tilt.Settings) (any, error) { return loop.Plan(s) }),
		withSettings("manager", func(ctx context.Context, loop *tilt.Loop, s tilt.Settings) (any, error) {
			return loop.Manager(ctx, s)
		}),
		plain("inspector", (*tilt.Loop).Inspector),
		plain("restore", (*tilt.Loop).Restore),
		plain("status", func(_ *tilt.Loop, ctx context.Context) error {
			return watchChanges(ctx, a.statusAs(statusTable(false)), a.display(true))
		}),
		onHost("follow", func(loop *tilt.Loop, ctx context.Context, host string) error { return loop.Follow(ctx, host, a.Out) }),
		onHost("provision", (*tilt.Loop).Provision),
		onHost("release", (*tilt.Loop).Release),
	)
	cmd.Hidden, cmd.Example = true, ""
	return cmd
}

// explainLabEnded replaces an error if its cause is that the lab has ended. Tilt must then be
// restarted, since a new lab has another port and other keys, which Tilt reads only at its start.
func (a *app) explainLabEnded(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	if _, labErr := a.lab.RESTConfig(ctx); errors.Is(labErr, lab.ErrNotRunning) || errors.Is(labErr, control.ErrNoAnswer) {
		return fmt.Errorf("the lab %q has ended or died; its logs are in %s. Quit Tilt, and run: make tilt", a.lab.Name(), a.lab.LogDir())
	}
	return err
}
