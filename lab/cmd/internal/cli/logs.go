package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
)

func (a *app) logs() *cobra.Command {
	var following bool
	var cluster string
	file := func(use, short string, args cobra.PositionalArgs, open func(context.Context, []string) (io.ReadSeekCloser, error)) *cobra.Command {
		example := "  b7lab logs " + strings.Replace(use, "HOST", "host-0", 1) + " -f"
		return &cobra.Command{Use: use, Short: short, Example: example, Args: args, RunE: interruptible(func(ctx context.Context, args []string) error {
			log, err := open(ctx, args)
			if err != nil {
				return err
			}
			defer log.Close()
			if following {
				return follow(ctx, a.Out, log, 200*time.Millisecond)
			}
			_, err = io.Copy(a.Out, log)
			return err
		})}
	}
	oneHost := arguments(1, 1, "host-0")
	manager := &cobra.Command{
		Use: "manager", Short: "The provider's manager", Args: cobra.NoArgs,
		Example: "  b7lab logs manager -f\n  b7lab logs manager --cluster target",
		RunE:    interruptible(func(ctx context.Context, _ []string) error { return a.showManager(ctx, cluster, following) }),
	}
	manager.Flags().StringVar(&cluster, "cluster", lab.MgmtCluster, "the management cluster: mgmt or target")
	cmd := group("logs", "Print a log; all but the manager's stay after the lab has ended",
		file("console HOST", "What a host has written to its serial console", oneHost,
			func(ctx context.Context, args []string) (io.ReadSeekCloser, error) {
				return a.lab.Console(ctx, args[0])
			}),
		file("bmc HOST", "The requests that a host's BMC has received", oneHost,
			func(ctx context.Context, args []string) (io.ReadSeekCloser, error) { return a.lab.BMCLog(ctx, args[0]) }),
		file("dhcp", "DHCP and TFTP on the provisioning network", cobra.NoArgs,
			func(ctx context.Context, _ []string) (io.ReadSeekCloser, error) { return a.lab.DHCPLog(ctx) }),
		manager,
	)
	cmd.PersistentFlags().BoolVarP(&following, "follow", "f", false, "keep printing new lines, until Ctrl-C")
	return cmd
}

// follow copies a log as it grows, until ctx ends.
func follow(ctx context.Context, out io.Writer, log io.Reader, interval time.Duration) error {
	err := wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) {
		_, err := io.Copy(out, log)
		return false, err
	})
	if wait.Interrupted(err) {
		return nil
	}
	return err
}

func (a *app) showManager(ctx context.Context, cluster string, following bool) error {
	if _, err := a.lab.RESTConfigFor(ctx, cluster); err != nil {
		return err
	}
	args := []string{"kubectl", "--context", cluster, "logs", "--namespace", deploy.Manager.Namespace, "deployment/" + deploy.Manager.Name}
	if following {
		args = append(args, "--follow")
	}
	// With no terminal as its input, kubectl leaves Ctrl-C to this process.
	devNull, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer devNull.Close()
	status, err := a.lab.Exec(ctx, lab.Command{Args: args, Stdin: devNull, Stdout: a.Out, Stderr: a.Err})
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil && status != 0:
		return exitStatus(status)
	}
	return err
}
