package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

func (a *app) collect() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "collect",
		Short: "Write a support archive of the lab's logs and objects, with secrets redacted",
		Long: "Write a support archive of the lab's logs and objects, with secrets redacted, and print its path.\n" +
			"It also works on a lab that hangs or has ended, but only a running lab can tell which secrets it has seen.",
		Example: "  b7lab collect\n  b7lab collect -o support.tar.gz",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = interruptible(func(ctx context.Context, _ []string) error {
		if output == "-" || (output == "" && cmd.Flags().Changed("output")) {
			return usagef("--output takes the path of a new file, not %q", output)
		}
		path := cmp.Or(output, fmt.Sprintf("b7lab-%s-%s.tar.gz", a.lab.Name(), time.Now().UTC().Format("20060102T150405Z")))
		var missing []string
		err := progress.To(a.Err).Step(ctx, fmt.Sprintf("Collecting from the lab %q", a.lab.Name()), func() (err error) {
			missing, err = a.lab.Collect(ctx, path)
			return err
		})
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			fmt.Fprintln(a.Err, "Not gathered:")
		}
		for _, line := range missing {
			fmt.Fprintln(a.Err, " ", line)
		}
		fmt.Fprintln(a.Out, path)
		return nil
	})
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write, which must not exist (default b7lab-NAME-TIME.tar.gz)")
	return cmd
}
