package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/runner"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func (a *app) chaos() *cobra.Command {
	var chaos runner.Chaos
	var reports string
	cmd := &cobra.Command{
		Use:   "chaos",
		Short: "Claim, release and break hosts at random, and check that the provider recovers",
		Long: "Claim, release and break the free hosts at random: the simulated ones, if the lab has any.\n" +
			"Then heal all faults, wait for the hosts to settle, and release what is left. The exit status is 1\n" +
			"if they do not settle or an invariant is broken; the steps are then saved for b7lab run.",
		Example: "  b7lab up --sim 200\n  b7lab chaos\n  b7lab chaos --seed 7 --duration 10m",
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if chaos.Duration <= 0 {
				return usagef("--duration must be positive, such as 90s or 10m, not %s", chaos.Duration)
			}
			if !cmd.Flags().Changed("seed") {
				chaos.Seed = rand.Uint64N(1e6)
			}
			chaos.File = filepath.Join(reports, fmt.Sprintf("chaos-%d.yaml", chaos.Seed))
			return nil
		},
		RunE: interruptible(func(ctx context.Context, _ []string) error { return a.runChaos(ctx, chaos, reports) }),
	}
	cmd.Flags().Uint64Var(&chaos.Seed, "seed", 0, "the same `number` gives the same steps on the same hosts (default: a random one)")
	cmd.Flags().DurationVar(&chaos.Duration, "duration", 2*time.Minute, "how long to run before healing all faults")
	cmd.Flags().StringVar(&reports, "reports", defaultReports, "the directory for junit.xml, timeline.html and the steps of a failure")
	return cmd
}

// runChaos saves the steps of a round that has failed.
func (a *app) runChaos(ctx context.Context, chaos runner.Chaos, reports string) error {
	status, err := a.lab.Status(ctx)
	if err != nil {
		return err
	}
	saved := false
	err = a.runAndReport(ctx, status, reports, func(l *runner.Lab) ([]report.Scenario, error) {
		rounds, file, err := l.Chaos(ctx, chaos, progress.To(a.Err))
		if len(rounds) == 0 || rounds[len(rounds)-1].Outcome != report.Failed || len(rounds[len(rounds)-1].Steps) == 0 {
			return rounds, err
		}
		if saveErr := os.WriteFile(chaos.File, file, 0o644); saveErr != nil {
			return rounds, errors.Join(err, fmt.Errorf("the steps were not saved (%w); --seed %d repeats them", saveErr, chaos.Seed))
		}
		saved = true
		return rounds, err
	})
	if saved {
		fmt.Fprintf(a.Out, "To take the same steps again: %s\n", state.Command(a.lab.Name(), "run "+shellQuote(chaos.File)))
	}
	return err
}
