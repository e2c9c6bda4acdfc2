package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/report"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/runner"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

const defaultReports = "_artifacts"

type runFlags struct {
	all, list, print, check bool
	parallel                int
	reports                 string
}

func (a *app) run() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run SCENARIO|FILE...",
		Short: "Run scenarios on the lab, and report which pass",
		Long: "Run scenarios on the lab, and report which pass. The exit status is 1 if one fails.\n" +
			"Each heals and releases what it has touched, also after a failure or Ctrl-C.",
		Example: `  b7lab run bmc-killed-mid-deploy
  b7lab run --list
  b7lab run --print cycle > mine.yaml
  b7lab run mine.yaml`,
		RunE: interruptible(func(ctx context.Context, names []string) error {
			switch {
			case (flags.list && flags.print) || ((flags.list || flags.print) && (flags.all || flags.check)):
				return usagef("--list and --print cannot be combined with each other, --all or --check")
			case (flags.all || flags.list) && len(names) > 0:
				return usagef("--all and --list take no scenario")
			case flags.list:
				return a.listScenarios(ctx)
			case flags.print && len(names) != 1:
				return usagef("--print takes one built-in scenario; see b7lab run --list")
			case flags.print:
				text, err := scenario.BuiltinText(names[0])
				return a.print(string(text), err)
			case !flags.all && len(names) == 0:
				return usagef("name a scenario or a file, or give --all; b7lab run --list shows the built-in ones")
			case flags.parallel < 1:
				return usagef("--parallel must be at least 1, not %d", flags.parallel)
			}
			return a.runScenarios(ctx, names, flags)
		}),
	}
	f := cmd.Flags()
	f.BoolVar(&flags.all, "all", false, "run every built-in scenario but the rehearsals; move only in a lab of two clusters")
	f.BoolVar(&flags.list, "list", false, "list the built-in scenarios")
	f.BoolVar(&flags.print, "print", false, "print a built-in scenario, as a starting point for your own")
	f.BoolVar(&flags.check, "check", false, "only check the files; this needs no lab")
	f.IntVar(&flags.parallel, "parallel", 3, "how many scenarios may overlap, if they use different hosts")
	f.StringVar(&flags.reports, "reports", defaultReports, "the directory for junit.xml and timeline.html")
	return cmd
}

// listScenarios keeps what --all does not run out of the list that scripts read.
func (a *app) listScenarios(ctx context.Context) error {
	status, _ := a.lab.Status(ctx)
	canMove := slices.Contains(status.Clusters, lab.TargetCluster)
	if move := scenario.MoveRehearsal(); !canMove {
		defer fmt.Fprintf(a.Err, "\nA lab started with up --clusters 2 also has %s: %s\n", move.Name, move.Description)
	}
	list := func(to io.Writer, scenarios []scenario.Scenario) error {
		table := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
		for _, s := range scenarios {
			fmt.Fprintf(table, "%s\t%s\n", s.Name, s.Description)
		}
		return table.Flush()
	}
	if err := list(a.Out, scenario.Builtins(canMove)); err != nil {
		return err
	}
	fmt.Fprintln(a.Err, "\nThese rehearsals make a cluster, in a lab started with up --hosts 1 --sim 6:")
	return list(a.Err, scenario.Rehearsals())
}

// loadScenarios checks every file, against the lab's hosts if it has any. With
// no names it loads the built-in scenarios that the lab can run.
func loadScenarios(names []string, status lab.Status) (scenarios []scenario.Scenario, err error) {
	if len(names) == 0 {
		for _, s := range scenario.Builtins(slices.Contains(status.Clusters, lab.TargetCluster)) {
			names = append(names, s.Name)
		}
	}
	var hosts []string
	for _, host := range status.Hosts {
		hosts = append(hosts, host.Name)
	}
	scenarios = make([]scenario.Scenario, len(names))
	for i, name := range names {
		var loadErr error
		scenarios[i], loadErr = scenario.Load(name, hosts)
		err = errors.Join(err, loadErr)
	}
	return scenarios, err
}

func (a *app) runScenarios(ctx context.Context, names []string, flags runFlags) error {
	status, statusErr := a.lab.Status(ctx)
	scenarios, err := loadScenarios(names, status)
	if err != nil {
		return err
	}
	if flags.check {
		for _, s := range scenarios {
			if s.Move {
				fmt.Fprintf(a.Out, "%s: built in, with no file to check\n", s.Name)
				continue
			}
			fmt.Fprintf(a.Out, "%s: no mistake in the %d steps\n", s.Name, len(s.Steps))
		}
		return nil
	}
	if statusErr != nil {
		return statusErr
	}
	return a.runAndReport(ctx, status, flags.reports, func(l *runner.Lab) ([]report.Scenario, error) {
		return l.Run(ctx, scenarios, flags.parallel, progress.To(a.Err)), nil
	})
}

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
