package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
)

func (a *app) example() *cobra.Command {
	var host, system string
	var shape lab.Cluster
	example := func(cmd *cobra.Command, manifest func(ctx context.Context, name string) ([]byte, error)) *cobra.Command {
		cmd.Args = cobra.MaximumNArgs(1)
		cmd.RunE = interruptible(func(ctx context.Context, args []string) error {
			text, err := manifest(ctx, append(args, "example")[0])
			return a.print(string(text), err)
		})
		cmd.Flags().StringVar(&system, "os", "", "the OS image: tiny, kubeadm, kubeadm-previous, debian, own, or one of the lab file's osImages (default own, if it has an osImage)")
		return cmd
	}
	machine := example(&cobra.Command{
		Use:     "machine [NAME]",
		Short:   `One machine that boots the tiny OS, named "example" unless NAME is given`,
		Example: "  b7lab example machine | kubectl apply -f -\n  b7lab example machine second --host host-1 | kubectl apply -f -",
	}, func(ctx context.Context, name string) ([]byte, error) {
		return a.lab.Manifest(ctx, lab.Machine{
			Name: name, Host: host, UserData: "#cloud-config\n# Hello from " + name + "\n", OS: cmp.Or(lab.OS(system), lab.OSPreferred),
		})
	})
	machine.Flags().StringVar(&host, "host", "", "the one host that the machine may take (default any)")
	cluster := example(&cobra.Command{
		Use:     "cluster [NAME]",
		Short:   `A kubeadm cluster, named "example" unless NAME is given`,
		Example: "  b7lab example cluster | kubectl apply -f -\n  clusterctl get kubeconfig example > example.kubeconfig\n  b7lab exec -- kubectl --kubeconfig example.kubeconfig get nodes",
	}, func(ctx context.Context, name string) ([]byte, error) {
		shape.Name, shape.OS = name, cmp.Or(lab.OS(system), lab.OSPreferred)
		return a.lab.ClusterManifest(ctx, shape)
	})
	cluster.Flags().IntVar(&shape.ControlPlanes, "control-planes", 1, "number of control-plane nodes")
	cluster.Flags().IntVar(&shape.Workers, "workers", 0, "number of worker nodes")
	cluster.Flags().BoolVar(&shape.Simulated, "sim", false, "run the nodes as containers on simulated hosts, and not on VMs")
	return group("example", "Print manifests that are ready to apply to the lab", machine, cluster)
}
