package v1beta2

// NodeProviderIDReadyCondition is on a provisioned Beskar7Machine only if the manager and the
// Beskar7Cluster both ask for its Node's provider ID to be set. It is no part of Ready.
const NodeProviderIDReadyCondition = "NodeProviderIDReady"

// The reasons of NodeProviderIDReady. Only the first goes with True, and none fails a machine.
const (
	NodeProviderIDSetReason = "NodeProviderIDSet"
	NodeNotFoundReason      = "NodeNotFound"
	// NodeProviderIDMismatchReason means that the Node has another ID, or may be another machine's.
	NodeProviderIDMismatchReason     = "NodeProviderIDMismatch"
	WorkloadClusterUnreachableReason = "WorkloadClusterUnreachable"
)

// NodeProviderIDDisabledEvent is the reason of the warning that a Beskar7Cluster has
// spec.setNodeProviderID, and the manager lacks --enable-node-provider-id.
const NodeProviderIDDisabledEvent = "NodeProviderIDDisabled"
