package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
)

func (a *app) status() *cobra.Command {
	var format string
	var watch, all bool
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
			render := statusTable(all)
			if format == "json" {
				render = printJSON[lab.Status]
			}
			get := a.statusAs(render)
			if watch {
				return watchChanges(ctx, get, a.display(format == "table"))
			}
			text, err := get(ctx)
			if err == nil {
				_, err = io.WriteString(a.Out, text)
			}
			return err
		}),
	}
	addFormatFlag(cmd, &format)
	cmd.Flags().BoolVar(&all, "all", false, "list every simulated host and every reason, however many")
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

func statusTable(all bool) func(io.Writer, lab.Status) error {
	return func(out io.Writer, status lab.Status) error { return printStatus(out, status, all) }
}
