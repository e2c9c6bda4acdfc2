package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
)

// checkup is the result for one BMC.
type checkup struct {
	Name     string            `json:"name"`
	Works    bool              `json:"works"`
	Findings []redfish.Finding `json:"findings"`
}

func (a *app) check() *cobra.Command {
	var (
		flags    targetFlags
		all      bool
		selector string
		output   format
	)
	cmd := &cobra.Command{
		Use:   "check (HOST... | --all | -l SELECTOR | ADDRESS... --credentials SECRET)",
		Short: "Say whether a BMC will work, reading only",
		Long: `Say, line by line, whether a BMC will work. It only reads, from this machine, with the
provider's own client and the Secret's allow-list. The exit status is 1 if a check fails.`,
		Example: "  kubectl b7 check --all\n  kubectl b7 check server-1\n  kubectl b7 check 192.0.2.10 --credentials rack-1",
		RunE: func(cmd *cobra.Command, args []string) error {
			many := all || selector != ""
			if many == (len(args) > 0) || many && flags.credentials+flags.fingerprint != "" {
				return errors.New("give hosts by name, --all or -l, or else addresses with --credentials")
			}
			reader, err := flags.reader()
			if err != nil {
				return err
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			var targets []target
			if many {
				targets, err = c.targets(cmd.Context(), selector)
			} else {
				targets, err = flags.resolve(cmd.Context(), c, reader, args)
			}
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.checkAll(ctx, reader, targets, output)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "Check every host in the namespace")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "Check the hosts with these labels")
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	return cmd
}

func (c cluster) targets(ctx context.Context, selector string) (targets []target, err error) {
	hosts, err := c.hosts(ctx, selector)
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("there is no host to check in namespace %s", c.namespace)
	}
	for _, host := range hosts {
		targets = append(targets, target{host, c})
	}
	return targets, err
}

// sharedBMC takes the hosts of one BMC in turn, so that a wrong password is tried once and locks no account.
type sharedBMC struct {
	sync.Mutex

	// refused has the findings for each Secret whose login failed.
	refused map[string][]redfish.Finding
}

func (b *sharedBMC) check(ctx context.Context, reader *redfish.Reader, t target) []redfish.Finding {
	grant, err := t.authorize(ctx)
	if err != nil {
		// The policy's messages have the cause in one sentence, and then the remedy.
		detail, remedy, _ := strings.Cut(printable.Line(err.Error()), ". ")
		return []redfish.Finding{{Check: "credentials", Verdict: redfish.Failed, Detail: detail, Remedy: remedy}}
	}
	b.Lock()
	defer b.Unlock()
	secret := t.Spec.RedfishConnection.CredentialsSecretRef
	if findings := b.refused[secret]; findings != nil {
		return findings
	}
	findings := reader.Check(ctx, grant)
	if slices.ContainsFunc(findings, func(f redfish.Finding) bool { return f.Check == "login" && f.Verdict == redfish.Failed }) {
		b.refused[secret] = findings
	}
	return findings
}

// forBootMethod fails a host on a warning about the very way in which it boots. A bare address has none yet.
func forBootMethod(host *infrav1.PhysicalHost, findings []redfish.Finding) []redfish.Finding {
	needed := map[string]bool{
		"virtual media": host.UsesMedia(),
		"boot targets":  !host.UsesMedia(),
		"Secure Boot":   !host.UsesMedia() && host.Annotations[infrav1.SignedNetworkBootAnnotation] != "true",
	}
	findings = slices.Clone(findings)
	for i, f := range findings {
		if f.Verdict == redfish.Warning && needed[f.Check] && host.UID != "" {
			findings[i].Verdict = redfish.Failed
		}
	}
	return findings
}

func (a *app) checkAll(ctx context.Context, reader *redfish.Reader, targets []target, output format) (err error) {
	bmcs := map[string]*sharedBMC{}
	origin := func(i int) string { return access.Origin(addressOf(targets[i].PhysicalHost)) }
	for i := range targets {
		bmcs[origin(i)] = &sharedBMC{refused: map[string][]redfish.Finding{}}
	}
	var (
		checkups []checkup
		failed   []string
	)
	inOrder(a, "Checked", len(targets), func(i int) []redfish.Finding {
		return forBootMethod(targets[i].PhysicalHost, bmcs[origin(i)].check(ctx, reader, targets[i]))
	}, func(i int, findings []redfish.Finding) {
		if ctx.Err() != nil {
			return
		}
		works := !slices.ContainsFunc(findings, func(f redfish.Finding) bool { return f.Verdict == redfish.Failed })
		if checkups = append(checkups, checkup{targets[i].Name, works, findings}); !works {
			failed = append(failed, targets[i].Name)
		}
		if output == "" {
			a.printCheckup(checkups[i], i, len(targets))
		}
	})
	if ctx.Err() != nil {
		return errInterrupted
	}
	if output != "" {
		err = output.print(a.Out, checkups)
	} else if len(failed) == 0 {
		say(a.Out, "%s will work.", count(len(targets), "BMC"))
	}
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("%d of %s will not work: %s", len(failed), count(len(targets), "BMC"), some(failed))
	}
	return err
}

func (a *app) printCheckup(c checkup, i, all int) {
	if all > 1 {
		say(a.Out, "%s (%d of %d)", c.Name, i+1, all)
	} else {
		say(a.Out, "%s", c.Name)
	}
	for _, f := range c.Findings {
		say(a.Out, "%s", strings.TrimRight(fmt.Sprintf("  %-9s%-15s%s", f.Verdict, f.Check, f.Detail), " "))
		if f.Remedy != "" {
			say(a.Out, "%26sFix: %s", "", f.Remedy)
		}
	}
	say(a.Out, "")
}
