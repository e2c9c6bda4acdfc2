package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
)

func (a *app) status() *cobra.Command {
	var format string
	var watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each host's state, consumer, power, BMC health, boots and faults, and why it waits",
		Example: `  b7lab status
  b7lab status --watch
  b7lab status -o json`,
		Args: cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			if err := checkFormat(format); err != nil {
				return err
			}
			render := printStatus
			if format == "json" {
				render = printJSON[lab.Status]
			}
			look := a.statusAs(render)
			if watch {
				return watchChanges(ctx, look, a.display(format == "table"))
			}
			text, err := look(ctx)
			if err == nil {
				_, err = io.WriteString(a.Out, text)
			}
			return err
		}),
	}
	addFormatFlag(cmd, &format)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show each change, until Ctrl-C or the lab's end")
	return cmd
}

func (a *app) statusAs(render func(io.Writer, lab.Status) error) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		var text strings.Builder
		status, err := a.lab.Status(ctx)
		if err == nil {
			err = render(&text, status)
		}
		return text.String(), err
	}
}

func printStatus(out io.Writer, status lab.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	ifSeveral := func(cluster string) string {
		if len(status.Clusters) < 2 {
			return ""
		}
		return "\t" + cluster
	}
	fmt.Fprintln(table, "HOST\tSTATE\tCONSUMER\tPOWER\tBMC\tBOOTS\tFAULTS"+ifSeveral("CLUSTER"))
	for _, host := range status.Hosts {
		bmc := "down"
		if host.BMCHealthy {
			bmc = "up"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%s%s\n", host.Name, cmp.Or(host.State, "-"), cmp.Or(host.Consumer, "-"),
			host.Power, bmc, host.Boots, cmp.Or(strings.Join(host.Faults, ","), "-"), ifSeveral(host.Cluster))
	}
	if reasons := whyTheyWait(status); len(reasons) > 0 {
		fmt.Fprintf(table, "\n%s\n", strings.Join(reasons, "\n"))
	}
	if len(status.Faults) > 0 {
		fmt.Fprintf(table, "\nFaults of the whole lab: %s\n", strings.Join(status.Faults, ", "))
	}
	if count := len(status.Violations); count > 0 {
		const shown = 5
		fmt.Fprintf(table, "\nInvariants broken since the lab started: %d. The last:\n  %s\n",
			count, strings.Join(status.Violations[max(0, count-shown):], "\n  "))
	}
	return table.Flush()
}

// whyTheyWait has a line for each reason, with all who share it.
func whyTheyWait(status lab.Status) (lines []string) {
	var reasons []string
	who := map[string][]string{}
	add := func(name, reason string) {
		if reason != "" && who[reason] == nil {
			reasons = append(reasons, reason)
		}
		who[reason] = append(who[reason], name)
	}
	for _, host := range status.Hosts {
		add(host.Name, host.Waiting)
	}
	for _, machine := range status.Unplaced {
		add("machine "+machine.Name, machine.Waiting)
	}
	for _, reason := range reasons {
		lines = append(lines, strings.Join(who[reason], ", ")+": "+reason)
	}
	return lines
}
