package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab/internal/output/terminal"
)

func (a *app) status() *cobra.Command {
	var format string
	var watch, all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each host's state, consumer, power, BMC health, boots, erases and faults, and why it waits",
		Example: `  b7lab status
  b7lab status --watch
  b7lab status -o json`,
		Args: cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			if watch {
				return a.watchStatus(ctx, format, all)
			}
			return a.print(a.statusText(ctx, format, all))
		}),
	}
	addFormatFlag(cmd, &format)
	cmd.Flags().BoolVar(&all, "all", false, "list every simulated host and every reason, however many")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show each change, until Ctrl-C or the lab's end")
	return cmd
}

func (a *app) statusText(ctx context.Context, format string, all bool) (string, error) {
	status, err := a.lab.Status(ctx)
	if err != nil {
		return "", err
	}
	if format == "json" {
		return toJSON(status)
	}
	return statusTable(status, all), nil
}

// watchStatus gives each table a heading with the time. On a terminal it replaces the previous table.
func (a *app) watchStatus(ctx context.Context, format string, all bool) error {
	const clearScreen = "\x1b[H\x1b[2J"
	get := func(ctx context.Context) (string, error) { return a.statusText(ctx, format, all) }
	return watchChanges(ctx, get, func(text string) error {
		heading := fmt.Sprintf("The lab %q, since %s:\n", a.lab.Name(), time.Now().Format(time.TimeOnly))
		switch {
		case format == "json":
		case terminal.Is(a.Out) && os.Getenv("TERM") != "dumb":
			text = clearScreen + heading + text
		default:
			text = heading + text + "\n"
		}
		_, err := fmt.Fprint(a.Out, text)
		return err
	})
}

// watchChanges shows what get returns whenever it changes, until ctx ends or either fails.
func watchChanges(ctx context.Context, get func(context.Context) (string, error), show func(string) error) error {
	shown := ""
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		text, err := get(ctx)
		if err == nil && text != shown {
			shown, err = text, show(text)
		}
		return false, err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}
