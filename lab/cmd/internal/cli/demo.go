package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/cli/demo"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Start the lab if needed, and provision one server in it",
		Example: "  b7lab demo\n  b7lab logs console host-0",
		Args:    cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			if err := a.lab.Up(ctx, lab.Config{}); err != nil {
				return err
			}
			host, err := demo.Run(ctx, a.lab, progress.To(a.Err))
			if err != nil {
				return err
			}
			a.suggest(
				hint{"b7lab status", "see every host"},
				hint{"b7lab logs console " + host, "read what the server did"},
				hint{"b7lab example machine | kubectl apply -f -", "provision another"},
				hint{"kubectl delete machine " + demo.Name, "power off and release " + host},
			)
			return nil
		}),
	}
}
