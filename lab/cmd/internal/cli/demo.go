package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// demoName is the name of the demo's Machine and Cluster.
const demoName = "demo"

// demoStepTimeout is several times the longest step without KVM.
const demoStepTimeout = 4 * time.Minute

var demoKey = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: demoName}

// demo provisions one server and tells the user each step as it happens.
type demo struct {
	lab    *lab.Lab
	client client.Client
	report progress.Reporter
	// host is the claimed host, as last seen.
	host infrav1.PhysicalHost
}

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Start the lab if needed, and provision one server in it",
		Example: "  b7lab demo\n  b7lab logs console host-0",
		Args:    cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			d := &demo{lab: a.lab, report: progress.To(a.Err)}
			if err := d.run(ctx); err != nil {
				return err
			}
			a.suggest(
				hint{"b7lab status", "see every host"},
				hint{"b7lab logs console " + d.host.Name, "read what the server did"},
				hint{"b7lab example machine | kubectl apply -f -", "provision another"},
				hint{"b7lab up", "add clusterctl, and all else that Kubernetes clusters need"},
				hint{"kubectl delete machine " + demoName, "release " + d.host.Name + ", and erase its disk"},
			)
			return nil
		}),
	}
}

// run provisions a server in place of an earlier demo's, and returns once it has booted from its own disk.
func (d *demo) run(ctx context.Context) error {
	if err := d.lab.Up(ctx, lab.Config{Minimal: true}); err != nil {
		return err
	}
	config, err := d.lab.RESTConfig(ctx)
	if err != nil {
		return err
	}
	if d.client, err = deploy.NewClient(config); err != nil {
		return err
	}
	d.report.Note(fmt.Sprintf("\nProvisioning the Machine %q ...", demoName))
	if err := d.removeEarlier(ctx); err != nil {
		return err
	}
	return d.provision(ctx)
}

func (d *demo) removeEarlier(ctx context.Context) error {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: demoKey.Namespace, Name: demoKey.Name}}
	if err := d.client.Delete(ctx, cluster); err != nil {
		return client.IgnoreNotFound(err)
	}
	return d.step(ctx, "Releasing the server of the last demo", func(ctx context.Context) (bool, error) {
		err := d.client.Get(ctx, demoKey, cluster)
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

func (d *demo) provision(ctx context.Context) error {
	began, greeting := time.Now(), "# Hello from demo "+rand.Text()[:8]
	if err := d.lab.CreateMachine(ctx, lab.Machine{Name: demoName, UserData: "#cloud-config\n" + greeting + "\n"}); err != nil {
		return err
	}
	if err := d.step(ctx, "Claiming a host", d.claimed); err != nil {
		return err
	}
	order := []infrav1.HostState{infrav1.StateInspecting, infrav1.StateDeploying, infrav1.StateReady}
	for i, text := range []string{
		"Powering " + d.host.Name + " on over Redfish",
		"Booting the inspector over iPXE, and checking the hardware",
		"Writing the OS to the disk",
	} {
		if err := d.step(ctx, text, d.reached(order[i:])); err != nil {
			return err
		}
	}
	var lines []string
	err := d.step(ctx, "Booting from the disk", func(ctx context.Context) (done bool, err error) {
		lines, err = d.lastBoot(ctx)
		return slices.Contains(lines, tiny.UserDataPrefix+greeting) && slices.Contains(lines, tiny.ReadyLine), err
	})
	if err != nil {
		return err
	}
	d.report.Note(fmt.Sprintf("%s is provisioned in %s. Its console says:\n    %s",
		d.host.Name, progress.Seconds(time.Since(began)), strings.Join(lines, "\n    ")))
	return nil
}

// step waits for a condition. If it fails, the error shows the host's console.
func (d *demo) step(ctx context.Context, text string, done wait.ConditionWithContextFunc) error {
	err := d.report.Step(ctx, text, func() error {
		return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, demoStepTimeout, true, done)
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w; the lab keeps running", context.Cause(ctx))
	case wait.Interrupted(err):
		err = fmt.Errorf("not done after %s; see: kubectl describe beskar7machine %s", demoStepTimeout, demoName)
	}
	paths, _ := state.For(d.lab.Name())
	if d.host.Name == "" {
		return err
	}
	return &process.Error{Part: d.host.Name, Log: paths.Log("console-" + d.host.Name), Err: err}
}

func (d *demo) claimed(ctx context.Context) (bool, error) {
	var hosts infrav1.PhysicalHostList
	if err := d.client.List(ctx, &hosts, client.InNamespace(demoKey.Namespace)); err != nil {
		return false, err
	}
	free := false
	for _, host := range hosts.Items {
		if consumer := host.Spec.ConsumerRef; consumer == nil {
			free = true
		} else if consumer.Name == demoName {
			d.host = host
			return true, nil
		}
	}
	if !free {
		return false, errors.New("every host is claimed; the Machine waits until you delete another (see: kubectl get machines)")
	}
	return false, nil
}

// reached is true when the host is in one of the states, and an error if the machine has failed.
func (d *demo) reached(states []infrav1.HostState) wait.ConditionWithContextFunc {
	return func(ctx context.Context) (bool, error) {
		var machine infrav1.Beskar7Machine
		if err := errors.Join(d.client.Get(ctx, demoKey, &machine), d.client.Get(ctx, client.ObjectKeyFromObject(&d.host), &d.host)); err != nil {
			return false, err
		}
		condition := meta.FindStatusCondition(machine.Status.Conditions, infrav1.InfrastructureReadyCondition)
		if machine.Status.Phase == infrav1.PhaseFailed && condition != nil {
			return false, fmt.Errorf("%s: %s", condition.Reason, condition.Message)
		}
		return slices.Contains(states, d.host.Status.State), nil
	}
}

// lastBoot returns what the tiny OS printed when the host last booted it.
func (d *demo) lastBoot(ctx context.Context) ([]string, error) {
	console, err := d.lab.Console(ctx, d.host.Name)
	if err != nil {
		return nil, err
	}
	defer console.Close()
	const recent = 64 << 10
	_, _ = console.Seek(-recent, io.SeekEnd) // A shorter file is read from its start.
	text, err := io.ReadAll(io.LimitReader(console, recent))
	start := strings.LastIndex(string(text), tiny.ProviderIDPrefix)
	if start < 0 {
		return nil, err
	}
	return strings.FieldsFunc(string(text[start:]), func(r rune) bool { return r == '\r' || r == '\n' }), err
}
