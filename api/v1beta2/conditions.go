package v1beta2

// The conditions of a PhysicalHost.
const (
	RedfishConnectionReadyCondition = "RedfishConnectionReady"
	HostAvailableCondition          = "HostAvailable"
	HostInspectedCondition          = "HostInspected"
)

// The reasons of RedfishConnectionReady. Only the first goes with True.
const (
	RedfishConnectedReason         = "RedfishConnected"
	BMCUnreachableReason           = "BMCUnreachable"
	CredentialsNotAuthorizedReason = "CredentialsNotAuthorized"
	MissingCredentialsReason       = "MissingCredentials"
	RedfishConnectionFailedReason  = "RedfishConnectionFailed"
	RedfishQueryFailedReason       = "RedfishQueryFailed"
	InsecureCABundleConflictReason = "InsecureCABundleConflict"
	CABundleFetchFailedReason      = "CABundleFetchFailed"
)

// The reasons of HostAvailable and HostInspected.
const (
	HostAvailableReason = "HostAvailable"
	HostClaimedReason   = "HostClaimed"
	HostInspectedReason = "HostInspected"
	HostReleasedReason  = "HostReleased"
)

// The reasons for which HostInspected is False after spec.inspection.request, beside
// InspectionFailedReason and InspectionTimedOutReason.
const (
	InspectionNotConfiguredReason = "InspectionNotConfigured"
	InspectionPendingReason       = "InspectionPending"
	InspectionInProgressReason    = "InspectionInProgress"
)

// HostCleanedCondition is on a PhysicalHost from an erase, or the debt of one, until its next claim.
const HostCleanedCondition = "HostCleaned"

// The reasons of HostCleaned. Only the first goes with True.
const (
	HostCleanedReason           = "HostCleaned"
	CleaningPendingReason       = "CleaningPending"
	CleaningNotConfiguredReason = "CleaningNotConfigured"
	CleaningInProgressReason    = "CleaningInProgress"
	CleaningFailedReason        = "CleaningFailed"
	CleaningTimedOutReason      = "CleaningTimedOut"
	CleaningSkippedReason       = "CleaningSkipped"
	// CleaningOwedReason means that the host is free, and its next machine's run erases it first.
	CleaningOwedReason = "CleaningOwed"
)

// ServerIdentifiedCondition is on a PhysicalHost only while it is False: the host
// cannot be told from another, and is neither claimed nor booted.
const ServerIdentifiedCondition = "ServerIdentified"

// The reasons of ServerIdentified. A machine that they hold up has them on InfrastructureReady.
const (
	// IdentityMismatchReason means that the address leads to another server than the pinned one.
	IdentityMismatchReason = "IdentityMismatch"
	// DuplicateHostReason means that the server is in use under another host's name.
	DuplicateHostReason = "DuplicateHost"
	// DuplicateBootMACReason means that another server's host has the same boot MAC.
	DuplicateBootMACReason = "DuplicateBootMAC"
)

// The conditions of a Beskar7Machine, beside Cluster API's Ready and Paused.
const (
	InfrastructureReadyCondition    = "InfrastructureReady"
	PhysicalHostAssociatedCondition = "PhysicalHostAssociated"
	BootstrapDataReadyCondition     = "BootstrapDataReady"
)

// The reasons of InfrastructureReady that can still change. Only the first goes with True.
const (
	ProvisionedReason                  = "Provisioned"
	PhysicalHostNotReadyReason         = "PhysicalHostNotReady"
	WaitingForBMCReason                = "WaitingForBMC"
	WaitingForTargetImageDigestReason  = "WaitingForTargetImageDigest"
	WaitingForHostAdoptionReason       = "WaitingForHostAdoption"
	BootstrapCredentialsConflictReason = "BootstrapCredentialsConflict"
	// BootScriptInvalidReason means that the host is not booted, because the
	// kernel line would be too long or a value cannot be put on it.
	BootScriptInvalidReason = "BootScriptInvalid"
	// PowerOffNotAllowedReason means that the host is not booted, because its
	// server is running and nobody has given it up.
	PowerOffNotAllowedReason = "PowerOffNotAllowed"
)

// The reasons for which a Beskar7Machine fails for good.
const (
	HardwareRequirementsNotMetReason = "HardwareRequirementsNotMet"
	InspectionFailedReason           = "InspectionFailed"
	InspectionTimedOutReason         = "InspectionTimedOut"
	DeploymentFailedReason           = "DeploymentFailed"
	DeploymentTimedOutReason         = "DeploymentTimedOut"
	PhysicalHostErrorReason          = "PhysicalHostError"
	BootstrapDataUnavailableReason   = "BootstrapDataUnavailable"
	InvalidHostSelectorReason        = "InvalidHostSelector"
	// SpecChangedReason means that the machine or its host no longer says what the
	// server's boot script said.
	SpecChangedReason = "SpecChanged"
)

// The reasons of PhysicalHostAssociated. Only the first goes with True.
const (
	PhysicalHostAssociatedReason        = "PhysicalHostAssociated"
	WaitingForPhysicalHostReason        = "WaitingForPhysicalHost"
	NoMatchingPhysicalHostReason        = "NoMatchingPhysicalHost"
	PhysicalHostAssociationFailedReason = "PhysicalHostAssociationFailed"
	// PhysicalHostNotFoundReason means that the host is gone. It fails a machine
	// in the middle of its run, and never a provisioned one.
	PhysicalHostNotFoundReason = "PhysicalHostNotFound"
)

// The reasons of BootstrapDataReady, beside BootstrapDataUnavailableReason.
const (
	BootstrapDataReadyReason      = "BootstrapDataReady"
	WaitingForBootstrapDataReason = "WaitingForBootstrapData"
	// BootstrapDataInvalidReason means that the Secret holds nothing that an image
	// could use. The machine waits if its host has not been booted, and else fails.
	BootstrapDataInvalidReason = "BootstrapDataInvalid"
)

// ControlPlaneEndpointReadyCondition is the condition of a Beskar7Cluster,
// beside Cluster API's Ready and Paused.
const ControlPlaneEndpointReadyCondition = "ControlPlaneEndpointReady"

// The reasons of ControlPlaneEndpointReady. Only the first goes with True.
const (
	ControlPlaneEndpointSetReason    = "ControlPlaneEndpointSet"
	ControlPlaneEndpointNotSetReason = "ControlPlaneEndpointNotSet"
	DeletingReason                   = "Deleting"
)

// The reasons of events on a PhysicalHost, beside its changes of state.
const (
	AdoptedProvisionedClaimEvent = "AdoptedProvisionedClaim"
	DeletingClaimedHostEvent     = "DeletingClaimedHost"
	RepinnedEvent                = "Repinned"
	OwedPowerOffPaidEvent        = "OwedPowerOffPaid"
	CleaningStartedEvent         = "CleaningStarted"
	CleaningBootedEvent          = "CleaningBooted"
	CleaningFinishedEvent        = "CleaningFinished"
	// CleaningIncompleteEvent warns that an erase has ended without a disk, such as one that is gone.
	CleaningIncompleteEvent = "CleaningIncomplete"
)

// The reasons of events about where machines go.
const (
	// FailureDomainChangedEvent says that a control plane's Machine has been given the zone of its host.
	FailureDomainChangedEvent = "FailureDomainChanged"
	// ReservationEndedEvent says that a host which nodeReuse kept is free for any machine.
	ReservationEndedEvent = "ReservationEnded"
)

// ReleaseIncompleteEvent is the reason of the warning, on machine and host, that
// a host was released without a confirmed power-off or with its boot override set.
const ReleaseIncompleteEvent = "ReleaseIncomplete"

// CommandStoppedEvent is the reason of the warning, on a machine or a free host, that
// work on a BMC stopped, because Kubernetes refused or failed a request.
const CommandStoppedEvent = "CommandStopped"
