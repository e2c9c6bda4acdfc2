package remediation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

const (
	// requestPrefix begins each spec.reboot.request of a remediation.
	requestPrefix = "beskar7remediation-"
	// catchUp is how long a MachineHealthCheck gets to notice a recovery, after a pause, a move or an outage.
	catchUp = time.Minute
)

// run takes the next step for the Machine, and returns when to look again.
func (p *pass) run(ctx context.Context) (time.Duration, error) {
	key := client.ObjectKeyFromObject(p.owner)
	var last record
	if p.machine != nil {
		last = recordOf(p.machine)
	}
	switch {
	case p.paused():
		p.following.Delete(key)
		if p.remediation == nil && !last.open() {
			return 0, nil
		}
		return poll, nil
	// A node that is being removed fails its health check, which says nothing of its host.
	case !p.owner.DeletionTimestamp.IsZero():
		p.following.Delete(key)
		return 0, p.withdrawReboot(ctx)
	case p.remediation == nil:
		p.following.Delete(key)
		if err := p.withdrawReboot(ctx); err != nil || !last.open() {
			return 0, err
		}
		return 0, p.store(ctx, record{Reboots: last.Reboots, HealthySince: now()})
	case p.recovered():
		return raceRetry, p.client.Delete(ctx, p.remediation, client.Preconditions{UID: &p.remediation.UID})
	}
	return p.remediate(ctx, last)
}

// recovered covers a MachineHealthCheck that has too many unhealthy Machines. That marks a
// Machine as healthy, but leaves its remediation.
func (p *pass) recovered() bool {
	health := meta.FindStatusCondition(p.owner.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
	return health != nil && health.Status == metav1.ConditionTrue && health.LastTransitionTime.After(p.remediation.CreationTimestamp.Time)
}

func (p *pass) remediate(ctx context.Context, last record) (_ time.Duration, err error) {
	s := strategyOf(p.remediation)
	r := last.at(p.remediation.CreationTimestamp.Time, s)
	status := infrav1.Beskar7RemediationStatus{Phase: infrav1.RemediationWaiting}
	rebootIsNext := p.host != nil && !r.GaveUp && r.Reboots < s.limit
	held, err := p.whyHeld(ctx, r, rebootIsNext)
	if err != nil {
		return 0, err
	} else if held != "" {
		p.following.Store(client.ObjectKeyFromObject(p.owner), now().Add(catchUp))
	}
	switch {
	case time.Now().Before(p.due(r, s)):
		if annotations.HasSkipRemediation(p.owner) || p.host != nil && p.host.RebootOutcome(p.host.RebootRequest()) != nil {
			err = p.withdrawReboot(ctx)
		}
	case rebootIsNext:
		r, err = p.reboot(ctx, r, s)
	default:
		status.Phase = infrav1.RemediationReplacing
		status.Message, err = p.replace(ctx, r)
	}
	if err != nil {
		return 0, err
	}

	again := poll
	if status.Phase == infrav1.RemediationWaiting {
		due := p.due(r, s)
		status.Message, again = cmp.Or(held, p.describeWait(r, due)), max(raceRetry, min(poll, time.Until(due)))
	}
	if status.RetryCount = r.Reboots; !r.RebootedAt.IsZero() {
		status.LastRemediated = new(metav1.NewTime(r.RebootedAt))
	}
	if p.host != nil {
		status.Host = p.host.Name
	}
	if equality.Semantic.DeepEqual(p.remediation.Status, status) {
		return again, nil
	}
	before := p.remediation.DeepCopy()
	p.remediation.Status = status
	return again, p.client.Status().Patch(ctx, p.remediation, locked(before))
}

// due returns the time of the next step.
func (p *pass) due(r record, s strategy) time.Time {
	// If this process comes late to a remediation, the machine may have recovered while nobody was looking.
	var caughtUp time.Time
	if late := r.open() || time.Since(p.remediation.CreationTimestamp.Time) > catchUp; late && p.remediation.Status.Phase != infrav1.RemediationReplacing {
		caughtUp = now().Add(min(catchUp, s.timeout))
	}
	first, _ := p.following.LoadOrStore(client.ObjectKeyFromObject(p.owner), caughtUp)
	times := []time.Time{first.(time.Time)}
	if !r.RebootedAt.IsZero() && !r.GaveUp {
		times = append(times, r.RebootedAt.Add(s.timeout))
		// The wait for a BMC is not taken from the machine's time.
		if sent := p.lastReboot().SentAt; sent != nil {
			times = append(times, sent.Add(s.timeout))
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// lastReboot is empty unless the host's last request was a remediation's.
func (p *pass) lastReboot() infrav1.RebootStatus {
	if p.host == nil || !strings.HasPrefix(p.host.Status.Reboot.ObservedRequest, requestPrefix) {
		return infrav1.RebootStatus{}
	}
	return p.host.Status.Reboot
}

func (p *pass) describeWait(r record, due time.Time) string {
	message := fmt.Sprintf("The machine has until %s to become healthy", due.UTC().Format(time.RFC3339))
	if p.lastReboot().ObservedRequest == p.request(r.Reboots) {
		if c := meta.FindStatusCondition(p.host.Status.Conditions, infrav1.HostRebootedCondition); c != nil {
			message += ". " + c.Reason + ": " + c.Message
		}
	}
	return message
}

func (p *pass) request(reboot int32) string {
	return fmt.Sprintf("%s%s-%d", requestPrefix, p.remediation.UID, reboot)
}

// reboot asks before it counts. After a crash in between it asks with the same value, which the host takes only once.
func (p *pass) reboot(ctx context.Context, r record, s strategy) (record, error) {
	r.Reboots, r.RebootedAt = r.Reboots+1, now()
	if err := p.Hosts.Edit(ctx, p.host, func() {
		p.host.Spec.Reboot = &infrav1.Reboot{Request: p.request(r.Reboots), Mode: infrav1.RebootHard}
	}); err != nil {
		return r, err
	}
	if err := p.store(ctx, r); err != nil {
		return r, err
	}
	p.warn(ctx, infrav1.RemediationRebootEvent, fmt.Sprintf("Machine %s is unhealthy, so host %s gets hard reboot %d of %d", p.owner.Name, p.host.Name, r.Reboots, s.limit))
	return r, nil
}

// withdrawReboot removes a remediation's request from the host. One that is pending must not hit a
// machine that has recovered, and the mode must not make a user's next request a hard one.
func (p *pass) withdrawReboot(ctx context.Context) error {
	if p.host == nil || !strings.HasPrefix(p.host.RebootRequest(), requestPrefix) {
		return nil
	}
	return p.Hosts.Edit(ctx, p.host, func() { p.host.Spec.Reboot = nil })
}

func (p *pass) store(ctx context.Context, r record) error {
	before := p.machine.DeepCopy()
	r.store(p.machine)
	return p.client.Patch(ctx, p.machine, locked(before))
}

func (p *pass) warn(ctx context.Context, reason, note string) {
	ctrl.LoggerFrom(ctx).Info("Remediating", "reason", reason, "note", note)
	p.events.Eventf(p.machine, nil, corev1.EventTypeWarning, reason, "Remediate", "%s", note)
	if p.host != nil {
		p.events.Eventf(p.host, nil, corev1.EventTypeWarning, reason, "Remediate", "%s", note)
	}
}

func locked(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// now has the precision of Kubernetes' times.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
