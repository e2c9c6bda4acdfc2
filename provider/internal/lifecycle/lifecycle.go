// Package lifecycle computes the next status of a PhysicalHost. It is a pure
// function: it reads nothing, writes nothing and has no clock.
package lifecycle

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
)

// Input is all that the next status depends on.
type Input struct {
	Status     infrav1.PhysicalHostStatus
	Generation int64
	Claimed    bool
	// ConsumerProvisioned is true if the claiming machine's provider ID names the host.
	ConsumerProvisioned bool
	// MissingConsumer is the name of the claiming machine, if that does not exist.
	MissingConsumer string
	Signals         Signals
	Job             Job
	// KeptReport is the copy of the last report that outlives a lost status.
	KeptReport *infrav1.InspectionReport
	// BMC is nil before the first probe, when the stored status stands in for it.
	BMC *redfish.Observation
	// OtherServer means that the probe found another server than the host's own.
	OtherServer bool
	Now         time.Time
}

// Signals are the pending signals whose bindings have been verified.
type Signals struct {
	// Request is the machine's inspection request.
	Request     string
	Report      *infrav1.InspectionReport
	Provisioned bool
	// Failure is the message of a provision-failed report, if there is one.
	Failure string
	// FailureCause is what that failure was due to. It may be empty.
	FailureCause infrav1.FailureCause
}

// Output is the next status, and what to do about it.
type Output struct {
	Status infrav1.PhysicalHostStatus
	// Cause says in one word why the state changed. It is empty if it did not.
	Cause string
	// HoldOutcome means that the Provisioned and Failure signals came early and
	// must stay for a later pass. All other signals have been dealt with.
	HoldOutcome bool
}

// Next applies the input to the status. A signal that is applied a second time
// changes nothing, so the caller may write the status first and remove the
// signals afterwards.
func Next(in Input) Output {
	if !in.Claimed {
		in.Signals = Signals{Report: in.Job.Report}
	}
	h := host{in: in, status: in.Status.DeepCopy()}
	migrate(h.status)
	from := stageOf(h.status)
	h.observeBMC()
	h.acceptReport()
	h.observeSecureBoot()

	now, cause := from, ""
	if t, ok := match(from, h.facts()); ok {
		now, cause = t.to, t.cause
		h.enter(now)
		h.recordStep(from, t)
	}
	if now == bmcError {
		if connection := h.condition(infrav1.RedfishConnectionReadyCondition); connection.Status == metav1.ConditionFalse {
			h.status.ErrorMessage = connection.Message
		}
	}
	h.observeJob(now)
	h.observeClaim(from)

	// The inspector reports its outcome after its hardware. An outcome that comes
	// before that is not this run's, and must not mark an unwritten disk as done.
	reported := h.status.InspectionPhase == infrav1.InspectionPhaseComplete
	early := reported && now&(inUse|inspecting|bmcError) != 0 || now == deploying
	return Output{Status: *h.status, Cause: cause, HoldOutcome: early}
}

// host is a status on its way to the next.
type host struct {
	in     Input
	status *infrav1.PhysicalHostStatus
}

func (h host) facts() fact {
	connection, signals := h.condition(infrav1.RedfishConnectionReadyCondition).Status, h.in.Signals
	job := h.in.Job
	facts := noJob
	switch {
	case h.in.Claimed:
	case job.failed():
		facts = jobFailed
	case job.Erasing:
		facts = jobErasing
	case job.Inspection.StartedAt != nil:
		facts = jobInspecting
	}
	for f, holds := range map[fact]bool{
		claimed:             h.in.Claimed,
		unclaimed:           !h.in.Claimed,
		bmcUp:               connection == metav1.ConditionTrue,
		bmcDown:             connection == metav1.ConditionFalse,
		consumerProvisioned: h.in.ConsumerProvisioned,
		deployBegan:         h.status.DeployingTimestamp != nil,
		signalInspect:       signals.Request == infrav1.RequestInspect,
		signalValidated:     signals.Request == infrav1.RequestInspectComplete,
		signalTimeout:       signals.Request == infrav1.RequestTimeout,
		signalProvisioned:   signals.Provisioned,
		signalFailed:        signals.Failure != "",
	} {
		if holds {
			facts |= f
		}
	}
	return facts
}

func (h host) enter(to stage) {
	s, now := h.status, metav1.NewTime(h.in.Now)
	wasInspecting := s.State == infrav1.StateInspecting
	s.State, s.Ready, s.ErrorMessage, s.FailureCause = states[to], states[to] != infrav1.StateError && to != cleaning, "", ""
	switch {
	case to == inspecting:
		s.InspectionTimestamp = &now
		if s.InspectionPhase != infrav1.InspectionPhaseComplete {
			s.InspectionPhase = infrav1.InspectionPhaseBooting
		}
	case to == deploying:
		s.DeployingTimestamp = &now
		h.markInspected()
	case to == runFailure && wasInspecting:
		s.InspectionPhase, s.ErrorMessage = infrav1.InspectionPhaseTimeout, infrav1.InspectionTimedOutMessage
	case to == runFailure:
		// The cause is what tells this error from a BMC's, so it is never empty.
		s.ErrorMessage, s.FailureCause = h.in.Signals.Failure, cmp.Or(h.in.Signals.FailureCause, infrav1.CauseHost)
	}
}

func (h host) observeBMC() {
	seen, s := h.in.BMC, h.status
	if seen == nil {
		return
	}
	if seen.Err != nil {
		h.set(infrav1.RedfishConnectionReadyCondition, metav1.ConditionFalse, seen.Err.Reason, h.messageOf(seen.Err))
		h.keepListedAddresses(s.HardwareDetails.IPAddresses)
		return
	}
	if problem := seen.System.BootProblem; problem.Message != "" {
		h.set(infrav1.RedfishConnectionReadyCondition, metav1.ConditionFalse, problem.Reason, problem.Message)
	} else {
		h.set(infrav1.RedfishConnectionReadyCondition, metav1.ConditionTrue, infrav1.RedfishConnectedReason, "")
	}
	if h.in.OtherServer {
		return
	}
	known := s.HardwareDetails
	s.ObservedPowerState, s.HardwareDetails = seen.System.PowerState, *seen.System.Details.DeepCopy()
	// After a change of address the known MACs may be another server's, which
	// would then be given this host's installer.
	if seen.System.NICsUnknown && s.HardwareDetails.SerialNumber == known.SerialNumber && (known.UUID == "" || s.HardwareDetails.UUID == known.UUID) {
		s.HardwareDetails.MACAddresses = known.MACAddresses
		h.keepListedAddresses(known.IPAddresses)
	} else {
		h.listAddresses(seen.System.IPs)
	}
}

// messageOf keeps the first message of an outage, whatever the BMC says later,
// also through a restart of the manager.
func (h host) messageOf(failure *redfish.Error) string {
	last := h.condition(infrav1.RedfishConnectionReadyCondition)
	if failure.Reason == infrav1.BMCUnreachableReason && last.Reason == failure.Reason && strings.HasPrefix(last.Message, failure.Fault()) {
		return last.Message
	}
	return failure.Message
}

func (h host) acceptReport() {
	s := h.status
	// A restored report is history: it completes no inspection.
	s.InspectionReport = cmp.Or(s.InspectionReport, h.in.KeptReport)
	if report := h.in.Signals.Report; report != nil {
		h.dropReportedAddresses()
		s.InspectionReport = report
		if s.InspectionPhase != infrav1.InspectionPhaseTimeout {
			s.InspectionPhase = infrav1.InspectionPhaseComplete
		}
		h.markInspected()
	}
	s.HardwareSummary = summarize(s.InspectionReport)
	h.preferReportedAddresses()
}

// observeSecureBoot believes the BMC before the last report, which may be old.
func (h host) observeSecureBoot() {
	s := h.status
	if seen := h.in.BMC; seen != nil && seen.Err == nil && !h.in.OtherServer {
		s.SecureBoot = seen.System.SecureBoot
	}
	if s.SecureBoot == nil && s.InspectionReport != nil {
		s.SecureBoot = s.InspectionReport.SecureBoot
	}
}

// observeClaim keeps up what follows from the claim alone, whatever the BMC does.
func (h host) observeClaim(from stage) {
	s := h.status
	restored := s.InspectionReport != nil && h.condition(infrav1.HostInspectedCondition).Status == ""
	if h.in.Claimed {
		if restored && s.State == infrav1.StateReady {
			h.markInspected()
		}
		message := "The host is claimed. Delete the machine in spec.consumerRef to release it"
		if h.in.MissingConsumer != "" {
			message = "The host " + Orphaned(h.in.MissingConsumer)
		}
		h.set(infrav1.HostAvailableCondition, metav1.ConditionFalse, infrav1.HostClaimedReason, message)
		return
	}
	if restored || from&underClaim != 0 || h.condition(infrav1.HostAvailableCondition).Status == metav1.ConditionFalse {
		h.set(infrav1.HostInspectedCondition, metav1.ConditionFalse, infrav1.HostReleasedReason,
			"The host was released. Its next claim inspects it again")
	}
	h.set(infrav1.HostAvailableCondition, metav1.ConditionTrue, infrav1.HostAvailableReason, "")
	s.InspectionPhase, s.InspectionTimestamp, s.DeployingTimestamp = "", nil, nil
}

// Orphaned describes a claim whose machine is missing. The text follows the host's name.
// Such a claim is kept, since the machine may be on its way in a move or a restore.
func Orphaned(machine string) string {
	return fmt.Sprintf("was claimed by a machine %.253s that no longer exists, and its server may still run that node. "+
		"Restore that machine, or remove spec.consumerRef to free the host", machine)
}

func (h host) markInspected() {
	h.set(infrav1.HostInspectedCondition, metav1.ConditionTrue, infrav1.HostInspectedReason, "")
}

// condition returns an empty condition for one that is not set.
func (h host) condition(conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(h.status.Conditions, conditionType), metav1.Condition{})
}

func (h host) set(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&h.status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		ObservedGeneration: h.in.Generation, LastTransitionTime: metav1.NewTime(h.in.Now),
	})
}
