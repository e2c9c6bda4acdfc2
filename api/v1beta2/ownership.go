package v1beta2

// The annotations with which an operator vouches for a PhysicalHost's server.
// Each takes the value "true", and is removed once it has been used.
const (
	// AllowPowerOffAnnotation gives up whatever a running server runs, so that it can be claimed.
	AllowPowerOffAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/allow-power-off"
	// RepinAnnotation accepts the server at the host's address in place of the pinned one.
	RepinAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/repin-identity"
)

// The annotations in which the controllers note what a move or a restore must keep. They hold JSON.
const (
	// PinnedIdentityAnnotation, on a claimed host and on its machine, says which server was claimed.
	PinnedIdentityAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/pinned-identity"
	// ReleasedAnnotation, on a free host, says which server was released, and
	// whether its power-off is still owed.
	ReleasedAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/released"
	// InstallsAnnotation, on a host, lists what has been written to its disks and not erased since.
	InstallsAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/installs"
	// NodeReuseAnnotation, on a host, names the control plane or MachineDeployment for whose next machine it is reserved.
	NodeReuseAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/node-reuse"
	// JobAnnotation, on a free host, describes the erase or the inspection that is due, under way or failed.
	JobAnnotation = "beskar7.infrastructure.cluster.x-k8s.io/job"
)
