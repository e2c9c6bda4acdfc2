package v1beta2

// The finalizers of the three kinds that have a controller.
const (
	PhysicalHostFinalizer   = "physicalhost.infrastructure.cluster.x-k8s.io"
	Beskar7MachineFinalizer = "beskar7machine.infrastructure.cluster.x-k8s.io"
	Beskar7ClusterFinalizer = "beskar7cluster.infrastructure.cluster.x-k8s.io"
)

// The annotations of a credentials Secret. They alone decide where its
// credentials may be sent; nothing on a host does.
const (
	// BMCAddressesAnnotation lists IP addresses, CIDRs, names and *.wildcards.
	BMCAddressesAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/bmc-addresses"
	// BMCInsecureTransportAnnotation, when "true", allows http:// and insecureSkipVerify.
	BMCInsecureTransportAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/bmc-insecure-transport"
	// BMCCASecretAnnotation names the one Secret that caBundleSecretRef may name.
	BMCCASecretAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/bmc-ca-secret"
)

// The signals: annotations of a PhysicalHost that the host controller applies
// and then removes. Each counts only beside its binding, whose key is the
// signal's followed by BindingSuffix.
const (
	// InspectionRequestAnnotation holds RequestInspect, RequestInspectComplete or RequestTimeout.
	InspectionRequestAnnotation = "infrastructure.cluster.x-k8s.io/inspection-request"
	// InspectionResultRefAnnotation names the ConfigMap that holds a new report.
	InspectionResultRefAnnotation = "infrastructure.cluster.x-k8s.io/inspection-result-ref"
	// ProvisionedRequestAnnotation holds RequestProvisioned.
	ProvisionedRequestAnnotation = "infrastructure.cluster.x-k8s.io/provisioned-request"
	// ProvisionFailedRequestAnnotation holds the whole error message, DeployFailurePrefix included.
	ProvisionFailedRequestAnnotation = "infrastructure.cluster.x-k8s.io/provision-failed-request"
	// FailureCauseAnnotation comes and goes with it, and says what that failure was due to.
	FailureCauseAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/failure-cause"

	BindingSuffix = "-binding"
)

// The values of the signals.
const (
	RequestInspect         = "inspect"
	RequestInspectComplete = "inspect-complete"
	RequestTimeout         = "timeout"
	RequestProvisioned     = "provisioned"
)

// The other annotations of a PhysicalHost.
const (
	// BootstrapURLAnnotation is moved to status.bootstrap.url. It has no binding.
	BootstrapURLAnnotation = "infrastructure.cluster.x-k8s.io/bootstrap-url"
	// BootstrapTokenAnnotation and BootNonceAnnotation are removed unread:
	// secrets do not belong on a host.
	BootstrapTokenAnnotation = "infrastructure.cluster.x-k8s.io/bootstrap-token"
	BootNonceAnnotation      = "infrastructure.cluster.x-k8s.io/boot-nonce"
	// LastRunFailedAnnotation holds the reason for which the host's last run
	// failed by its own fault, or HealthCheckFailed if its node did. Such a host is
	// claimed last, until a run succeeds or the annotation is removed.
	LastRunFailedAnnotation = "infrastructure.cluster.x-k8s.io/last-run-failed"
	// OSDiskAnnotation holds, as JSON, the disk on which an OS was last installed.
	// Unlike status.osDisk, it outlasts a release, a move and a restore.
	OSDiskAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/os-disk"
	// InspectedAnnotation holds the last spec.inspection.request that was dealt with, so
	// that a move does not repeat it.
	InspectedAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/inspected"
	// RebootRequestsAnnotation holds, as JSON, the last values of spec.reboot.request, so
	// that none of them counts as new after a move or a restore.
	RebootRequestsAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/reboot-requests"
	// EnrolledAnnotation holds, as JSON, what kubectl b7 enroll last set, so that it can tell
	// a change to the sheet from a change to the host.
	EnrolledAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/enrolled"
	// MaintenanceReasonAnnotation says why a remediation has set spec.maintenance. It is removed when that ends.
	MaintenanceReasonAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/maintenance-reason"
)

// The annotations of a Beskar7Machine.
const (
	// ForceReleaseAnnotation, when "true", makes deletion skip every BMC call.
	ForceReleaseAnnotation = "infrastructure.cluster.x-k8s.io/force-release"
	// ClaimedHostAnnotation names the host that the machine last set out to
	// claim. It is a hint: only the host's consumerRef makes the claim.
	ClaimedHostAnnotation = "infrastructure.cluster.x-k8s.io/claimed-host"
	// BootOverridePendingAnnotation is present while the boot override of a
	// provisioned host has still to be cleared. Unlike status, it survives a move.
	BootOverridePendingAnnotation = "infrastructure.cluster.x-k8s.io/boot-override-pending"
	// ReleasePowerOffRequestedAtAnnotation is the RFC 3339 time at which deletion
	// first asked for power-off, so that the wait survives a restart.
	ReleasePowerOffRequestedAtAnnotation = "infrastructure.cluster.x-k8s.io/release-power-off-requested-at"
	// RemediationAnnotation holds, as JSON, how often remediations have rebooted the machine,
	// and since when it has been healthy. Removing it forgets those reboots.
	RemediationAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/remediation"
	// DeleteForMoveAnnotation is set by clusterctl move. Deletion then leaves the host alone.
	DeleteForMoveAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"
)

// SetNodeProviderIDAnnotation is "true" on a Cluster while its Beskar7Cluster has
// spec.setNodeProviderID. It only mirrors that field, and turns nothing on.
const SetNodeProviderIDAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/set-node-provider-id"

// ZoneLabel on a PhysicalHost names its failure domain.
const ZoneLabel = "topology.kubernetes.io/zone"

// MachineNameLabel on a Beskar7Machine names its Machine, for kubectl get.
const MachineNameLabel = "cluster.x-k8s.io/machine-name"

// The labels of the Secret and the ConfigMap that a host owns.
const (
	// OwnedByLabel holds OwnedByManager.
	OwnedByLabel   = "infrastructure.cluster.x-k8s.io/owned-by"
	OwnedByManager = "beskar7-controller-manager"
	// HostLabel holds the host's name.
	HostLabel = "infrastructure.cluster.x-k8s.io/host"
	// ExcludeFromBackupLabel is "true". A restored copy would not belong to the
	// restored host, and would only be in its way.
	ExcludeFromBackupLabel = "velero.io/exclude-from-backup"
)

// The ConfigMap that carries a report to the host controller is named for the
// host, followed by InspectionResultSuffix. Its key InspectionResultKey holds
// an InspectionReport as JSON.
const (
	InspectionResultSuffix = "-inspection-result"
	InspectionResultKey    = "report.json"
)
