package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/config/labfile"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// addConfigFlags adds the flags that describe a lab. A field stays zero unless its flag is given.
func addConfigFlags(cmd *cobra.Command, config *lab.Config) {
	cmd.Flags().IntVar(&config.Hosts, "hosts", 0, fmt.Sprintf("number of servers (default %d)", lab.DefaultHosts))
	cmd.Flags().IntVar(&config.Sim, "sim", 0, "number of simulated hosts beside the servers; they need no VM")
	cmd.Flags().StringVarP(&config.File, "file", "f", "", "a `lab.yaml` that describes the servers")
	cmd.Flags().IntVar(&config.Clusters, "clusters", 0, "number of management clusters; 2 adds target, to move to (default 1)")
	cmd.Flags().BoolVar(&config.Factory, "factory", false, "register no host, and give the BMCs factory certificates, to try kubectl b7 enroll")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("clusters") && config.Clusters != 1 && config.Clusters != 2 {
			return usagef("--clusters must be 1 or 2, not %d", config.Clusters)
		}
		if cmd.Flags().Changed("hosts") && (config.Hosts < 1 || config.Hosts > network.MaxHosts) {
			return usagef("--hosts must be from 1 to %d, not %d", network.MaxHosts, config.Hosts)
		}
		if config.Sim < 0 || config.Sim > network.MaxSim {
			return usagef("--sim must be from 0 to %d, not %d", network.MaxSim, config.Sim)
		}
		if cmd.Flags().Changed("sim") && config.Sim == 0 && config.File != "" {
			return usagef("--sim 0 cannot override a lab file; drop the flag, and remove sim from the file if it has that")
		}
		if cmd.Flags().Changed("file") && config.File == "" {
			return usagef("--file is empty; give the path of a lab.yaml")
		}
		return nil
	}
}

// configError turns a conflict between the flags and the lab file into a usage error.
func configError(err error) error {
	if errors.Is(err, labfile.ErrHostsTwice) {
		return usageError{err}
	}
	return err
}

func (a *app) up() *cobra.Command {
	var config lab.Config
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start the lab, and wait until its hosts are Available",
		Long: "Start the lab, and wait until its hosts are Available. It uses sudo once.\n" +
			"On a lab that is running, it registers the hosts that no cluster holds, and adds what b7lab demo left out.",
		Example: "  b7lab up\n  b7lab up --sim 200\n  b7lab up -f lab.yaml\n  b7lab --name second up --hosts 1",
		Args:    cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			if err := a.lab.Up(ctx, config); err != nil {
				return configError(err)
			}
			if config.Factory {
				a.suggest(
					hint{"cp " + a.lab.DeliveryDir() + "/* .", "take the rack's sheet and password"},
					hint{"b7lab exec -- bash", "reach the BMCs, and follow docs/operate/first-rack.md"},
				)
				return nil
			}
			hints := []hint{
				{"b7lab example machine | kubectl apply -f -", "provision a server"},
				{"b7lab example cluster | kubectl apply -f -", "or, in its place, a Kubernetes cluster"},
				{"b7lab status", "see every host"},
			}
			if config.Sim > 0 {
				hints = append(hints, hint{"b7lab chaos", "claim, release and break them at random"})
			}
			if config.Clusters > 1 {
				hints = append(hints, hint{"b7lab run move", "rehearse clusterctl move"})
			}
			a.suggest(hints...)
			return nil
		}),
	}
	addConfigFlags(cmd, &config)
	return cmd
}

func (a *app) down() *cobra.Command {
	return &cobra.Command{
		Use:     "down",
		Short:   "End the lab; only its logs stay",
		Example: "  b7lab down\n  b7lab --name second down",
		Args:    cobra.NoArgs,
		RunE:    interruptible(func(ctx context.Context, _ []string) error { return a.lab.Down(ctx) }),
	}
}

type hint struct{ command, effect string }

// suggest prints commands to try next, after the one for env and before b7lab down.
func (a *app) suggest(hints ...hint) {
	self := shellQuote(os.Args[0])
	if a.lab.Name() != lab.DefaultName {
		self += " --name " + a.lab.Name()
	}
	hints = append([]hint{{`eval "$(` + self + ` env)"`, "point this shell at the lab"}}, hints...)
	hints = append(hints, hint{"b7lab down", "end the lab"})
	width := 0
	for _, hint := range hints {
		width = max(width, len(hint.command))
	}
	fmt.Fprintln(a.Err, "\nTry next:")
	for _, hint := range hints {
		fmt.Fprintf(a.Err, "  %-*s  # %s\n", width, hint.command, hint.effect)
	}
}
