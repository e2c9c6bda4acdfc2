package plugin

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func (a *app) maintenance() *cobra.Command {
	return &cobra.Command{
		Use:     "maintenance HOST... on|off",
		Short:   "Keep hosts from being claimed, or let them be claimed again",
		Example: "  kubectl b7 maintenance server-1 server-2 on\n  kubectl b7 maintenance server-1 off",
		RunE: func(cmd *cobra.Command, args []string) error {
			last := len(args) - 1
			if last < 1 || args[last] != "on" && args[last] != "off" {
				return errors.New("maintenance takes one or more hosts, and then on or off; see " + cmd.CommandPath() + " --help")
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			// A mistyped name changes no host.
			hosts := make([]*infrav1.PhysicalHost, last)
			for i, name := range args[:last] {
				if hosts[i], err = c.host(cmd.Context(), name); err != nil {
					return err
				}
			}
			// null removes the field, so that the host is as it was before.
			value := map[string]string{"on": "true", "off": "null"}[args[last]]
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"maintenance":%s}}`, value))
			for _, host := range hosts {
				if err := c.Patch(cmd.Context(), host, patch); err != nil {
					return err
				}
				switch ref := host.Spec.ConsumerRef; {
				case !host.Spec.Maintenance:
					say(a.Out, "%s is out of maintenance", host.Name)
				case ref != nil:
					say(a.Out, "%s is in maintenance; its machine %s runs on", host.Name, ref.Name)
				default:
					say(a.Out, "%s is in maintenance", host.Name)
				}
			}
			return nil
		},
	}
}
