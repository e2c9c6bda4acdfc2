package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) init() *cobra.Command {
	return &cobra.Command{
		Use:   "init CLUSTER",
		Short: "Install Cluster API and the provider in a workload cluster, so that it can manage itself",
		Long: "Install Cluster API and the provider in a workload cluster, as clusterctl init would, and let its manager reach the BMCs.\n" +
			"The lab's kubeconfig gets a context of the cluster's name, which works under b7lab exec.",
		Example: `  b7lab init example
  b7lab exec -- sh -c 'clusterctl move --to-kubeconfig "$KUBECONFIG" --to-kubeconfig-context example'`,
		Args: arguments(1, 1, "example"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			return a.step(ctx, "Installing Cluster API and the provider in "+args[0], func() error { return a.lab.Init(ctx, args[0]) })
		}),
	}
}
