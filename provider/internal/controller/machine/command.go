package machine

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// errObsolete stops a command that is no longer needed.
var errObsolete = errors.New("the claim no longer calls for this command")

// precondition says whether the objects still call for a command.
type precondition func(*run.Run) bool

// command is BMC work for one claim. It runs on the host's worker, after the
// pass that started it has ended, so it keeps only names and reads the rest again.
type command struct {
	*reconciler
	hostKey, machineKey client.ObjectKey
	hostUID, machineUID types.UID
	cluster             string
	wanted              precondition
}

// do starts a command on the machine's host, or collects its outcome. The
// machine is woken when there is one.
func (p *pass) do(ctx context.Context, name string, wanted precondition, work func(command, context.Context, *redfish.Client) error) (done bool, err error) {
	c := command{
		reconciler: p.reconciler,
		hostKey:    client.ObjectKeyFromObject(p.host), hostUID: p.host.UID,
		machineKey: client.ObjectKeyFromObject(p.machine), machineUID: p.machine.UID,
		cluster: p.clusterName(),
		wanted:  wanted,
	}
	pinned, pin := p.host.DeepCopy(), ownership.PinOf(p.host, p.machine)
	pin.Store(&pinned.ObjectMeta)
	done, err = p.BMCs.Do(c.hostKey, redfish.Command{
		ID: name + "/" + string(c.machineUID),
		Guard: p.fleet().Guard(pinned, pin.Identity, func(ctx context.Context) (bool, error) {
			current, err := c.confirmCached(ctx)
			if err != nil {
				return false, err
			}
			return c.hasStarted(ctx, current)
		}),
		Allowed: func(ctx context.Context) error {
			_, err := c.confirm(ctx)
			return err
		},
		Run:      func(ctx context.Context, server *redfish.Client) error { return work(c, ctx, server) },
		Finished: func() { c.queue.Add(ctrl.Request{NamespacedName: c.machineKey}) },
	})
	switch {
	case errors.Is(err, errObsolete), apierrors.IsConflict(err):
		return false, requeue(racePoll)
	case err != nil && !isServerError(err):
		ctrl.LoggerFrom(ctx).Error(err, "Kubernetes stopped a BMC command", "command", name, "host", p.host.Name)
		p.events.Eventf(p.machine, nil, corev1.EventTypeWarning, infrav1.CommandStoppedEvent, "Command", "%s", shorten(fmt.Sprintf(
			"Work on the BMC stopped, and will be tried again. Check quotas, RBAC and admission policies: %v", err)))
		return false, requeue(p.backoff.When(c.machineKey))
	case done:
		p.backoff.Forget(c.machineKey)
	}
	return done, err
}

// isServerError tells a command that the BMC, the guard or the image server has stopped from one that Kubernetes has.
func isServerError(err error) bool {
	return errors.As(err, new(*redfish.Error)) || errors.As(err, new(*ownership.Conflict)) || errors.Is(err, redfish.ErrOverrideKept) ||
		errors.Is(err, redfish.ErrModeNotKept) || run.IsMediumError(err)
}

// hasStarted reports whether the machine has started the host's server, so that
// whatever runs there is its own.
func (r *reconciler) hasStarted(ctx context.Context, current *run.Run) (bool, error) {
	if ownership.RunsOn(current.Machine, current.Host) {
		return true, nil
	}
	return r.runs.HasStarted(ctx, current)
}

// newBackoff delays the retry of a command that Kubernetes has stopped; the pool does
// that for BMC errors. The queue's own back-off would not work: the pass that starts the next
// try has no error, and so resets it.
func newBackoff() workqueue.TypedRateLimiter[client.ObjectKey] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](firstBackoff, poll)
}

// whyUnmanaged says why the host controller is leaving a host alone, if it is. Its
// BMC then takes no command, and its signals pile up unread.
func (r *reconciler) whyUnmanaged(host *infrav1.PhysicalHost) string {
	switch {
	case annotations.HasPaused(host):
		return fmt.Sprintf("Host %s is paused. Remove its annotation %s", host.Name, clusterv1.PausedAnnotation)
	case !r.Shard.Serves(host):
		return fmt.Sprintf("Host %s is outside this manager's --watch-filter. Label it %s=%s", host.Name, clusterv1.WatchLabel, r.Shard)
	}
	return ""
}

// confirm asks the API server whether the claim stands, nothing is paused and
// the command is still wanted. No cache is trusted with a server's power.
func (c command) confirm(ctx context.Context) (*run.Run, error) {
	return c.check(ctx, c.live)
}

// confirmCached asks only the cache, if that says that the command is wanted. It is for what comes
// before and after the writes to the BMC, each of which is confirmed.
func (c command) confirmCached(ctx context.Context) (*run.Run, error) {
	if current, err := c.check(ctx, c.cache); err == nil && !c.Hosts.Stale(current.Host) {
		return current, nil
	}
	return c.confirm(ctx)
}

func (c command) check(ctx context.Context, reader client.Reader) (*run.Run, error) {
	host, machine := &infrav1.PhysicalHost{}, &infrav1.Beskar7Machine{}
	cluster, err := getCluster(ctx, reader, c.machineKey.Namespace, c.cluster)
	if err == nil {
		err = reader.Get(ctx, c.machineKey, machine)
	}
	if err == nil {
		err = reader.Get(ctx, c.hostKey, host)
	}
	if apierrors.IsNotFound(err) {
		err = errObsolete
	}
	if err != nil {
		return nil, err
	}
	claimStands := host.UID == c.hostUID && machine.UID == c.machineUID && (ownership.Holds(machine, host) || ownership.Resumes(machine, host))
	managed := c.whyUnmanaged(host) == "" && c.Shard.Serves(machine) && !paused(cluster, machine)
	current := run.ForMachine(host, machine)
	if !claimStands || !managed || !host.DeletionTimestamp.IsZero() || !c.wanted(current) {
		return nil, errObsolete
	}
	return current, nil
}
