package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/config/labfile"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/doctor"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

func (a *app) doctor() *cobra.Command {
	var config lab.Config
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check that this machine can run a lab",
		Example: "  b7lab doctor\n  b7lab doctor --hosts 10",
		Args:    cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			file, err := labfile.Load(config.File, config.Hosts)
			if err != nil {
				return configError(err)
			}
			store, err := cache.Default()
			if err != nil {
				return err
			}
			results := doctor.Run(ctx, doctor.Needs{HostsFile: file.Path, Spec: state.Spec{
				Tools: string(a.bin), Cache: string(store), Hosts: file.HostsOr(cmp.Or(config.Hosts, lab.DefaultHosts)),
				Sim: cmp.Or(config.Sim, file.Sim), Clusters: config.Clusters, FullInspector: file.FullInspector,
			}})
			marks := map[doctor.Status]string{doctor.OK: "✓", doctor.Warning: "!", doctor.Failure: "✗"}
			for _, result := range results {
				fmt.Fprintf(a.Out, " %s %s: %s\n", marks[result.Status], result.Name, result.Detail)
				if result.Status != doctor.OK {
					fmt.Fprintf(a.Out, "   %s\n", result.Remedy)
				}
			}
			if doctor.Err(results) != nil {
				return errors.New("this machine cannot run a lab until the checks marked ✗ pass")
			}
			return nil
		}),
	}
	addConfigFlags(cmd, &config)
	return cmd
}
