package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

const (
	// rebootTimeout outlasts the two minutes for which a request stands, and the BMC's answer to it.
	rebootTimeout = 3 * time.Minute
	rebootPoll    = 250 * time.Millisecond
)

func (a *app) reboot() *cobra.Command {
	var hard bool
	cmd := &cobra.Command{
		Use:     "reboot HOST",
		Short:   "Restart a provisioned host into its disk, or switch it on",
		Example: "  kubectl b7 reboot server-1\n  kubectl b7 reboot server-1 --hard",
		Args:    takes(1, "one host"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			mode, request := infrav1.RebootGraceful, time.Now().UTC().Format(time.RFC3339Nano)
			if hard {
				mode = infrav1.RebootHard
			}
			host, err := c.askReboot(cmd.Context(), args[0], infrav1.Reboot{Request: request, Mode: mode})
			if err != nil {
				return err
			}
			say(a.ErrOut, "Asked for a reboot of %s (%s). Waiting for its BMC", host.Name, mode)
			outcome, err := a.awaitReboot(cmd.Context(), c, host.Name, request)
			switch {
			case err != nil:
				return err
			case outcome.Status != metav1.ConditionTrue:
				return fmt.Errorf("%s: %s: %s", host.Name, cmp.Or(outcome.Reason, infrav1.RebootSkippedReason), cmp.Or(outcome.Message, "The request was only recorded"))
			}
			say(a.Out, "%s: %s", host.Name, outcome.Message)
			return nil
		},
	}
	cmd.Flags().BoolVar(&hard, "hard", false, "reset the server without asking its OS, as for one that hangs")
	return cmd
}

// askReboot writes under a lock, or a mode that has just been set could stay.
func (c cluster) askReboot(ctx context.Context, name string, reboot infrav1.Reboot) (host *infrav1.PhysicalHost, err error) {
	err = patcher.Retry(func() error {
		if host, err = c.host(ctx, name); err != nil {
			return err
		}
		if !lifecycle.Provisioned(&host.Status) {
			return fmt.Errorf("%s is %s, and only a host that is Ready can be rebooted", host.Name, cmp.Or(host.Status.State, "new"))
		}
		return patcher.New(c).Edit(ctx, host, func() { host.Spec.Reboot = &reboot })
	})
	return host, err
}

// awaitReboot goes on through a failed read, since the API server may be on the host that restarts.
func (a *app) awaitReboot(ctx context.Context, c cluster, name, request string) (outcome *metav1.Condition, err error) {
	var (
		shown   string
		readErr error
	)
	err = wait.PollUntilContextTimeout(ctx, rebootPoll, rebootTimeout, false, func(ctx context.Context) (bool, error) {
		var host *infrav1.PhysicalHost
		if host, readErr = c.host(ctx, name); readErr != nil {
			return false, nil
		}
		if outcome = host.RebootOutcome(request); outcome != nil {
			return true, nil
		}
		if host.RebootRequest() != request {
			return false, fmt.Errorf("the request was withdrawn, or replaced by another; see kubectl b7 describe %s", name)
		}
		if why := whyFalse(host.Status.Conditions, infrav1.HostRebootedCondition); why != "" && why != shown && host.Status.Reboot.ObservedRequest == request {
			say(a.ErrOut, "%s", why)
			shown = why
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		err = errors.Join(fmt.Errorf("no outcome was seen. A request lapses two minutes after it was made; "+
			"check that the manager runs, and see kubectl b7 describe %s", name), readErr)
	}
	return outcome, err
}
