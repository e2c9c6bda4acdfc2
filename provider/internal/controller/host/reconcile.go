package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
)

// runPollInterval makes an outage show while somebody is waiting for the host.
const runPollInterval = 10 * time.Second

// maxNoteSize is what the API server takes of an event's note.
const maxNoteSize = 1000

// Reconcile needs a timer only for a job, an eject and a reboot: watches and the BMC pool bring every other change.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var result ctrl.Result
	host := &infrav1.PhysicalHost{}
	err := r.cache.Get(ctx, req.NamespacedName, host)
	switch {
	case apierrors.IsNotFound(err):
		r.BMCs.Forget(req.NamespacedName)
		r.Hosts.Forget(req.NamespacedName)
		r.recent.Forget(req.NamespacedName)
		r.networkData.Delete(req.NamespacedName)
		return ctrl.Result{}, nil
	case err != nil:
		return ctrl.Result{}, err
	case r.Hosts.Stale(host):
	case !r.Shard.Serves(host):
		r.BMCs.Forget(req.NamespacedName)
	case annotations.HasPaused(host):
		r.BMCs.Forget(req.NamespacedName)
		result.RequeueAfter, err = r.followPausedReboot(ctx, host)
	case !host.DeletionTimestamp.IsZero():
		r.BMCs.Forget(req.NamespacedName)
		err = r.finalize(ctx, host)
	default:
		current := run.Of(host)
		if err = r.advance(ctx, current); err == nil {
			result.RequeueAfter, err = r.sendOwedPowerOff(ctx, host)
		}
		if err == nil && result.IsZero() {
			result.RequeueAfter, err = r.commandJob(ctx, host, current.Credentials)
		}
		if err == nil {
			var again time.Duration
			if again, err = r.ejectMedium(ctx, current); again > 0 {
				result.RequeueAfter = min(again, cmp.Or(result.RequeueAfter, again))
			}
		}
		if err == nil {
			var again time.Duration
			if again, err = r.commandReboot(ctx, host); again > 0 {
				result.RequeueAfter = min(again, cmp.Or(result.RequeueAfter, again))
			}
		}
	}
	// The write that won a conflict is to the host or its token Secret. Both are
	// watched, so it brings the next pass.
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		err = nil
	}
	return result, err
}

// finalize leaves the server as it is: cleaning up is its machine's business.
func (r *reconciler) finalize(ctx context.Context, host *infrav1.PhysicalHost) error {
	if !controllerutil.ContainsFinalizer(host, infrav1.PhysicalHostFinalizer) {
		return nil
	}
	err := r.Hosts.Edit(ctx, host, func() { controllerutil.RemoveFinalizer(host, infrav1.PhysicalHostFinalizer) })
	if ref := host.Spec.ConsumerRef; err == nil && ref != nil {
		r.events.Eventf(host, nil, corev1.EventTypeWarning, infrav1.DeletingClaimedHostEvent, "Delete",
			"Deleted while claimed by %s %.253s; the server is left as it is", ref.Kind, ref.Name)
	}
	return err
}

// advance takes a host one step. The status is written before any signal is
// removed, so a crash in between repeats a signal and never loses one.
func (r *reconciler) advance(ctx context.Context, current *run.Run) error {
	host := current.Host
	if err := r.Hosts.Edit(ctx, host, func() { controllerutil.AddFinalizer(host, infrav1.PhysicalHostFinalizer) }); err != nil {
		return err
	}
	observation, err := r.observe(ctx, host)
	if err != nil {
		return err
	}
	holder, err := ownership.Holder(ctx, r.cache, host)
	if err != nil {
		return err
	}
	found, err := r.identify(ctx, host, holder, observation)
	if err != nil {
		return err
	}
	provisioned, err := r.consumerProvisioned(ctx, host, holder)
	if err != nil {
		return err
	}
	// Signals that cannot be verified wait for a later pass. The rest goes on.
	received, watched, signalErr := r.receive(ctx, current)
	if current.Credentials != nil {
		// This is deferred so that it includes this pass's own writes to the Secret.
		defer r.recent.Put(current.Credentials, watched)
	}
	job, err := r.advanceJob(ctx, current, received, found)
	if err != nil {
		return err
	}

	input := lifecycle.Input{
		Job:                 job,
		Status:              host.Status,
		Generation:          host.Generation,
		Claimed:             host.Spec.ConsumerRef != nil,
		ConsumerProvisioned: provisioned,
		KeptReport:          current.Credentials.KeptReport(),
		BMC:                 observation,
		OtherServer:         found.mismatch != nil,
		Now:                 time.Now(),
	}
	if received != nil {
		input.Signals = received.Signals
	}
	if holder == nil {
		input.MissingConsumer = host.ConsumerName()
	}
	next := lifecycle.Next(input)
	takenOver, err := r.setIdentified(ctx, host, &next.Status, found)
	if err != nil {
		return err
	}
	if err := r.followReboot(ctx, host, holder, &next.Status); err != nil {
		return err
	}

	// A Secret that cannot be written must not keep a host from Ready.
	var endErr error
	if lifecycle.Provisioned(&next.Status) {
		endErr = r.runs.End(ctx, current)
	}
	r.describeOSDisk(ctx, current, &next)
	dataErr := r.checkNetworkData(ctx, host, &next.Status)
	next.Status.Bootstrap = mirror(host, current.Credentials)
	if onlyMirrorsBoot(current, next.Status) {
		next.Status.Bootstrap = host.Status.Bootstrap
	}
	before := &infrav1.PhysicalHost{Status: host.Status}
	if err := r.Hosts.EditStatus(ctx, host, func() { host.Status = next.Status }); err != nil {
		return err
	}
	if next.Cause != "" {
		r.announce(ctx, before, host, next.Cause)
	}
	r.announceReboot(&before.Status, host)

	if err := errors.Join(signalErr, endErr, dataErr, r.clearSignals(ctx, current, received, next.HoldOutcome, func() {
		dropStaleAnnotations(host, input.Signals.Request == infrav1.RequestInspect, takenOver)
		osdisk.Remember(host)
		rememberReboots(host)
	})); err != nil || current.Credentials == nil {
		return err
	}
	if err := r.runs.KeepReport(ctx, current.Credentials, host.Status.InspectionReport); err != nil {
		return err
	}
	if err := r.runs.RemoveEnded(ctx, current.Credentials); err != nil {
		return err
	}
	return r.runs.ExcludeFromBackup(ctx, current.Credentials)
}

// observe tells the pool how to probe the host, and returns what it last saw.
func (r *reconciler) observe(ctx context.Context, host *infrav1.PhysicalHost) (*redfish.Observation, error) {
	target := redfish.Target{Connection: host.Spec.RedfishConnection, Revision: string(host.UID), Boot: redfish.PlanOf(host), Settled: isSettled(host)}
	for _, name := range connectionSecrets(host) {
		version, err := r.secretVersion(ctx, host.Namespace, name)
		if err != nil {
			return nil, err
		}
		target.Revision += "/" + version
	}
	// An operator's repin is for the server that is there now, so it needs a new probe.
	if ownership.RepinAsked(host) {
		target.Revision += "/repin"
	}
	interval := r.PollInterval
	if run.Of(host).Active() || ownership.JobOf(host).Active() {
		interval = min(interval, runPollInterval)
	}
	key := client.ObjectKeyFromObject(host)
	return withoutWaived(host, r.BMCs.Observe(key, target, interval, func() { r.queue.Add(ctrl.Request{NamespacedName: key}) })), nil
}

// isSettled reports whether the host is at rest, with a status that shows a healthy BMC for its present spec.
func isSettled(host *infrav1.PhysicalHost) bool {
	connection := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition)
	healthy := connection != nil && connection.Status == metav1.ConditionTrue && connection.ObservedGeneration == host.Generation
	atRest := lifecycle.Provisioned(&host.Status) && host.Spec.ConsumerRef != nil || host.Spec.ConsumerRef == nil && run.WhyUnclaimable(host) == ""
	return healthy && atRest && !ownership.RepinAsked(host)
}

// consumerProvisioned reports whether the host's machine says that it runs on
// it. The cache can still hold an earlier machine of that name, so a yes is
// confirmed with the API server.
func (r *reconciler) consumerProvisioned(ctx context.Context, host *infrav1.PhysicalHost, cached *infrav1.Beskar7Machine) (bool, error) {
	if cached == nil || !ownership.RunsOn(cached, host) || !lifecycle.Adoptable(&host.Status) {
		return false, nil
	}
	machine, err := ownership.Holder(ctx, r.live, host)
	return machine != nil && ownership.RunsOn(machine, host), err
}

// announce reports a change of state that has been stored: in the log, as an
// event, and in the histogram of the phase that it ends.
func (r *reconciler) announce(ctx context.Context, before, host *infrav1.PhysicalHost, cause string) {
	from, to := before.Status.State, host.Status.State
	eventType, note := corev1.EventTypeNormal, fmt.Sprintf("%s -> %s", cmp.Or(from, "New"), to)
	if lifecycle.InError(&host.Status) {
		eventType, note = corev1.EventTypeWarning, note+": "+host.Status.ErrorMessage
	}
	ctrl.LoggerFrom(ctx).Info("Host changed state", "from", from, "to", to, "cause", cause)
	r.events.Eventf(host, nil, eventType, cause, "ChangeState", "%s", truncate.End(note, maxNoteSize, ""))

	now, status := run.Of(host), before.Status
	switch run.Of(before).Phase() {
	case run.Starting:
		if claim := meta.FindStatusCondition(status.Conditions, infrav1.HostAvailableCondition); claim != nil && now.Active() {
			metrics.Phase(host.Namespace, metrics.PhaseBoot, true, claim.LastTransitionTime.Time)
		}
	case run.Booting, run.Validating:
		if began := status.InspectionTimestamp; began != nil {
			metrics.Phase(host.Namespace, metrics.PhaseInspection, now.Active(), began.Time)
		}
	case run.Writing:
		if began := status.DeployingTimestamp; began != nil {
			metrics.Phase(host.Namespace, metrics.PhaseDeployment, lifecycle.Provisioned(&host.Status), began.Time)
		}
	}
}
