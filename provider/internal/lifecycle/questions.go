package lifecycle

import (
	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// InBMCError reports whether the state is Error because of the BMC, and so ends
// when the BMC recovers. Any other Error is a failed run.
func InBMCError(status *infrav1.PhysicalHostStatus) bool { return stageOf(status) == bmcError }

// InError reports whether the BMC or a run has failed.
func InError(status *infrav1.PhysicalHostStatus) bool {
	return stageOf(status)&(bmcError|runFailure|cleanFailure) != 0
}

// ShowsJob reports whether the state is that of a free host's erase or inspection.
func ShowsJob(status *infrav1.PhysicalHostStatus) bool { return stageOf(status)&underJob != 0 }

// Probed reports whether the host has been given its first state.
func Probed(status *infrav1.PhysicalHostStatus) bool { return status.State != infrav1.StateNone }

// Claimable reports whether a claim would take the host into use.
func Claimable(status *infrav1.PhysicalHostStatus) bool { return stageOf(status) == available }

// Adoptable reports whether Input.ConsumerProvisioned can make a difference.
func Adoptable(status *infrav1.PhysicalHostStatus) bool {
	t, _ := match(stageOf(status), claimed|consumerProvisioned)
	return t.to == ready
}

// HasBooted reports whether the host's claim has started its server.
func HasBooted(status *infrav1.PhysicalHostStatus) bool {
	return stageOf(status)&(inspecting|deploying|ready|runFailure) != 0 || status.DeployingTimestamp != nil
}

// Reported reports whether the claim's inspection report has reached the status.
func Reported(status *infrav1.PhysicalHostStatus) bool {
	return status.InspectionPhase == infrav1.InspectionPhaseComplete || stageOf(status) == deploying || status.DeployingTimestamp != nil
}

// Written reports whether the claim's report was accepted, so that its disk may have been written.
func Written(status *infrav1.PhysicalHostStatus) bool {
	return status.DeployingTimestamp != nil || Provisioned(status)
}

// Provisioned reports whether the host runs its machine's OS.
func Provisioned(status *infrav1.PhysicalHostStatus) bool { return stageOf(status) == ready }
