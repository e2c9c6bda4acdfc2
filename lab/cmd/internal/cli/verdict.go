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

// judge takes the lab, has scenarios played on it, and gives the verdict and the reports.
// An epilogue, if play returns one, prints the last lines.
func (a *app) judge(ctx context.Context, status lab.Status, reports string, play func(*runner.Lab) (_ []report.Scenario, epilogue func(), _ error)) error {
	if err := os.MkdirAll(reports, 0o755); err != nil {
		return fmt.Errorf("there is no place for the reports (%w); choose a directory with --reports", err)
	}
	l, err := runner.Open(ctx, a.lab)
	if err != nil {
		return err
	}
	defer l.Close()

	// Ctrl-C also ends the other side of a pipe, and a terminal that closes may hang
	// up twice. Neither must cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	began := time.Now()
	results, epilogue, err := play(l)
	if len(results) == 0 {
		return err
	}
	run := report.Run{Lab: status.Name, Accelerator: status.Accelerator, Began: began, Took: time.Since(began), Scenarios: results}
	passed := a.printVerdict(run)
	junit, timeline, unwritten := run.Write(reports)
	if unwritten == nil {
		fmt.Fprintf(a.Out, "Reports: %s, %s\n", timeline, junit)
	}
	if epilogue != nil {
		epilogue()
	}
	switch err := errors.Join(err, unwritten); {
	case err != nil || passed:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return exitStatus(exitFailure)
}

// printVerdict reports whether every scenario has passed.
func (a *app) printVerdict(run report.Run) bool {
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
	_ = table.Flush() // The exit status and the reports tell the verdict too.
	return passed == len(run.Scenarios)
}
