package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/runner"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// runAndReport locks the lab, calls execute, prints the results and writes the reports.
func (a *app) runAndReport(ctx context.Context, status lab.Status, reports string, execute func(*runner.Lab) ([]report.Scenario, error)) error {
	if err := os.MkdirAll(reports, 0o755); err != nil {
		return fmt.Errorf("cannot create the directory for the reports (%w); choose a directory with --reports", err)
	}
	l, err := runner.Open(ctx, a.lab)
	if err != nil {
		return err
	}
	defer l.Close()

	// Ctrl-C also ends the reader of a pipe, and a terminal that closes may send SIGHUP
	// twice. Neither signal may interrupt the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	began := time.Now()
	results, err := execute(l)
	if len(results) == 0 {
		return err
	}
	run := report.Run{Lab: status.Name, Accelerator: status.Accelerator, Began: began, Took: time.Since(began), Scenarios: results}
	passed := a.printResults(run)
	junit, timeline, writeErr := run.Write(reports)
	if writeErr == nil {
		fmt.Fprintf(a.Out, "Reports: %s, %s\n", timeline, junit)
	}
	switch err := errors.Join(err, writeErr); {
	case err != nil || passed:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return exitStatus(exitFailure)
}

// printResults prints a line for each scenario, and reports whether all have passed.
func (a *app) printResults(run report.Run) bool {
	for _, s := range run.Scenarios {
		if s.Table != "" {
			fmt.Fprint(a.Out, "\n"+s.Table)
		}
		if s.Outcome == report.Failed {
			fmt.Fprintf(a.Err, "\n%s failed:\n  %s\n", s.Name, strings.ReplaceAll(s.Failure, "\n", "\n  "))
		}
	}
	passed := 0
	table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, s := range run.Scenarios {
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Outcome, s.Name, progress.Seconds(s.Took))
		if s.Outcome == report.Passed {
			passed++
		}
	}
	fmt.Fprintf(table, "%d of %d passed in %s.\n", passed, len(run.Scenarios), progress.Seconds(run.Took))
	_ = table.Flush() // The exit status and the reports show the result too.
	return passed == len(run.Scenarios)
}
