package machine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/labels/format"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// Watches wake a machine as soon as it can go on. These polls are a safety net.
const (
	ownerPoll = 10 * time.Second
	hostPoll  = time.Minute
	poll      = 30 * time.Second
	// racePoll follows a lost race, in which the winner's write may not be watched.
	racePoll = time.Second
	// firstBackoff follows a command that Kubernetes stopped, and doubles up to poll.
	firstBackoff = 100 * time.Millisecond
)

// requeue is what a step returns to end the pass although nothing went wrong. The
// next pass comes after this long at the latest.
type requeue time.Duration

// untilChanged ends the pass until something changes.
const untilChanged = requeue(0)

func (h requeue) Error() string { return "the pass has ended" }

// pass is one reconcile of one machine.
type pass struct {
	*reconciler
	machine *infrav1.Beskar7Machine
	// status is the machine's next status. It is written when the pass ends.
	status *infrav1.Beskar7MachineStatus

	owner   *clusterv1.Machine
	cluster *clusterv1.Cluster
	host    *infrav1.PhysicalHost
	// active is true once the machine is known to be neither paused nor deleted.
	active bool
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	queued := false
	defer func() {
		// If the machine's turn has come meanwhile, the next pass uses it.
		if queued {
			return
		}
		if next, ok := r.claiming.end(req.NamespacedName); ok {
			r.queue.Add(ctrl.Request{NamespacedName: next})
		}
	}()
	machine := &infrav1.Beskar7Machine{}
	if err := r.cache.Get(ctx, req.NamespacedName, machine); err != nil {
		r.machines.Forget(req.NamespacedName)
		r.releasing.Delete(req.NamespacedName)
		r.backoff.Forget(req.NamespacedName)
		r.checkedTokens.Delete(req.NamespacedName)
		r.checkedData.Delete(req.NamespacedName)
		if apierrors.IsNotFound(err) {
			err = r.freeHostOfVanished(ctx, req.NamespacedName)
		}
		return ctrl.Result{}, err
	}
	if r.machines.Stale(machine) || !r.Shard.Serves(machine) {
		return ctrl.Result{}, nil
	}

	p := &pass{reconciler: r, machine: machine, status: machine.Status.DeepCopy()}
	err := p.reconcile(ctx)
	if queued = errors.Is(err, errQueued); queued {
		return ctrl.Result{}, nil
	}
	if errors.Is(err, errFetching) {
		return ctrl.Result{RequeueAfter: poll}, nil
	}
	if !apierrors.IsConflict(err) {
		if saveErr := p.save(ctx); saveErr != nil {
			err = saveErr
		}
	}
	if after, ok := errors.AsType[requeue](err); ok {
		return ctrl.Result{RequeueAfter: time.Duration(after)}, nil
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{RequeueAfter: racePoll}, nil
	}
	return ctrl.Result{}, err
}

// reconcile takes the steps in order, until one ends the pass or fails.
func (p *pass) reconcile(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		p.checkOwnerAndPause,
		p.releaseIfDeleted,
		p.stopIfFailed,
		p.findHost,
		p.restoreProviderID,
		p.stopIfProvisioned,
		p.failIfHostLost,
		p.awaitRestoredHost,
		p.refusePool,
		p.pinDigest,
		p.claimHost,
		p.offerBootstrapData,
		p.followRun,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkOwnerAndPause waits for the Machine and its Cluster. A machine that is
// being deleted does not, since they may be gone for good.
func (p *pass) checkOwnerAndPause(ctx context.Context) error {
	var err error
	if p.owner, err = util.GetOwnerMachine(ctx, p.client, p.machine.ObjectMeta); client.IgnoreNotFound(err) != nil {
		return err
	}
	cluster, err := getCluster(ctx, p.cache, p.machine.Namespace, p.clusterName())
	if err != nil {
		return err
	}
	p.cluster = cluster
	deleted := !p.machine.DeletionTimestamp.IsZero()
	if deleted || paused(cluster, p.machine) {
		p.fresh.Delete(client.ObjectKeyFromObject(p.machine))
	}
	if !deleted && (p.owner == nil || cluster == nil) {
		return requeue(ownerPoll)
	}

	if !paused(cluster, p.machine) {
		p.set(clusterv1.PausedCondition, metav1.ConditionFalse, clusterv1.NotPausedReason, "")
		p.active = !deleted
		return nil
	}
	p.set(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason,
		"The Cluster has spec.paused, or the machine has the annotation "+clusterv1.PausedAnnotation)
	p.releasing.Delete(client.ObjectKeyFromObject(p.machine))
	if p.owner == nil {
		// A change of the Cluster reaches its machines through their owners.
		return requeue(poll)
	}
	return untilChanged
}

func (p *pass) clusterName() string {
	if p.owner != nil {
		return p.owner.Spec.ClusterName
	}
	return p.machine.Labels[clusterv1.ClusterNameLabel]
}

// getCluster returns nil if there is no such Cluster.
func getCluster(ctx context.Context, reader client.Reader, namespace, name string) (*clusterv1.Cluster, error) {
	if name == "" {
		return nil, nil
	}
	cluster := &clusterv1.Cluster{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, cluster); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return cluster, nil
}

func paused(cluster *clusterv1.Cluster, machine *infrav1.Beskar7Machine) bool {
	return annotations.HasPaused(machine) || cluster != nil && annotations.IsPaused(cluster, machine)
}

// stopIfFailed leaves a failed machine as it is, but for letting its token expire.
func (p *pass) stopIfFailed(ctx context.Context) error {
	if p.status.Phase != infrav1.PhaseFailed {
		return nil
	}
	if err := p.findHost(ctx); err != nil {
		return err
	}
	// A host in a BMC error may yet be told that its deployment has ended.
	if p.host == nil || p.run().WaitsForBMC() {
		return untilChanged
	}
	current := p.run()
	if err := p.runs.Load(ctx, current); err != nil {
		return err
	}
	return cmp.Or(errors.Join(p.runs.End(ctx, current), p.passOnFailure(ctx, current)), error(untilChanged))
}

// edit writes a change to the machine's metadata or spec. The finalizer and the
// owner's name go with the first, which saves a write of their own.
func (p *pass) edit(ctx context.Context, change func()) error {
	return p.machines.Edit(ctx, p.machine, func() {
		if p.active {
			controllerutil.AddFinalizer(p.machine, infrav1.Beskar7MachineFinalizer)
			if !metav1.HasLabel(p.machine.ObjectMeta, infrav1.MachineNameLabel) {
				metav1.SetMetaDataLabel(&p.machine.ObjectMeta, infrav1.MachineNameLabel, format.MustFormatValue(p.owner.Name))
			}
		}
		change()
	})
}

func (p *pass) ensureFinalizer(ctx context.Context) error { return p.edit(ctx, func() {}) }

func (p *pass) annotate(key, value string) {
	metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, key, value)
}

// checkSecret calls check, which reads a Secret from the API server, unless it has passed
// for this version of the Secret and this state of whatever else it looks at. The cache
// holds only a Secret's metadata, and each change of them wakes the machine.
func (p *pass) checkSecret(ctx context.Context, passed *sync.Map, name, state string, check func() error) error {
	key, secret := client.ObjectKeyFromObject(p.machine), token.SecretMetadata()
	if p.cache.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, secret) != nil {
		return check()
	}
	version := strings.Join([]string{string(p.machine.UID), string(secret.UID), secret.ResourceVersion, state}, "/")
	if last, _ := passed.Load(key); last == version {
		return nil
	}
	err := check()
	if err == nil {
		passed.Store(key, version)
	}
	return err
}
