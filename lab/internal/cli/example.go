package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
)

func (a *app) example() *cobra.Command {
	var host string
	machine := &cobra.Command{
		Use:     "machine [NAME]",
		Short:   `One machine that boots the tiny OS, named "example" unless NAME is given`,
		Example: "  b7lab example machine | kubectl apply -f -\n  b7lab example machine second --host host-1 | kubectl apply -f -",
		Args:    cobra.MaximumNArgs(1),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			name := "example"
			if len(args) > 0 {
				name = args[0]
			}
			manifest, err := a.lab.Manifest(ctx, lab.Machine{Name: name, Host: host, UserData: "#cloud-config\n# Hello from " + name + "\n"})
			if err == nil {
				_, err = a.Out.Write(manifest)
			}
			return err
		}),
	}
	machine.Flags().StringVar(&host, "host", "", "the one host that the machine may take (default any)")
	return group("example", "Print manifests that are ready to apply to the lab", machine)
}
