package host

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

const (
	// rebootWindow is how long a request for a reboot stands. After that, whoever made it no longer expects one.
	rebootWindow = 2 * time.Minute
	// maxEarlierRequests is the CRD's limit.
	maxEarlierRequests = 16

	notSentAgain = "It is not sent again. See whether the server has restarted, and if not, give spec.reboot.request a new value"
)

// verdict is a reason of HostRebooted, and its message.
type verdict struct{ reason, message string }

func rebooted(status *infrav1.PhysicalHostStatus) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(status.Conditions, infrav1.HostRebootedCondition), metav1.Condition{})
}

func (v verdict) store(status *infrav1.PhysicalHostStatus, generation int64) {
	c := metav1.Condition{Type: infrav1.HostRebootedCondition, Status: metav1.ConditionFalse, Reason: v.reason, Message: v.message, ObservedGeneration: generation}
	switch v.reason {
	case infrav1.HostRebootedReason:
		c.Status = metav1.ConditionTrue
	case infrav1.RebootInProgressReason, infrav1.RebootUnconfirmedReason:
		c.Status = metav1.ConditionUnknown
	}
	meta.SetStatusCondition(&status.Conditions, c)
}

// rememberReboots copies, in memory, the requests that the status has to where a move keeps them.
func rememberReboots(host *infrav1.PhysicalHost) {
	if seen := host.Status.Reboot; seen.ObservedRequest != "" {
		text, _ := json.Marshal(append([]string{seen.ObservedRequest}, seen.EarlierRequests...)) // It holds only texts.
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.RebootRequestsAnnotation, string(text))
	}
}

// recallReboots gives them back to a status that has none.
func recallReboots(host *infrav1.PhysicalHost, status *infrav1.RebootStatus) {
	var seen []string
	if text := host.Annotations[infrav1.RebootRequestsAnnotation]; text == "" || status.ObservedRequest != "" || json.Unmarshal([]byte(text), &seen) != nil || len(seen) == 0 {
		return
	}
	status.ObservedRequest, status.EarlierRequests = seen[0], seen[1:min(len(seen), 1+maxEarlierRequests)]
}

// followReboot brings the record of reboots up to date in status, which is the host's next. It
// goes by the status: whatever loses that also makes the host first seen, so no lost
// annotation can make the present request look new.
func (r *reconciler) followReboot(ctx context.Context, host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine, status *infrav1.PhysicalHostStatus) error {
	recallReboots(host, &status.Reboot)
	if rebooted(status).Reason == infrav1.RebootInProgressReason {
		switch _, ours := r.restarting.Load(client.ObjectKeyFromObject(host)); {
		case ours:
		case status.Reboot.WasOff && !lapsed(status.Reboot):
			verdict{infrav1.RebootPendingReason, "The manager was interrupted as it switched the server on"}.store(status, host.Generation)
		default:
			verdict{infrav1.RebootUnconfirmedReason, "The manager was interrupted as it sent the restart. " + notSentAgain}.store(status, host.Generation)
		}
		return nil
	}
	if request := host.RebootRequest(); request != "" && request != status.Reboot.ObservedRequest {
		if err := r.takeReboot(ctx, host, holder, status); err != nil {
			return err
		}
	}
	if rebooted(status).Reason != infrav1.RebootPendingReason {
		if holder != nil && holder.UID != status.Reboot.MachineUID {
			meta.RemoveStatusCondition(&status.Conditions, infrav1.HostRebootedCondition)
		}
		return nil
	}
	// The state is the stored one, so a request that is seen together with the end of a run counts as made during it.
	asked := *host
	asked.Status.Reboot, asked.Status.Conditions = status.Reboot, status.Conditions
	obstacle, err := rebootObstacle(ctx, r.cache, &asked)
	connection := meta.FindStatusCondition(status.Conditions, infrav1.RedfishConnectionReadyCondition)
	switch {
	case obstacle != nil:
		obstacle.store(status, host.Generation)
	case connection != nil && connection.Status == metav1.ConditionFalse:
		verdict{infrav1.RebootPendingReason, connection.Message}.store(status, host.Generation)
	}
	if host.RebootRequest() != "" {
		status.Reboot.Mode = host.RebootMode()
	}
	return err
}

// followPausedReboot is all that is done for a paused host. A request that was first seen
// at the end of the pause would restart the server then, however old it is.
func (r *reconciler) followPausedReboot(ctx context.Context, host *infrav1.PhysicalHost) (time.Duration, error) {
	if len(host.Status.Conditions) == 0 {
		return 0, nil
	}
	holder, err := ownership.Holder(ctx, r.cache, host)
	if err != nil {
		return 0, err
	}
	before, next := host.Status, host.Status.DeepCopy()
	if err := r.followReboot(ctx, host, holder, next); err != nil {
		return 0, err
	}
	if err := r.Hosts.EditStatus(ctx, host, func() { host.Status = *next }); err != nil {
		return 0, err
	}
	r.announceReboot(&before, host)
	if err := r.Hosts.Edit(ctx, host, func() { rememberReboots(host) }); err != nil {
		return 0, err
	}
	if rebooted(next).Reason == infrav1.RebootPendingReason {
		return rebootRetry, nil
	}
	return 0, nil
}

// takeReboot records a request that differs from the last, and makes it pending if it is new.
func (r *reconciler) takeReboot(ctx context.Context, host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine, status *infrav1.PhysicalHostStatus) error {
	request, last := host.RebootRequest(), status.Reboot
	earlier := slices.DeleteFunc(append([]string{last.ObservedRequest}, last.EarlierRequests...), func(value string) bool { return value == "" || value == request })
	status.Reboot = infrav1.RebootStatus{ObservedRequest: request}
	if len(earlier) > 0 {
		status.Reboot.EarlierRequests = earlier[:min(len(earlier), maxEarlierRequests)]
	}
	if holder != nil {
		status.Reboot.MachineUID = holder.UID
	}
	switch {
	case len(host.Status.Conditions) == 0:
	// A manifest that is applied again brings its value back, after somebody else has asked with another.
	case slices.Contains(last.EarlierRequests, request):
		verdict{infrav1.RebootSkippedReason, "The host has had this request before. To reboot it, give spec.reboot.request a new value"}.store(status, host.Generation)
	default:
		latest := &infrav1.PhysicalHost{}
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(host), latest); err != nil {
			return err
		}
		status.Reboot.RequestedAt = new(metav1.NewTime(requestedAt(latest)).Rfc3339Copy())
		verdict{infrav1.RebootPendingReason, "Waiting for the manager to reach the host's BMC"}.store(status, host.Generation)
	}
	return nil
}

// requestedAt returns the latest time at which spec.reboot.request can have been written. That
// matters if no manager was running then. The cache has no managed fields.
func requestedAt(host *infrav1.PhysicalHost) time.Time {
	var written time.Time
	for _, entry := range host.ManagedFields {
		var owns map[string]map[string]map[string]any
		if entry.FieldsV1 != nil && entry.Time != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owns) == nil &&
			owns["f:spec"]["f:reboot"]["f:request"] != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	if now := time.Now(); written.IsZero() || written.After(now) {
		return now
	}
	return written
}

func lapsed(reboot infrav1.RebootStatus) bool {
	return reboot.RequestedAt == nil || time.Since(reboot.RequestedAt.Time) >= rebootWindow
}

// rebootObstacle says why the host's request is not to be sent now, or returns nil. Unless the
// reason is RebootPendingReason, it never will be.
func rebootObstacle(ctx context.Context, reader client.Reader, host *infrav1.PhysicalHost) (*verdict, error) {
	holder, err := ownership.Holder(ctx, reader, host)
	if err != nil {
		return nil, err
	}
	reboot := host.Status.Reboot
	switch {
	case host.RebootRequest() != reboot.ObservedRequest:
		return &verdict{infrav1.RebootSkippedReason, "The request was withdrawn"}, nil
	case holder == nil || holder.UID != reboot.MachineUID || !lifecycle.Provisioned(&host.Status):
		return &verdict{infrav1.RebootSkippedReason, "No machine is provisioned on the host. Only one that is Ready is rebooted"}, nil
	case !holder.DeletionTimestamp.IsZero():
		return &verdict{infrav1.RebootSkippedReason, "The host is being released"}, nil
	case lapsed(reboot):
		return &verdict{infrav1.RebootFailedReason, fmt.Sprintf("The request has lapsed, since it could not be sent within %s. "+
			"Give spec.reboot.request a new value once this is over: %s", rebootWindow, rebooted(&host.Status).Message)}, nil
	case misidentified(host):
		return &verdict{infrav1.RebootPendingReason, meta.FindStatusCondition(host.Status.Conditions, infrav1.ServerIdentifiedCondition).Message}, nil
	case !ownership.RunsOn(holder, host):
		return &verdict{infrav1.RebootPendingReason, "Waiting for the machine to get its provider ID"}, nil
	}
	cluster := &clusterv1.Cluster{}
	if name := holder.Labels[clusterv1.ClusterNameLabel]; name != "" {
		if err := reader.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: name}, cluster); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	if annotations.HasPaused(host) || annotations.IsPaused(cluster, holder) || meta.IsStatusConditionTrue(holder.Status.Conditions, clusterv1.PausedCondition) {
		return &verdict{infrav1.RebootPendingReason, "The host, its machine or its Cluster is paused"}, nil
	}
	return nil, nil
}

// announceReboot reports the end of a request, once that has been stored.
func (r *reconciler) announceReboot(before *infrav1.PhysicalHostStatus, host *infrav1.PhysicalHost) {
	request := host.Status.Reboot.ObservedRequest
	outcome := host.RebootOutcome(request)
	if outcome == nil || outcome.Reason == "" || outcome.Reason == rebooted(before).Reason && request == before.Reboot.ObservedRequest {
		return
	}
	eventType := corev1.EventTypeWarning
	if outcome.Status == metav1.ConditionTrue {
		eventType = corev1.EventTypeNormal
	}
	r.events.Eventf(host, nil, eventType, outcome.Reason, "Reboot", "%s", truncate.End(fmt.Sprintf("Request %q: %s", request, outcome.Message), maxNoteSize, "..."))
}
