package lifecycle

import (
	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// stage is a host's state, with the kinds of Error and of Inspecting told apart. Stages are
// bits, so that a transition can start from several.
type stage uint

const (
	unknown stage = 1 << iota
	available
	inUse
	inspecting
	deploying
	ready
	// bmcError lasts until the BMC can be used again.
	bmcError
	// runFailure lasts until the host is released.
	runFailure
	cleaning
	// cleanFailure lasts until an operator asks again, or switches cleaning off.
	cleanFailure
	// ownInspection is the Inspecting of a host that has no machine.
	ownInspection

	underJob   = cleaning | cleanFailure | ownInspection
	underClaim = inUse | inspecting | deploying | ready | runFailure
)

// fact is something that holds in one pass. Facts are bits too.
type fact uint

const (
	claimed fact = 1 << iota
	unclaimed
	bmcUp
	bmcDown
	// consumerProvisioned: the provider ID of the claiming machine names this host.
	consumerProvisioned
	// deployBegan: the status has a deployingTimestamp.
	deployBegan
	// Exactly one of these four holds: they say what a free host's job is doing.
	noJob
	jobErasing
	jobFailed
	jobInspecting

	signalInspect
	signalValidated
	signalTimeout
	signalProvisioned
	signalFailed
)

type transition struct {
	from stage
	// when lists the facts that must all hold.
	when fact
	to   stage
	// cause is the reason of the Kubernetes event.
	cause string
}

const bmcFailedCause = "BMCFailed"

// transitions is the whole lifecycle. The first row that fits is taken, and at
// most one in a pass, so that whoever watches a host sees every state.
//
// No row leads out of inspecting, deploying, ready or a job over a BMC fault: a server
// does not need its BMC in order to run.
var transitions = []transition{
	{^cleaning, jobErasing, cleaning, infrav1.CleaningStartedEvent},
	{^cleanFailure, jobFailed, cleanFailure, infrav1.CleaningFailedReason},
	{underClaim, unclaimed, available, "Released"},

	// Only a claim that was written by hand takes a host from its job.
	{underJob, claimed, inUse, "Claimed"},
	{cleaning | cleanFailure, noJob, available, infrav1.CleaningFinishedEvent},
	{cleaning | cleanFailure, jobInspecting, available, infrav1.CleaningFinishedEvent},
	{available, jobInspecting, ownInspection, "InspectionStarted"},
	{ownInspection, noJob, available, "InspectionFinished"},

	{unknown | inUse | bmcError, claimed | consumerProvisioned, ready, infrav1.AdoptedProvisionedClaimEvent},

	{available, claimed, inUse, "Claimed"},
	{inUse, signalInspect, inspecting, "InspectionStarted"},
	{inspecting, signalValidated, deploying, "DeploymentStarted"},
	{inspecting, signalTimeout, runFailure, infrav1.InspectionTimedOutReason},
	{deploying, signalFailed, runFailure, infrav1.DeploymentFailedReason},
	{deploying, signalProvisioned, ready, infrav1.ProvisionedReason},

	// Only an older manager can have left a deployment in a BMC error.
	{bmcError, claimed | deployBegan | signalFailed, runFailure, infrav1.DeploymentFailedReason},
	{bmcError, claimed | deployBegan | signalProvisioned, ready, infrav1.ProvisionedReason},

	{unknown | available | inUse, bmcDown, bmcError, bmcFailedCause},
	{unknown | bmcError, bmcUp | claimed, inUse, "BMCConnected"},
	{unknown | bmcError, bmcUp | unclaimed, available, "BMCConnected"},
}

func match(from stage, facts fact) (transition, bool) {
	for _, t := range transitions {
		if t.from&from != 0 && facts&t.when == t.when {
			return t, true
		}
	}
	return transition{}, false
}

var states = map[stage]infrav1.HostState{
	unknown:    infrav1.StateNone,
	available:  infrav1.StateAvailable,
	inUse:      infrav1.StateInUse,
	inspecting: infrav1.StateInspecting,
	deploying:  infrav1.StateDeploying,
	ready:      infrav1.StateReady,
	bmcError:   infrav1.StateError,
	runFailure: infrav1.StateError,

	cleaning:      infrav1.StateCleaning,
	cleanFailure:  infrav1.StateError,
	ownInspection: infrav1.StateInspecting,
}

func stageOf(status *infrav1.PhysicalHostStatus) stage {
	if status.State == infrav1.StateInspecting {
		if status.Inspection.StartedAt != nil {
			return ownInspection
		}
		return inspecting
	}
	if status.State == infrav1.StateError {
		if cleaned := meta.FindStatusCondition(status.Conditions, infrav1.HostCleanedCondition); cleaned != nil && IsCleaningFailure(cleaned.Reason) {
			return cleanFailure
		}
		if status.InspectionPhase == infrav1.InspectionPhaseTimeout || status.FailureCause != "" {
			return runFailure
		}
		// A paused host is not migrated, and its machine must still see the failure.
		if timedOut, deployFailed := storedFailure(status); timedOut || deployFailed {
			return runFailure
		}
		return bmcError
	}
	for s, state := range states {
		if state == status.State {
			return s
		}
	}
	return unknown
}
