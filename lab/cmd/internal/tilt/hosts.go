package tilt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

const (
	followInterval = 300 * time.Millisecond
	// releaseTimeout is more than the provider gives a BMC that does not answer.
	releaseTimeout = 4 * time.Minute
)

// Follow prints a host's console, with the host's other events between the
// lines, until ctx or the lab ends.
func (l *Loop) Follow(ctx context.Context, host string, out io.Writer) error {
	if _, _, err := l.find(ctx, host); err != nil {
		return err
	}
	request := control.Request{Op: control.Events}
	err := wait.PollUntilContextCancel(ctx, followInterval, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, request.Op.Timeout(), control.ErrNoAnswer)
		defer cancel()
		var events []journal.Event
		err := control.Call{Request: request}.Do(ctx, l.paths.Socket(), &events)
		for _, event := range events {
			request.After = event.Seq
			fmt.Fprint(out, formatEvent(host, event))
		}
		return false, err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func formatEvent(host string, event journal.Event) string {
	const bold = "\x1b[1;36m» %s\x1b[0m\n"
	switch {
	case event.Host != host || event.Kind == journal.BMC:
		return ""
	case event.Kind == journal.Console:
		return event.Text + "\n"
	}
	return fmt.Sprintf(bold, event.Text)
}

// find returns a host, and the cluster that holds it.
func (l *Loop) find(ctx context.Context, name string) (lab.Host, client.Client, error) {
	status, err := l.lab.Status(ctx)
	if err != nil {
		return lab.Host{}, nil, err
	}
	var names []string
	for _, host := range status.Hosts {
		if names = append(names, host.Name); host.Name == name {
			target, err := l.cluster(ctx, host.Cluster)
			return host, target.Client, err
		}
	}
	return lab.Host{}, nil, control.CheckHost(name, names)
}

// findFree returns the cluster that holds a host, unless a machine has claimed the host.
func (l *Loop) findFree(ctx context.Context, name string) (client.Client, error) {
	host, c, err := l.find(ctx, name)
	if err == nil && host.Consumer != "" {
		return nil, fmt.Errorf("%s belongs to the machine %s; release it first", name, host.Consumer)
	}
	return c, err
}

// provisionedFor labels the objects that Provision creates with the name of their host.
const provisionedFor = "b7lab/provisioned-for"

// machineOn names the Machine, and its Cluster, that Provision makes for a host.
func machineOn(host string) string { return "on-" + host }

// Provision gives a free host a machine of its own, and does not wait.
func (l *Loop) Provision(ctx context.Context, name string) error {
	c, err := l.findFree(ctx, name)
	if err != nil {
		return err
	}
	return l.step(ctx, "Creating the Machine "+machineOn(name), func() error {
		manifest, err := l.lab.Manifest(ctx, lab.Machine{
			Name: machineOn(name), Host: name, UserData: "#cloud-config\n# Hello from Tilt\n", OS: lab.OSPreferred,
		})
		if err != nil {
			return err
		}
		objects, err := objectyaml.Decode(manifest)
		if err != nil {
			return err
		}
		for _, object := range objects {
			object.SetLabels(map[string]string{provisionedFor: name})
		}
		return deploy.Apply(ctx, c, objects)
	})
}

// Release deletes the Machine that has a host, and all that Provision made for it.
func (l *Loop) Release(ctx context.Context, name string) error {
	host, c, err := l.find(ctx, name)
	if err != nil {
		return err
	}
	objects, err := objectsToDelete(ctx, c, host)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return fmt.Errorf("%s has no Machine to delete; b7lab status shows its state", name)
	}
	if owner := metav1.GetControllerOf(objects[0]); owner != nil {
		fmt.Fprintf(l.log, "The %s %s will replace this Machine, and may take %s again.\n", owner.Kind, owner.Name, name)
	}
	return l.step(ctx, "Releasing "+name, func() error {
		for _, object := range objects {
			if err := remove(ctx, c, object); err != nil {
				return err
			}
		}
		return nil
	})
}

// objectsToDelete returns what Release deletes, in order.
func objectsToDelete(ctx context.Context, c client.Client, host lab.Host) (objects []client.Object, err error) {
	var machines clusterv1.MachineList
	if err := c.List(ctx, &machines, client.InNamespace(metav1.NamespaceDefault)); err != nil {
		return nil, err
	}
	for _, machine := range machines.Items {
		if ref := machine.Spec.InfrastructureRef; ref.Kind == "Beskar7Machine" && ref.Name == host.Consumer {
			objects = append(objects, &machine)
		}
	}
	var clusters clusterv1.ClusterList
	var secrets corev1.SecretList
	own := []client.ListOption{client.InNamespace(metav1.NamespaceDefault), client.MatchingLabels{provisionedFor: host.Name}}
	err = errors.Join(c.List(ctx, &clusters, own...), c.List(ctx, &secrets, own...))
	for _, cluster := range clusters.Items {
		objects = append(objects, &cluster)
	}
	for _, secret := range secrets.Items {
		objects = append(objects, &secret)
	}
	return objects, err
}

func remove(ctx context.Context, c client.Client, object client.Object) error {
	if err := c.Delete(ctx, object); err != nil {
		return client.IgnoreNotFound(err)
	}
	err := wait.PollUntilContextTimeout(ctx, followInterval, releaseTimeout, true, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s is still there after %s; b7lab status says why", object.GetName(), releaseTimeout)
	}
	return err
}
