package step

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Subject is what a fact is about. Values can be combined with |.
type Subject int

// The subjects.
const (
	OfHost Subject = 1 << iota
	OfMachine
	OfLab
	OfCluster
)

var subjects = map[Subject]struct {
	// remedy is for a fact of this subject in a step about another.
	noun, remedy string
	conditions   []string
}{
	OfHost:             {"a host", "use it in a step with host and no machine", hostConditions},
	OfMachine:          {"a machine", "use it in a step with machine and no host", machineConditions},
	OfHost | OfMachine: {"a host or a machine", "add host or machine", nil},
	OfCluster:          {"a cluster", "use it in a step with cluster, and no host or machine", nil},
	OfLab:              {"the lab", "use it in a step with no host, machine or cluster", nil},
}

func (s Subject) String() string { return subjects[s].noun }

var hostStates = []string{
	string(infrav1.StateAvailable), string(infrav1.StateInUse), string(infrav1.StateInspecting),
	string(infrav1.StateDeploying), string(infrav1.StateReady), string(infrav1.StateCleaning), string(infrav1.StateError),
}

var cleaningModes = []string{
	string(infrav1.CleaningOSDisk), string(infrav1.CleaningMetadata), string(infrav1.CleaningFull), string(infrav1.CleaningDisabled),
}

var machinePhases = []string{
	string(infrav1.PhasePending), string(infrav1.PhaseInspecting), string(infrav1.PhaseProvisioning),
	string(infrav1.PhaseProvisioned), string(infrav1.PhaseFailed),
}

var hostConditions = []string{
	infrav1.RedfishConnectionReadyCondition, infrav1.HostAvailableCondition, infrav1.HostInspectedCondition, infrav1.HostCleanedCondition,
	infrav1.ServerIdentifiedCondition, infrav1.NetworkDataReadyCondition, infrav1.HostRebootedCondition,
}

var machineConditions = []string{
	clusterv1.ReadyCondition, clusterv1.PausedCondition,
	infrav1.InfrastructureReadyCondition, infrav1.PhysicalHostAssociatedCondition, infrav1.BootstrapDataReadyCondition,
	infrav1.NodeProviderIDReadyCondition,
}

var reasons = []string{
	infrav1.RedfishConnectedReason,
	infrav1.BMCUnreachableReason,
	infrav1.CredentialsNotAuthorizedReason,
	infrav1.MissingCredentialsReason,
	infrav1.RedfishConnectionFailedReason,
	infrav1.RedfishQueryFailedReason,
	infrav1.InsecureCABundleConflictReason,
	infrav1.CABundleFetchFailedReason,
	infrav1.VirtualMediaUnavailableReason,
	infrav1.VirtualMediaInUseReason,
	infrav1.SecureBootNeedsVirtualMediaReason,
	infrav1.BootMediumUnavailableReason,
	infrav1.HostAvailableReason,
	infrav1.HostClaimedReason,
	infrav1.HostInspectedReason,
	infrav1.HostReleasedReason,
	infrav1.InspectionNotConfiguredReason,
	infrav1.InspectionPendingReason,
	infrav1.InspectionInProgressReason,
	infrav1.HostCleanedReason,
	infrav1.CleaningPendingReason,
	infrav1.CleaningNotConfiguredReason,
	infrav1.CleaningInProgressReason,
	infrav1.CleaningFailedReason,
	infrav1.CleaningTimedOutReason,
	infrav1.CleaningSkippedReason,
	infrav1.CleaningOwedReason,
	infrav1.HostRebootedReason,
	infrav1.RebootInProgressReason,
	infrav1.RebootUnconfirmedReason,
	infrav1.RebootPendingReason,
	infrav1.RebootSkippedReason,
	infrav1.RebootUnsupportedReason,
	infrav1.RebootFailedReason,
	infrav1.ProvisionedReason,
	infrav1.PhysicalHostNotReadyReason,
	infrav1.WaitingForBMCReason,
	infrav1.WaitingForTargetImageDigestReason,
	infrav1.WaitingForHostAdoptionReason,
	infrav1.BootstrapCredentialsConflictReason,
	infrav1.BootScriptInvalidReason,
	infrav1.IdentityMismatchReason,
	infrav1.DuplicateHostReason,
	infrav1.DuplicateBootMACReason,
	infrav1.PowerOffNotAllowedReason,
	infrav1.HardwareRequirementsNotMetReason,
	infrav1.InspectionFailedReason,
	infrav1.InspectionTimedOutReason,
	infrav1.DeploymentFailedReason,
	infrav1.DeploymentTimedOutReason,
	infrav1.PhysicalHostErrorReason,
	infrav1.BootstrapDataUnavailableReason,
	infrav1.InvalidHostSelectorReason,
	infrav1.SpecChangedReason,
	infrav1.PhysicalHostAssociatedReason,
	infrav1.WaitingForPhysicalHostReason,
	infrav1.NoMatchingPhysicalHostReason,
	infrav1.PhysicalHostAssociationFailedReason,
	infrav1.PhysicalHostNotFoundReason,
	infrav1.BootstrapDataReadyReason,
	infrav1.WaitingForBootstrapDataReason,
	infrav1.BootstrapDataInvalidReason,
	infrav1.BootModeMismatchReason,
	infrav1.BootModeUnavailableReason,
	infrav1.NetworkDataAvailableReason,
	infrav1.NetworkDataInvalidReason,
	infrav1.NetworkDataNotAuthorizedReason,
	infrav1.NetworkDataSecretNotFoundReason,
	infrav1.NetworkDataStaleReason,
	infrav1.WaitingForNetworkDataReason,
	infrav1.NetworkNotMatchedReason,
	infrav1.WaitingForIPAddressReason,
	infrav1.IPAddressInUseReason,
	infrav1.NodeProviderIDSetReason,
	infrav1.NodeNotFoundReason,
	infrav1.NodeProviderIDMismatchReason,
	infrav1.WorkloadClusterUnreachableReason,
	infrav1.ControlPlaneEndpointSetReason,
	infrav1.ControlPlaneEndpointNotSetReason,
	infrav1.DeletingReason,
	clusterv1.ReadyReason,
	clusterv1.ReadyUnknownReason,
	clusterv1.PausedReason,
	clusterv1.NotPausedReason,
}
