package machine

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

const (
	// The API server refuses a longer note in an event.
	maxNoteSize = 1000
	// Conditions are cut too, since they quote reports. One may list a server's disks.
	maxMessageSize = 8 << 10
)

func (p *pass) set(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: truncate.End(message, maxMessageSize, "..."),
		ObservedGeneration: p.machine.Generation,
	})
}

// notReady says why the machine is not provisioned yet.
func (p *pass) notReady(reason, format string, args ...any) {
	p.set(infrav1.InfrastructureReadyCondition, metav1.ConditionFalse, reason, fmt.Sprintf(format, args...))
}

// readiness returns the condition InfrastructureReady, which is empty until it has been set.
func (p *pass) readiness() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(p.status.Conditions, infrav1.InfrastructureReadyCondition), metav1.Condition{})
}

// fail ends the machine's life, but for its deletion. Its host stays claimed, so
// that the evidence does too.
func (p *pass) fail(reason, format string, args ...any) error {
	p.status.Phase, p.status.Ready = infrav1.PhaseFailed, false
	p.notReady(reason, format+". Then delete the Machine, to have it replaced", args...)
	return untilChanged
}

// save writes the status, if it has changed.
func (p *pass) save(ctx context.Context) error {
	if !p.machine.DeletionTimestamp.IsZero() && !controllerutil.ContainsFinalizer(p.machine, infrav1.Beskar7MachineFinalizer) {
		return nil
	}
	if err := p.ensureFinalizer(ctx); err != nil {
		return err
	}
	p.describeHost()
	if ready, ok := summarize(p.status); ok {
		p.set(clusterv1.ReadyCondition, ready.Status, ready.Reason, ready.Message)
	}
	if c := meta.FindStatusCondition(p.status.Conditions, clusterv1.PausedCondition); c != nil {
		c.ObservedGeneration = p.machine.Generation
	}

	from := p.machine.Status.Phase
	if err := p.machines.EditStatus(ctx, p.machine, func() { p.status.DeepCopyInto(&p.machine.Status) }); err != nil {
		return err
	}
	// Times lose their fractions in storage, and must not look changed to a later save.
	p.status = p.machine.Status.DeepCopy()
	if p.status.Phase != from {
		p.announce(ctx, from)
	}
	return nil
}

// describeHost names the machine's host, and the disk that holds its OS. Once the machine
// has been provisioned or has failed, it keeps both even if its host is gone.
func (p *pass) describeHost() {
	s := p.status
	switch {
	case p.host != nil && !meta.IsStatusConditionFalse(s.Conditions, infrav1.PhysicalHostAssociatedCondition):
		s.Host = p.host.Name
		if s.Phase == infrav1.PhaseProvisioned {
			s.OSDisk = cmp.Or(p.host.Status.OSDisk, s.OSDisk)
		}
	case s.Phase == infrav1.PhasePending && !meta.IsStatusConditionTrue(s.Conditions, infrav1.PhysicalHostAssociatedCondition):
		s.Host = ""
	}
}

func (p *pass) announce(ctx context.Context, from infrav1.MachinePhase) {
	// A machine that was moved here becomes Provisioned without a run.
	provisioned := p.status.Phase == infrav1.PhaseProvisioned && (from == infrav1.PhaseInspecting || from == infrav1.PhaseProvisioning)
	if provisioned || p.status.Phase == infrav1.PhaseFailed {
		metrics.Provisioning(p.machine.Namespace, provisioned, p.machine.CreationTimestamp.Time)
	}
	eventType, reason, note := corev1.EventTypeNormal, string(p.status.Phase), "The machine is "+string(p.status.Phase)
	if p.host != nil {
		note += " on host " + p.host.Name
	}
	if p.status.Phase == infrav1.PhaseFailed {
		failure := p.readiness()
		eventType, reason, note = corev1.EventTypeWarning, failure.Reason, failure.Message
	}
	ctrl.LoggerFrom(ctx).Info("Machine changed phase", "phase", p.status.Phase, "detail", note)
	// The phases on the way follow the host's states, each of which is an event.
	if p.status.Phase == infrav1.PhaseProvisioned || p.status.Phase == infrav1.PhaseFailed {
		p.events.Eventf(p.machine, nil, eventType, reason, "ChangePhase", "%s", shorten(note))
	}
}

// summarize derives Ready, which Cluster API shows on the Machine. Of several
// faults it takes the reason of the earliest step, which is the cause of the
// rest; a failure outranks them all. There is no summary of nothing.
func summarize(status *infrav1.Beskar7MachineStatus) (ready metav1.Condition, ok bool) {
	inputs := []string{infrav1.PhysicalHostAssociatedCondition, infrav1.BootstrapDataReadyCondition, infrav1.InfrastructureReadyCondition}
	if status.Phase == infrav1.PhaseFailed {
		inputs = []string{infrav1.InfrastructureReadyCondition}
	}
	ready = metav1.Condition{Status: metav1.ConditionTrue, Reason: clusterv1.ReadyReason}
	for _, input := range inputs {
		switch c := meta.FindStatusCondition(status.Conditions, input); {
		case c == nil:
			ready = metav1.Condition{Status: metav1.ConditionUnknown, Reason: clusterv1.ReadyUnknownReason, Message: input + " is not reported yet"}
		case c.Status != metav1.ConditionTrue:
			return *c, true
		default:
			ok = true
		}
	}
	return ready, ok
}

// shorten makes a message fit into an event.
func shorten(message string) string { return truncate.End(message, maxNoteSize, "...") }
