package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// arguments accepts from low to high arguments. Its error shows an example.
func arguments(low, high int, example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < low || len(args) > high {
			return usagef("write %s, as in: %s %s", cmd.Use, cmd.CommandPath(), example)
		}
		return nil
	}
}

// step shows a change to the lab, which Ctrl-C does not undo.
func (a *app) step(ctx context.Context, text string, do func() error) error {
	err := progress.To(a.Err).Step(ctx, text, do)
	if errors.Is(err, errInterrupted) {
		return fmt.Errorf("%w, but the lab finishes a change that it has begun; see b7lab status", err)
	}
	return err
}

func (a *app) fault() *cobra.Command {
	var help strings.Builder
	help.WriteString("Break something, from outside the provider. A fault lasts until b7lab heal.\n\n")
	table := tabwriter.NewWriter(&help, 0, 0, 2, ' ', 0)
	for _, kind := range fault.Kinds {
		effect := kind.Effect
		if kind.Once {
			effect += " (once; nothing to heal)"
		}
		fmt.Fprintf(table, "  %s\t%s\n", kind.Usage(), effect)
	}
	_ = table.Flush() // It writes to memory.
	return &cobra.Command{
		Use:     "fault KIND [HOST] [OTHER]",
		Short:   "Break a BMC, a server, the network, the manager or the API server",
		Long:    help.String(),
		Example: "  b7lab fault bmc-kill host-0\n  b7lab fault bmc-swapped host-0 host-1\n  b7lab fault apiserver-down\n  b7lab heal",
		Args:    arguments(1, 3, "bmc-kill host-0"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			words := slices.Concat(args, []string{"", ""})
			f := fault.Fault{Kind: words[0], Host: words[1], With: words[2]}
			if err := f.Check(); err != nil {
				return usageError{err}
			}
			text := strings.TrimSuffix("Fault "+f.Kind+" on "+strings.Join(args[1:], " with "), " on ")
			return a.step(ctx, text, func() error { return a.lab.FaultWith(ctx, lab.Fault(f.Kind), f.Host, f.With) })
		}),
	}
}

func (a *app) heal() *cobra.Command {
	return &cobra.Command{
		Use:     "heal [HOST]",
		Short:   "End a host's faults and hold, or all of them if no host is given",
		Example: "  b7lab heal host-0\n  b7lab heal",
		Args:    arguments(0, 1, "host-0"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			if len(args) == 0 {
				return a.step(ctx, "Healing the lab", func() error { return a.lab.Heal(ctx, "") })
			}
			if _, isFault := fault.Find(args[0]); isFault || args[0] == "" {
				return usagef("heal takes a host, and %q is not one; to end every fault, give no argument", args[0])
			}
			return a.step(ctx, "Healing "+args[0], func() error { return a.lab.Heal(ctx, args[0]) })
		}),
	}
}

func (a *app) hold() *cobra.Command {
	return &cobra.Command{
		Use:     "hold HOST PERCENT",
		Short:   "Make the image server stop a host's download at a percentage",
		Example: "  b7lab hold host-0 50\n  b7lab resume host-0",
		Args:    arguments(2, 2, "host-0 50"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			percent, err := strconv.Atoi(strings.TrimSuffix(args[1], "%"))
			if err != nil || percent < 0 || percent > 100 {
				return usagef("the percentage must be a whole number from 0 to 100, not %q", args[1])
			}
			return a.step(ctx, fmt.Sprintf("Holding the downloads of %s at %d%%", args[0], percent),
				func() error { return a.lab.Hold(ctx, args[0], percent) })
		}),
	}
}

func (a *app) resume() *cobra.Command {
	return &cobra.Command{
		Use:     "resume HOST",
		Short:   "Resume a download that is held",
		Example: "  b7lab resume host-0",
		Args:    arguments(1, 1, "host-0"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			return a.step(ctx, "Resuming the downloads of "+args[0], func() error { return a.lab.Resume(ctx, args[0]) })
		}),
	}
}

func (a *app) power() *cobra.Command {
	return &cobra.Command{
		Use:     "power on|off|reboot HOST",
		Short:   "Switch a host on or off, or reset it, at its own buttons",
		Long:    "Switch a host on or off, or reset it, at its own buttons. That needs no BMC, gives the OS no warning, and breaks no invariant.",
		Example: "  b7lab power reboot host-0",
		Args:    arguments(2, 2, "reboot host-0"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			action := lab.Power(strings.ToLower(args[0]))
			text, known := map[lab.Power]string{lab.PowerOn: "Switching on ", lab.PowerOff: "Switching off ", lab.Reboot: "Resetting "}[action]
			if !known {
				return usagef("power takes on, off or reboot and then a host, not %q first", args[0])
			}
			return a.step(ctx, text+args[1], func() error { return a.lab.Power(ctx, args[1], action) })
		}),
	}
}
